"""Many commands in one boot."""

import re
import shlex
from dataclasses import dataclass, field

from .tools import run_in_guest

# For work in which nothing races. An emulated second CPU makes forks twice as slow, and on a busy
# machine makes two processes that take turns ten times as slow.
ONE_CPU = ("--smp", 1)


@dataclass
class Outcome:
    status: int
    output: str
    violations: list[str] = field(default_factory=list)


def shell_words(*words):
    return shlex.join(map(str, words))


def run_batch(arch, commands, directory, *options, timeout=600):
    """Runs each shell command, and gives its Outcome under the same key.

    The guest must get through all of them: a hang or a panic fails the caller.
    """
    assert commands
    results = directory / "results"
    results.mkdir(parents=True)
    script = ["ulimit -c 0"]
    for number, command in enumerate(commands.values()):
        stem = shlex.quote(str(results / str(number)))
        script += [
            f"echo 'batch: {number}' >/dev/kmsg",
            # The outer shell reports a fatal signal, which is not the command's output.
            f"(exec >{stem}.out 2>&1 </dev/null; {command}); echo $? >{stem}.status",
        ]
    (directory / "batch.sh").write_text("\n".join(script) + "\n")
    log = directory / "kernel.log"
    run_in_guest(
        *("--arch", arch, "--smp", 2, "--rw", results, "--log", log),
        *("--append", "printk.devkmsg=on panic_on_warn=1", *options),
        *("/bin/sh", directory / "batch.sh"),
        timeout=timeout,
        cwd=directory,
    )

    outcomes = [
        Outcome(
            int((results / f"{number}.status").read_text()),
            (results / f"{number}.out").read_text(errors="replace"),
        )
        for number in range(len(commands))
    ]
    current = None
    for line in log.read_text(errors="replace").splitlines():
        if marker := re.search(r"\] batch: (\d+)$", line):
            current = outcomes[int(marker[1])]
        elif "sysweir: " in line:
            current.violations.append(line)
    assert current is outcomes[-1], "the kernel's log is incomplete"
    return dict(zip(commands, outcomes, strict=True))
