# SPDX-License-Identifier: MIT
"""Runs the chosen benchmarks, and reports."""

import argparse
import os
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from sysweir_common.architectures import ARCHITECTURES
from sysweir_common.command import add_version, describe
from sysweir_common.job import RunnerError

from . import calls, cfi, execs, libraries, memory, phases, pipelines, report, servers, tightness
from .results import Results
from .workbench import BUILD, TOP, BenchError, Workbench

PARTS = {
    "calls": calls.measure,
    "execs": execs.measure,
    "libraries": libraries.measure,
    "servers": servers.measure,
    "pipelines": pipelines.measure,
    "cfi": cfi.measure,
    "memory": memory.measure,
    "phases": phases.measure,
    "tightness": tightness.measure,
}

EPILOG = """\
exit status: 0 done, even if a goal is missed; 1 if a part failed; 2 for bad usage.

examples:
  make bench          # builds what this needs, and runs it
  bench/run.py --arch x86_64 --part calls
  JOBS=4 bench/run.py --part servers --part execs -o results"""


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Measure Sysweir's cost and tightness under QEMU.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_version(parser, "bench/run.py", TOP)
    parser.add_argument("--arch", action="append", choices=ARCHITECTURES, help="default: both")
    parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
    parser.add_argument(
        "-o",
        dest="output",
        type=Path,
        default=BUILD / "bench",
        metavar="DIR",
        help="default: build/bench",
    )
    return parser.parse_args()


def _say(text: str) -> None:
    # One write, so that the lines of two workers do not mix.
    sys.stderr.write(f"{text}\n")


def _run(arch: str, part: str) -> Results:
    started, outcome = time.monotonic(), "FAILED after"
    _say(f"  {part} on {arch}: started")
    try:
        results = PARTS[part](Workbench(arch, BUILD / "obj/bench" / f"{part}-{arch}"))
        outcome = "done in"
        return results
    finally:
        _say(f"  {part} on {arch}: {outcome} {time.monotonic() - started:.0f} s")


def _workers(arches: Iterable[str]) -> int:
    jobs = os.environ.get("JOBS", "").strip() or "2"
    if not jobs.isdecimal() or not int(jobs):
        raise BenchError(f"JOBS is '{jobs}': give a number of guests, like JOBS=2")
    # Guests that count instructions do not disturb each other. Under KVM they would.
    return 1 if any(map(calls.has_kvm, arches)) else int(jobs)


def _measure(options: argparse.Namespace) -> int:
    arches, parts = (
        dict.fromkeys(x) for x in (options.arch or ARCHITECTURES, options.part or PARTS)
    )
    for arch in arches:
        if not (BUILD / "lib/sysweir" / arch / "kernel").exists():
            raise BenchError(f"nothing is built for {arch}: run 'make bench ARCH={arch}'")
    options.output.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(_workers(arches)) as pool:
        jobs = {(arch, part): pool.submit(_run, arch, part) for part in parts for arch in arches}
        try:
            wait(jobs.values())
        finally:
            # After Ctrl-C, the parts that have not begun must not begin.
            pool.shutdown(cancel_futures=True)

    measured, status = {arch: Results({}) for arch in arches}, 0
    for (arch, part), job in jobs.items():
        try:
            measured[arch].tables |= job.result().tables
            measured[arch].goals += job.result().goals
        except (BenchError, OSError) as error:
            advice = ": run 'make bench'" * isinstance(error, FileNotFoundError)
            _say(f"error: {part} on {arch}: {describe(error)}{advice}")
            status = 1
    report.write(measured, options.output)
    print(report.as_text(measured))
    _say(f"JSON and plots are in {options.output}.")
    return status


def main() -> int:
    try:
        return _measure(_parse())
    except (BenchError, RunnerError, OSError) as error:
        _say(f"error: {describe(error)}")
        return 1
    except KeyboardInterrupt:
        return 130
