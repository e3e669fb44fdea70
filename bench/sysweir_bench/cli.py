# SPDX-License-Identifier: MIT
"""Runs the chosen benchmarks, and reports."""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sysweir_run.qemu import ARCHITECTURES

from . import calls, cfi, execs, memory, pipelines, report, servers, tightness
from .results import Results
from .workbench import BUILD, BenchError, Workbench

PARTS = {
    "calls": calls.measure,
    "execs": execs.measure,
    "servers": servers.measure,
    "pipelines": pipelines.measure,
    "cfi": cfi.measure,
    "memory": memory.measure,
    "tightness": tightness.measure,
}


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Measure Sysweir's cost and tightness under QEMU. A missed goal is no error.",
        epilog="example: bench/run.py --arch x86_64 --part calls",
    )
    parser.add_argument("--arch", action="append", choices=ARCHITECTURES, help="default: both")
    parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
    parser.add_argument("-o", dest="output", type=Path, default=BUILD / "bench", metavar="DIR")
    return parser.parse_args()


def _run(arch: str, part: str) -> Results:
    started = time.monotonic()
    results = PARTS[part](Workbench(arch, BUILD / "obj/bench" / f"{part}-{arch}"))
    print(f"  {part} on {arch}: done in {time.monotonic() - started:.0f} s", file=sys.stderr)
    return results


def main() -> int:
    options = _parse()
    arches, parts = (
        dict.fromkeys(x) for x in (options.arch or ARCHITECTURES, options.part or PARTS)
    )
    options.output.mkdir(parents=True, exist_ok=True)
    # Guests that count instructions do not disturb each other. Under KVM they would.
    workers = 1 if any(map(calls.has_kvm, arches)) else int(os.environ.get("JOBS") or 2)
    with ThreadPoolExecutor(workers) as pool:
        jobs = {(arch, part): pool.submit(_run, arch, part) for part in parts for arch in arches}

    measured, status = {arch: Results({}) for arch in arches}, 0
    for (arch, part), job in jobs.items():
        try:
            measured[arch].tables |= job.result().tables
            measured[arch].goals += job.result().goals
        except (BenchError, OSError) as error:
            print(f"error: {part} on {arch}: {error}", file=sys.stderr)
            status = 1
    report.write(measured, options.output)
    print(report.as_text(measured))
    print(f"JSON and plots are in {options.output}.", file=sys.stderr)
    return status
