"""Programs from Debian's own compilers, and what sysembed makes of them."""

import json
import os
from pathlib import Path

from .batch import ONE_CPU, Outcome, run_batch, shell_words
from .tools import SYSEMBED, TOP, call

PROGRAMS = TOP / "tests/programs/stock"
CROSS = Path("/usr/aarch64-linux-gnu/lib")
LOADERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}


def glibc_file(arch, name):
    return Path(call(f"{arch}-linux-gnu-gcc", f"-print-file-name={name}").stdout.strip())


def gcc(arch, source, output, *flags):
    """The source is a file, or its text. The result runs from this machine's files."""
    if isinstance(source, str):
        text, source = source, output.with_name(f"{output.name}.c")
        source.write_text(text)
    if arch == "aarch64" and not {"-static", "-static-pie"} & set(flags):
        flags += (f"-Wl,--dynamic-linker={CROSS}/{LOADERS[arch]},-rpath={CROSS}",)
    # The snippets declare nothing, which gcc 14 takes for an error.
    call(f"{arch}-linux-gnu-gcc", "-O2", "-w", "-fpermissive", source, "-o", output, *flags)
    return output


def extract(program, *options, **keywords):
    return json.loads(call(SYSEMBED, "extract", program, *options, **keywords).stdout)


def calls_of(program, *options):
    """Of a policy that must be complete."""
    policy = extract(program, *options)
    assert policy["complete"], policy["warnings"]
    return set(policy["syscalls"])


def inject(program, *options, output=None):
    """It kills unless told otherwise, so that no missing call goes unnoticed."""
    options += ("--action=kill",) * (not any(str(o).startswith("--action") for o in options))
    output = output or program.with_name(f"{program.name}.injected")
    call(SYSEMBED, "inject", program, *options, "-o", output)
    return output


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def run_all(arch, commands, directory):
    """Lists of words, on this machine's own kernel if they can run there."""
    if arch != os.uname().machine:
        lines = {key: "exec " + shell_words(*words) for key, words in commands.items()}
        return run_batch(arch, lines, directory, *ONE_CPU)
    results = {key: call(*words, status=None, cwd=directory) for key, words in commands.items()}
    return {
        key: Outcome(r.returncode if r.returncode >= 0 else 128 - r.returncode, r.stdout + r.stderr)
        for key, r in results.items()
    }
