#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""tidy.py FILE...: clang-tidy, on those files that it has not yet passed as they are.

A file is known by its command, its settings, and the contents of all that it includes.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
LLVM = Path("/usr/lib/llvm-19/bin")
PASSED = Path(os.environ["SYSWEIR_CACHE"], "tidy")
DATABASE = "compile_commands.json"
C_FLAGS = (
    *("--target=x86_64-linux-musl", f"--sysroot={TOP}/build/lib/sysweir/x86_64/sysroot", "-w"),
    # An example needs OpenSSL's headers, which this machine's stand in for.
    *("-idirafter", "/usr/include", "-idirafter", "/usr/include/x86_64-linux-gnu"),
)
TEST_PROGRAMS = (TOP / "tests/cases", TOP / "tests/programs")

Command = dict[str, str]


def commands_of(files: list[Path]) -> dict[Path, Command]:
    """C++ has CMake's, but for the programs that tests compile."""
    known = {
        Path(c["file"]): c for c in json.loads((TOP / "build/obj/host" / DATABASE).read_text())
    }
    for file in files:
        if file.suffix == ".c" or any(map(file.is_relative_to, TEST_PROGRAMS)):
            flags = C_FLAGS if file.suffix == ".c" else ("-std=c++20", "-w")
            command = shlex.join([str(LLVM / "clang"), *flags, "-c", str(file)])
            known[file] = {"directory": str(TOP), "file": str(file), "command": command}
        elif file not in known:
            sys.exit(f"error: no target of CMake's compiles {file}")
    return {file: known[file] for file in files}


def includes_of(directory: Path) -> dict[Path, list[Path]]:
    """Each list has the file itself too."""
    command = [f"{LLVM}/clang-scan-deps", f"--compilation-database={directory / DATABASE}"]
    scan = subprocess.run(
        [*command, "--format=experimental-full"], stdout=subprocess.PIPE, check=True
    )
    units = (unit["commands"][0] for unit in json.loads(scan.stdout)["translation-units"])
    return {Path(unit["input-file"]): list(map(Path, unit["file-deps"])) for unit in units}


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def record_of(file: Path, command: Command, includes: list[Path]) -> Path:
    """The same in every checkout."""
    settings = [path for folder in file.parents if (path := folder / ".clang-tidy").exists()]
    contents = [digest(path) for path in (LLVM / "clang-tidy", *settings, *includes)]
    inputs = ascii((command["command"].replace(str(TOP), ""), contents))
    return PASSED / hashlib.sha256(inputs.encode()).hexdigest()[:32]


def main() -> int:
    commands = commands_of([Path(name).resolve() for name in sys.argv[1:]])
    PASSED.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, DATABASE).write_text(json.dumps(list(commands.values())))
        includes = includes_of(Path(directory))
        records = {file: record_of(file, commands[file], includes[file]) for file in commands}

        def passes(file: Path) -> bool:
            if not records[file].exists():
                if subprocess.call([LLVM / "clang-tidy", "--quiet", "-p", directory, file]):
                    return False
                records[file].touch()
            return True

        with ThreadPoolExecutor(
            int(os.environ.get("JOBS") or len(os.sched_getaffinity(0)))
        ) as workers:
            return not all(list(workers.map(passes, commands)))


if __name__ == "__main__":
    sys.exit(main())
