"""Generated programs under enforcement, many to a boot."""

import shlex

import pytest

from cxx_generator import CxxGenerator
from generator import Generator
from support.batch import run_batch
from support.faulty import build_with_fault
from support.tools import BUILD, call, cc, inspect

pytestmark = pytest.mark.guest

PER_BOOT = 250
LINKER = BUILD / "lib/sysweir/ld.lld"


def run_programs(arch, seeds, directory, link, make=Generator):
    for seed in seeds:
        generator = make(seed)
        source = directory / f"{seed}{generator.suffix}"
        source.write_text(generator.source())
        flags = source.read_text().splitlines()[0].removeprefix("//").split()
        link(["-w", *flags, source, "-o", directory / str(seed)], generator.opens_sites)
    return run_batch(arch, {seed: f"exec ./{seed}" for seed in seeds}, directory)


def pytest_generate_tests(metafunc):
    if "seeds" in metafunc.fixturenames:
        first = metafunc.config.getoption("seed")
        usual = 40 if metafunc.config.getoption("wide") else 8
        every = range(first, first + (metafunc.config.getoption("programs") or usual))
        boots = [every[start : start + PER_BOOT] for start in range(0, len(every), PER_BOOT)]
        metafunc.parametrize("seeds", boots, ids=lambda seeds: f"{seeds[0]}-{seeds[-1]}")


@pytest.mark.parametrize("language", ["c", "cxx"])
def test_no_violation(arch, layer, seeds, language, tmp_path):
    def link(args, opens_sites):
        # Any other warning would mean a wider policy, and so a test of less.
        for warning in cc(arch, f"-fsysweir={layer}", *args).stderr.splitlines():
            assert opens_sites and "number at run time" in warning, args

    make = Generator if language == "c" else lambda seed: CxxGenerator(seed, layer != "cfi")
    outcomes = run_programs(arch, seeds, tmp_path, link, make)
    phased = [seed for seed in seeds if len(inspect(tmp_path / str(seed))["phases"]) > 1]
    print(f"{len(phased)} of {len(seeds)} programs have phases")
    assert len(phased) >= len(seeds) // 4
    failed = {
        seed: outcome
        for seed, outcome in outcomes.items()
        if outcome.status or outcome.violations or not outcome.output.endswith(" done\n")
    }
    assert not failed


FAULTS = [
    pytest.param(fault, marks=pytest.mark.only(arch))
    for fault, arch in {
        "longjmp": "x86_64",
        "constants": "x86_64",
        "return": "x86_64",
        "longjmp out of a phase": "x86_64",
        "arguments": "x86_64",
        "exposed slots": "x86_64",
        "assembly outputs": "x86_64",
        "mixed numbers": "x86_64",
        "unmodelled stores": "aarch64",
    }.items()
]


@pytest.mark.wide
@pytest.mark.parametrize("fault", FAULTS)
def test_generator_finds_a_missing_edge(arch, fault, tmp_path):
    linker = build_with_fault(LINKER, fault, tmp_path)

    def link(args, _):
        """sysweir-cc lets no other linker in, so this runs its steps by hand."""
        plan = cc(arch, "-###", "-save-temps=obj", *args).stderr
        for step in (shlex.split(line) for line in plan.splitlines() if line.startswith(' "')):
            call(linker if step[0].endswith("ld.lld") else step[0], *step[1:])

    outcomes = run_programs(arch, range(30), tmp_path, link)
    killed = [seed for seed, outcome in outcomes.items() if outcome.violations]
    print(f"with a fault in {fault}, {len(killed)} of {len(outcomes)} programs are killed")
    assert killed
