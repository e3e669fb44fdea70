# SPDX-License-Identifier: MIT
"""A directory of programs for one architecture, and guests that run them from memory."""

import json
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build"
SYSEMBED = BUILD / "bin/sysembed"
LLVM = Path("/usr/lib/llvm-19/bin")
#: Where a guest has its copy of the directory.
IN_GUEST = "/dev/shm/bench"
#: Each exec copies the environment, so the user's own would move the figures.
_FIXED_ENVIRONMENT = ("/usr/bin/env", "-i", "HOME=/root", "PATH=/usr/sbin:/usr/bin")

Word = str | int | Path


class BenchError(Exception):
    pass


def call(*words: Word, directory: Path | None = None) -> bytes:
    command = [str(word) for word in words]
    done = subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace")
        raise BenchError(f"{shlex.join(command)} ended with status {done.returncode}:\n{said}")
    return done.stdout


def shell(*words: Word) -> str:
    return shlex.join(str(word) for word in words)


def repeated(times: int, command: str) -> str:
    """Prints all its numbers on one line, and fails if one run does."""
    return f"all=$(for run in $(seq {times}); do {command} || exit; done); echo $all"


def loaded_again(times: int, program: Word, command: str) -> str:
    """Repeats a command, each time as if it were the program's first exec.

    Opening a file for writing makes the kernel forget its policy, and hash it anew.
    """
    return repeated(times, f": >>{shell(program)}; {command}")


def inspect(program: Path) -> dict[str, Any]:
    return dict(json.loads(call(SYSEMBED, "inspect", "--json", program)))


def syscalls_of(program: Path) -> set[str]:
    return set(inspect(program)["syscalls"])


class Workbench:
    def __init__(self, arch: str, directory: Path) -> None:
        self.arch = arch
        self.directory = directory
        #: What guests get.
        self.files = directory / "files"
        shutil.rmtree(directory, ignore_errors=True)
        self.files.mkdir(parents=True)

    def apps(self, level: str) -> Path:
        return BUILD / "apps" / f"{self.arch}-{level}"

    def app(self, name: str, level: str = "flow") -> Path:
        path = self.apps(level) / "prefix/bin" / name
        if not path.exists():
            raise BenchError(f"{path} is missing: run 'make bench'")
        return path

    def sample_text(self) -> Path:
        """Debian's patches leave it alone, so it is the same on every machine."""
        return self.add(self.apps("flow") / "sqlite/src/btree.c", "text")

    def add(self, source: Path, name: str) -> Path:
        (self.files / name).parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(source, self.files / name))

    def cc(self, level: str, *words: Word) -> None:
        target = f"--target={self.arch}-linux-musl"
        call(BUILD / "bin/sysweir-cc", target, f"-fsysweir={level}", "-O2", *words)

    def compile(self, program: str, *flags: str, level: str = "none", name: str = "") -> Path:
        output = self.files / (name or program)
        self.cc(level, *flags, TOP / "bench/programs" / f"{program}.c", "-o", output)
        return output

    def embed(self, program: Path, syscalls: Iterable[str], name: str, kind: str) -> Path:
        policy, output = self.directory / "policy.json", self.files / name
        policy.write_text(json.dumps(sorted(syscalls)))
        output.parent.mkdir(parents=True, exist_ok=True)
        options: list[Word] = ["--policy", policy, "--type", kind, "--signed-children"]
        call(SYSEMBED, "embed", program, *options, "-o", output)
        return output

    def boot(self, script: str, *options: Word, baseline: bool = False) -> str:
        """The output of a shell script. The baseline kernel has no Sysweir."""
        if baseline:
            options += ("--kernel", BUILD / "lib/sysweir" / self.arch / "kernel-baseline")
        file, log = self.directory / "guest.sh", self.directory / "kernel.log"
        file.write_text(f"{shell('cp', '-a', self.files, IN_GUEST)}\ncd {IN_GUEST}\n{script}\n")
        options += ("--arch", self.arch, "--memory", "2G", "--log", log, "--timeout", 900)
        options += ("--append", "mitigations=off nokaslr norandmaps print-fatal-signals=1")
        output = call(BUILD / "bin/sysweir-run", *options, *_FIXED_ENVIRONMENT, "sh", "-eu", file)
        if "sysweir: violation" in log.read_text(errors="replace"):
            raise BenchError(f"a benchmark violated its policy: see {log}")
        return output.decode(errors="replace")

    def measure(
        self,
        commands: Mapping[str, str],
        *,
        baseline: bool = False,
        setup: str = "",
        counted: bool = True,
    ) -> dict[str, list[float]]:
        """The numbers that each command prints, all in one boot."""
        options = ["--count-instructions"] * counted
        lines = self.boot("\n".join([setup, *commands.values()]), *options, baseline=baseline)
        numbers = [[float(word) for word in line.split()] for line in lines.splitlines()]
        return dict(zip(commands, numbers, strict=True))
