"""Programs from Debian's own compilers, and what sysembed makes of them."""

import json
import os
import re
from collections import defaultdict
from pathlib import Path

from .batch import Outcome, run_batch, shell_words
from .tools import SYSEMBED, TOP, call

PROGRAMS = TOP / "tests/programs/stock"
CROSS = Path("/usr/aarch64-linux-gnu/lib")


def gcc(arch, source, output, *flags):
    """The source is a file, or its text. The result runs from this machine's files."""
    if isinstance(source, str):
        text, source = source, output.with_name(f"{output.name}.c")
        source.write_text(text)
    if arch == "aarch64" and not {"-static", "-static-pie"} & set(flags):
        flags += (f"-Wl,--dynamic-linker={CROSS}/ld-linux-aarch64.so.1,-rpath={CROSS}",)
    call(f"{arch}-linux-gnu-gcc", "-O2", "-w", source, "-o", output, *flags)
    return output


def extract(program, *options, **keywords):
    return json.loads(call(SYSEMBED, "extract", program, *options, **keywords).stdout)


def calls_of(program, *options):
    """Of a policy that must be complete."""
    policy = extract(program, *options)
    assert policy["complete"], policy["warnings"]
    return set(policy["syscalls"])


def inject(program, *options, output=None):
    output = output or program.with_name(f"{program.name}.injected")
    call(SYSEMBED, "inject", program, *options, "-o", output)
    return output


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def run_all(arch, commands, directory):
    """Lists of words, on this machine's own kernel if they can run there."""
    if arch != os.uname().machine:
        return run_batch(
            arch, {k: "exec " + shell_words(*v) for k, v in commands.items()}, directory
        )
    results = {key: call(*words, status=None, cwd=directory) for key, words in commands.items()}
    return {
        key: Outcome(r.returncode if r.returncode >= 0 else 128 - r.returncode, r.stdout + r.stderr)
        for key, r in results.items()
    }


def read_trace(path):
    """The calls that `strace -f` saw, by program. An exec belongs to its caller."""
    running, starting, early, seen = {}, {}, defaultdict(list), defaultdict(set)

    def handle(pid, line):
        match = re.match(r"(?:<\.\.\. )?(\w+)(?:\(| resumed>)", line)
        if not match:
            return
        name, result = match[1], re.search(r"\) += (\d+)$", line)
        seen[running[pid]].add(name)
        if program := re.match(r'execve\("([^"]*)"', line):
            starting[pid] = program[1]
        if name == "execve" and result:
            running[pid] = starting[pid]
        elif name in ("clone", "clone3", "fork", "vfork") and result:
            running[result[1]] = running[pid]
            for earlier in early.pop(result[1], ()):
                handle(result[1], earlier)

    with path.open(errors="replace") as lines:
        for line in lines:
            pid, text = line.rstrip("\n").split(None, 1)
            if not running:
                running[pid] = None
            # A child may be seen before its parent's call has returned.
            handle(pid, text) if pid in running else early[pid].append(text)
    del seen[None]
    return seen
