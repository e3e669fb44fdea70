"""All that reads a stranger's file, under libFuzzer, ASan and UBSan, starting from our own."""

import os
import re

import pytest

from support.filters import TYPES, embed
from support.tools import BUILD, LLVM, SYSEMBED, TOP, call, cc, compile_text

ARCHITECTURES = ("x86_64", "aarch64")
SEED = TOP / "tests/fuzz/seed.c"
SMALL = ("-nostdlib", "-Wl,-z,max-page-size=16,-z,noseparate-code,-z,norelro")
SIGNALS = """#include <signal.h>
    #include <unistd.h>
    static void handler(int number) { getppid(); }
    int main(void) { signal(SIGUSR1, handler); return raise(SIGUSR1); }"""
LIBRARY = "-Wl,-E,-soname=libc.so.6,--default-symver,--dynamic-linker=/usr/lib/libc.so.6"
STOCK = {
    "static": ["-O2", "-static"],
    "plain": ["-O0", "-static", "-s", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"],
    "dynamic": ["-O2", "-fPIC", "-pie", LIBRARY],
    "packed": ["-Os", "-s", "-fPIC", "-pie", LIBRARY, "-Wl,--hash-style=sysv,-z,now"],
}


def small(arch, level, directory):
    program = directory / f"small-{arch}-{level}"
    cc(arch, "-O2", f"-fsysweir={level}", *SMALL, SEED, "-o", program)
    return program


def sections(name, programs):
    for program in programs:
        section = program.with_name(program.name + name)
        call(LLVM / "llvm-objcopy", f"--dump-section={name}={section}", program, "/dev/null")
        yield section


def linked(arch, levels, directory):
    for level in levels:
        yield small(arch, level, directory)
        yield compile_text(arch, SIGNALS, directory / f"signals-{level}", f"-fsysweir={level}")


def with_filters(directory):
    program = small("x86_64", "flow", directory)
    return [embed(program, range(0, 90, 3), directory / kind, "--type", kind) for kind in TYPES]


def flows(directory):
    dynamic = compile_text("x86_64", SIGNALS, directory / "dynamic", "-dynamic")
    return sections(".sysflow", [*linked("x86_64", ["origin", "flow"], directory), dynamic])


def filters(directory):
    return sections(".filter", with_filters(directory))


def sfps(directory):
    return sections(".sfp", linked("aarch64", ["cfi"], directory))


def facts(directory):
    programs = [small(arch, "flow", directory) for arch in ARCHITECTURES]
    return sections(".debug_sysweir", programs)


def programs(directory):
    yield small("aarch64", "cfi", directory)
    for arch in ARCHITECTURES:
        yield small(arch, "flow", directory)
        yield from sections(".text", [small(arch, "none", directory)])
        for name, flags in STOCK.items():
            program = directory / f"{name}-{arch}"
            call(f"{arch}-linux-gnu-gcc", "-w", *flags, *SMALL, SEED, "-o", program)
            yield program


def policies(directory):
    for kind in (flows, filters, sfps):
        yield from kind(directory)
    yield directory / "xfilter.json"
    call(SYSEMBED, "extract", "/usr/bin/true", "-o", directory / "extracted.json")
    yield directory / "extracted.json"
    inspected = call(SYSEMBED, "inspect", "--json", directory / "xfilter").stdout
    (directory / "inspected.json").write_text(inspected)
    yield directory / "inspected.json"


def fuzzer(name, make_seeds, runs, arch="aarch64"):
    """The seeds that need the AArch64 toolchain make it a test of that architecture."""
    return pytest.param(name, make_seeds, runs, id=name, marks=pytest.mark.only(arch))


@pytest.mark.parametrize(
    ("name", "make_seeds", "seeded_runs"),
    [
        fuzzer("sysflow", flows, 100_000, "x86_64"),
        fuzzer("sequence", flows, 30_000, "x86_64"),
        fuzzer("filter", filters, 100_000, "x86_64"),
        fuzzer("sections", with_filters, 100_000, "x86_64"),
        fuzzer("sfp", sfps, 100_000),
        fuzzer("facts", facts, 20_000),
        fuzzer("lifter", programs, 1_000),
        fuzzer("policy", policies, 3_000),
    ],
)
def test_no_finding(arch, name, make_seeds, seeded_runs, tmp_path, request):
    corpus, findings = tmp_path / "corpus", BUILD / "findings"
    corpus.mkdir()
    findings.mkdir(exist_ok=True)
    for seed in make_seeds(tmp_path):
        (corpus / seed.name).write_bytes(seed.read_bytes())

    seconds = request.config.getoption("fuzz_seconds")
    runs = seeded_runs * (4 if request.config.getoption("wide") else 1)
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={runs}"]
    result = call(
        *(BUILD / "obj/fuzz" / name, corpus, *length),
        # Leaks are still looked for at the end.
        *("-timeout=20", "-detect_leaks=0", f"-artifact_prefix={findings}/{name}-"),
        env={**os.environ, "TMPDIR": str(tmp_path)},
    )
    (first,), (last,) = (
        re.findall(rf"#\d+\s+{stage}\s+cov: (\d+)", result.stderr) for stage in ("INITED", "DONE")
    )
    print(name, result.stderr.splitlines()[-1], f"and went from {first} edges to {last}")
    assert int(last) > int(first)
