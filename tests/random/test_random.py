"""Generated programs under enforcement, many to a boot."""

import json
import shlex
from pathlib import Path

import pytest

from generator import generate
from support.batch import run_batch
from support.tools import BUILD, TOP, call, cc

pytestmark = pytest.mark.guest

PER_BOOT = 250
LINKER = BUILD / "lib/sysweir/ld.lld"


def run_programs(arch, seeds, directory, link):
    for seed in seeds:
        source = directory / f"{seed}.c"
        source.write_text(generate(seed))
        flags = source.read_text().splitlines()[0].removeprefix("//").split()
        link(["-w", *flags, source, "-o", directory / str(seed)])
    return run_batch(arch, {seed: f"exec ./{seed}" for seed in seeds}, directory)


def pytest_generate_tests(metafunc):
    if "seeds" in metafunc.fixturenames:
        first = metafunc.config.getoption("seed")
        usual = 40 if metafunc.config.getoption("wide") else 12
        every = range(first, first + (metafunc.config.getoption("programs") or usual))
        boots = [every[start : start + PER_BOOT] for start in range(0, len(every), PER_BOOT)]
        metafunc.parametrize("seeds", boots, ids=lambda seeds: f"{seeds[0]}-{seeds[-1]}")


def test_no_violation(arch, layer, seeds, tmp_path):
    def link(args):
        # A warning would mean an open site or no flow layer, and so a test of nothing.
        assert cc(arch, f"-fsysweir={layer}", *args).stderr == "", args

    outcomes = run_programs(arch, seeds, tmp_path, link)
    failed = {
        seed: outcome
        for seed, outcome in outcomes.items()
        if outcome.status or outcome.violations or not outcome.output.endswith(" done\n")
    }
    assert not failed


# A kind of edge, and an edit of the analysis that leaves it out.
FAULTS = {
    "longjmp": ("Order.cpp", "Next |= AfterLongJump;", ";"),
    "constants": ("Variants.cpp", "From.Successors[!IsTaken]", "From.Successors[IsTaken]"),
    "return": ("Order.cpp", "Follow[Callee] |= Follow[Caller];", "continue;"),
}


def build_faulty_linker(fault, directory):
    """With the commands that made the real one, and one object replaced."""
    name, right, wrong = FAULTS[fault]
    host, original = BUILD / "obj/host", TOP / "analysis/lib" / name
    assert original.read_text().count(right) == 1
    (directory / name).write_text(original.read_text().replace(right, wrong))

    commands = json.loads((host / "compile_commands.json").read_text())
    (compile_it,) = (shlex.split(c["command"]) for c in commands if Path(c["file"]) == original)
    options = compile_it[: compile_it.index("-o")]
    call(*options, f"-I{original.parent}", "-c", directory / name, "-o", directory / "faulty.o")

    link = shlex.split(call("ninja", "-t", "commands", "-s", LINKER, cwd=host).stdout)[2:-2]
    link[link.index("-o") + 1] = directory / "ld.lld"
    call(link[0], directory / "faulty.o", *link[1:], cwd=host)
    return directory / "ld.lld"


@pytest.mark.only("x86_64")
@pytest.mark.parametrize(
    "fault", [pytest.param(f, marks=[pytest.mark.wide] * (f != "longjmp")) for f in FAULTS]
)
def test_generator_finds_a_missing_edge(arch, fault, tmp_path):
    linker = build_faulty_linker(fault, tmp_path)

    def link(args):
        """sysweir-cc lets no other linker in, so this runs its steps by hand."""
        plan = cc(arch, "-###", "-save-temps=obj", *args).stderr
        for step in (shlex.split(line) for line in plan.splitlines() if line.startswith(' "')):
            call(linker if step[0].endswith("ld.lld") else step[0], *step[1:])

    outcomes = run_programs(arch, range(30), tmp_path, link)
    killed = [seed for seed, outcome in outcomes.items() if outcome.violations]
    print(f"without {fault} edges, {len(killed)} of {len(outcomes)} programs are killed")
    assert killed
