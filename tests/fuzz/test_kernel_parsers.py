"""The kernel's parsers under libFuzzer, ASan and UBSan, starting from our own files."""

import re

import pytest

from support.filters import TYPES, embed
from support.tools import BUILD, LLVM, call, compile_text

SEEDED_RUNS = 100_000
SIGNALS = """#include <signal.h>
    #include <unistd.h>
    static void handler(int number) { getppid(); }
    int main(void) { signal(SIGUSR1, handler); return raise(SIGUSR1); }"""
ONE_CALL = """#include <unistd.h>
    void _start(void) { _exit(0); }"""


def programs(arch, levels, directory):
    return [
        compile_text(arch, text, directory / f"{level}{number}", f"-fsysweir={level}", "-s", *flags)
        for level in levels
        for number, (text, *flags) in enumerate([[SIGNALS], [ONE_CALL, "-nostartfiles"]])
    ]


def with_filters(arch, directory):
    *_, small = programs(arch, ["flow"], directory)
    return [embed(small, range(0, 90, 3), directory / kind, "--type", kind) for kind in TYPES]


def with_flow(arch, directory):
    return programs(arch, ["origin", "flow"], directory)


def with_cfi(arch, directory):
    return programs(arch, ["cfi"], directory)


def fuzzer(name, arch, make_programs, section):
    return pytest.param(name, make_programs, section, id=name, marks=pytest.mark.only(arch))


@pytest.mark.parametrize(
    ("name", "make_programs", "section"),
    [
        fuzzer("sysflow", "x86_64", with_flow, ".sysflow"),
        fuzzer("sequence", "x86_64", with_flow, ".sysflow"),
        fuzzer("filter", "x86_64", with_filters, ".filter"),
        fuzzer("sections", "x86_64", with_filters, None),
        fuzzer("sfp", "aarch64", with_cfi, ".sfp"),
    ],
)
def test_no_finding(arch, name, make_programs, section, tmp_path, request):
    corpus, findings = tmp_path / "corpus", BUILD / "findings"
    corpus.mkdir()
    findings.mkdir(exist_ok=True)
    for program in make_programs(arch, tmp_path):
        seed = corpus / program.name
        if section:
            call(LLVM / "llvm-objcopy", f"--dump-section={section}={seed}", program, "/dev/null")
        else:
            seed.write_bytes(program.read_bytes())

    seconds = request.config.getoption("fuzz_seconds")
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={SEEDED_RUNS}"]
    result = call(
        *(BUILD / "obj/fuzz" / name, corpus, *length),
        *("-timeout=10", f"-artifact_prefix={findings}/{name}-"),
    )
    (first,), (last,) = (
        re.findall(rf"#\d+\s+{stage}\s+cov: (\d+)", result.stderr) for stage in ("INITED", "DONE")
    )
    print(result.stderr.splitlines()[-1], f"and went from {first} edges to {last}")
    assert int(last) > int(first)
