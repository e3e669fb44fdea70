"""Runs tests from LLVM's source without lit. Each is a program whose status is its result."""

import itertools
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .batch import run_batch
from .tools import CXX, TOP, call, inspect

LIBCXX_PARTS = ("thread", "input.output", "language.support")
_MEMBERS = ("libunwind", "libcxxabi", "libcxx/src", "libcxx/test/support")
_INCLUDED = ("libunwind/include", "libcxxabi/include", "libcxx/src", "libcxx/test/support")


def unpack(directory):
    files = Path(call(TOP / "scripts/source.py", "llvm", "--files").stdout.strip())
    members = (*_MEMBERS, *(f"libcxx/test/std/{part}" for part in LIBCXX_PARTS))
    options = ("--strip-components=1", "--wildcards", "--no-wildcards-match-slash")
    (tarball,) = files.glob("*.orig.tar.xz")
    call("tar", "-xf", tarball, "-C", directory, *options, *(f"*/{name}" for name in members))
    return directory


def compare(arch, llvm, sources, directory, count=None):
    """Of those that compile here, the first `count`. Every other one is optimised."""
    compiler = (CXX, f"--target={arch}-linux-musl")

    def build(number):
        source, stem = sources[number], directory / str(number)
        own = " ".join(re.findall(r"ADDITIONAL_COMPILE_FLAGS: (.*)", source.read_text())).split()
        is_old = re.search(r"REQUIRES:.*c\+\+14", source.read_text())
        flags = ["-std=c++14" if is_old else "-std=c++23", "-w", f"-O{number % 2 * 2}", *own]
        flags += [f"-I{llvm / part}" for part in _INCLUDED]
        steps = [
            [*flags, "-c", source, "-o", f"{stem}.o"],
            [f"{stem}.o", "-fsysweir=none", "-o", f"{stem}.none"],
        ]
        if any(call(*compiler, *step, status=None).returncode for step in steps):
            return None
        call(*compiler, f"{stem}.o", "-o", f"{stem}.flow")
        return number

    built, numbers = [], iter(range(len(sources)))
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        while more := list(itertools.islice(numbers, (count or len(sources)) - len(built))):
            built += [number for number in workers.map(build, more) if number is not None]
    assert len(built) >= (count or len(sources) * 3 // 4)

    commands = {
        (
            number,
            level,
        ): f"cd $(mktemp -d /dev/shm/XXXXXX) && timeout 60 {directory}/{number}.{level}"
        for number in built
        for level in ("none", "flow")
    }
    outcomes = run_batch(arch, commands, directory, timeout=7200)
    passed = [number for number in built if not outcomes[number, "none"].status]
    dropped = {sources[n].name: inspect(directory / f"{n}.flow")["dropped"] for n in built}
    dropped = {name: lost[0]["reason"] for name, lost in dropped.items() if lost}
    print(f"{len(built)} built, {len(passed)} pass unprotected; without flow: {dropped}")
    assert len(passed) >= len(built) * 3 // 4
    assert all("steers the unwinder" in reason for reason in dropped.values())
    assert not {
        str(sources[number]): outcome
        for number in built
        if (outcome := outcomes[number, "flow"]).violations
        or outcome.status != outcomes[number, "none"].status
    }
