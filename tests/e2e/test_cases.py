"""Correct programs that do what breaks other filters. tests/cases has them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.batch import run_batch, shell_words
from support.tools import BUILD, LAYERS, LLVM, TOP, call, cc, inspect

pytestmark = pytest.mark.guest

CASES = TOP / "tests/cases"
CASE_BROKEN = 99


def directives(source, name):
    return re.findall(rf"^// {name}: (.*)$", source.read_text(), re.MULTILINE)


@dataclass(frozen=True)
class Build:
    source: Path
    flags: str

    def __str__(self):
        return f"{self.source.stem}{self.flags.replace(' ', '')}"

    def words(self, name):
        return " ".join(directives(self.source, name)).split()

    def baseline(self):
        """Builds that differ only in their level, or by -O0, must all do the same."""
        flags = re.sub(r" ?-fsysweir=\w+", "", self.flags).replace("-O0", "-O2")
        return Build(self.source, f"{flags} -fsysweir=none")

    def is_wide(self):
        if self.has_cfi() and "-O0" in self.flags:
            return True
        return self.flags.removesuffix(" -fsysweir=cfi") in directives(self.source, "wide")

    def runs(self):
        return self.words("runs") or [""]

    def applies_to(self, arch):
        return all(arch == only for only in self.architectures())

    def architectures(self):
        return self.words("only") + ["aarch64"] * self.has_cfi()

    def has_cfi(self):
        return "=cfi" in self.flags

    def warnings(self):
        texts = directives(self.source, "warns")
        return texts + directives(self.source, "cfi-warns") * self.has_cfi()


PLAIN_BUILDS = [
    Build(source, flags)
    for source in sorted([*CASES.glob("*.c"), *CASES.glob("*.cpp")])
    for flags in ["-O0", "-O2", *directives(source, "flags"), *directives(source, "wide")]
]
# What links foreign code has a test of its own.
BUILDS = PLAIN_BUILDS + [
    Build(build.source, f"{build.flags} -fsysweir=cfi")
    for build in PLAIN_BUILDS
    if not build.words("links") and not re.search("-fsysweir|-dynamic", build.flags)
]
PARAMETERS = [
    pytest.param(
        build,
        id=str(build),
        marks=[
            *map(pytest.mark.only, build.architectures()),
            *[pytest.mark.wide] * build.is_wide(),
        ],
    )
    for build in BUILDS
]


def foreign_input(arch, source, strip_options, directory):
    """C goes through gcc, into an archive."""
    if source.suffix != ".c":
        return source
    sysroot = BUILD / "lib/sysweir" / arch / "sysroot"
    obj, archive = directory / "gcc.o", directory / "gcc.a"
    flags = ["-O2", "-fstack-clash-protection", "-isystem", sysroot / "usr/include"]
    call(f"{arch}-linux-gnu-gcc", *flags, "-c", source, "-o", obj)
    if strip_options:
        call(f"{arch}-linux-gnu-strip", *strip_options, obj)
    call(LLVM / "llvm-ar", "rc", archive, obj)
    return archive


def link(arch, build, program, status=0):
    inputs = [
        foreign_input(arch, CASES / name, build.words("strips"), program.parent)
        for name in build.words("links")
    ]
    flags = [*build.flags.split(), *build.words("always")]
    for name in build.words("library"):
        inputs.append(CASES / name)
        if "-dynamic" in flags:
            inputs[-1] = program.with_name(f"{program.name}.so")
            cc(arch, *flags, "-shared", "-fPIC", CASES / name, "-o", inputs[-1])
    arguments = [*flags, build.source, *inputs]
    if build.has_cfi() and build.warnings():
        arguments.append("-fsysweir-fallback")
    return cc(arch, *arguments, "-o", program, status=status).stderr


@dataclass
class Session:
    directory: Path
    warnings: dict
    outcomes: dict


@pytest.fixture(scope="module")
def session(arch, tmp_path_factory, request):
    directory = tmp_path_factory.mktemp("cases")
    warnings, commands = {}, {}
    wide = request.config.getoption("wide")
    chosen = [build for build in BUILDS if build.applies_to(arch) and (wide or not build.is_wide())]
    for build in dict.fromkeys(each for one in chosen for each in (one, one.baseline())):
        program = directory / str(build)
        warnings[program.name] = link(arch, build, program)
        for run in build.runs():
            commands[program.name, run] = "exec " + shell_words(program, *run.split())
    return Session(directory, warnings, run_batch(arch, commands, directory))


@pytest.mark.parametrize("build", PARAMETERS)
def test_runs_as_if_unprotected(session, build):
    for run in build.runs():
        protected, plain = (
            session.outcomes[name, run] for name in (str(build), str(build.baseline()))
        )
        assert plain.status != CASE_BROKEN, plain.output
        assert plain.status == 0 or build.source.stem == "endings"
        assert protected == plain


@pytest.mark.parametrize("build", PARAMETERS)
def test_policy_is_whole_or_says_why(session, build):
    policy, warnings = inspect(session.directory / str(build)), session.warnings[str(build)]
    expected, warnings = build.warnings(), warnings.replace("flow and cfi", "flow")
    assert all(text in warnings for text in expected) and bool(warnings) == bool(expected), warnings
    has_flow = "without flow" not in warnings and "=origin" not in build.flags
    has_cfi = has_flow and build.has_cfi() and "without cfi" not in warnings
    assert policy["layers"] == LAYERS[: 1 + has_flow + has_cfi]
    assert policy["complete"] == ("may make any call" not in warnings)
    dropped = [entry["layer"] for entry in policy["dropped"]]
    wanted = LAYERS[: 1 + ("=origin" not in build.flags) + build.has_cfi()]
    assert policy["layers"] + dropped == wanted


@pytest.mark.only("aarch64")
def test_cfi_names_each_foreign_object(arch, tmp_path):
    build = Build(CASES / "foreign_code.c", "-O2 -fsysweir=cfi")
    errors = link(arch, build, tmp_path / "program", status=1)
    assert re.search(r"/assembly-\w+\.o: \w+ is not instrumented for cfi", errors), errors
    assert re.search(r"gcc\.a\(gcc\.o\): \w+ is not instrumented for cfi", errors), errors
    assert not (tmp_path / "program").exists()


def test_without_a_vdso_or_its_clock(arch, layer, session, tmp_path):
    name = "vdso_fallback-O2" + "-fsysweir=cfi" * (layer == "cfi")
    commands = {"clocks": shell_words(session.directory / name)}
    # Only x86-64 has a switch for the vDSO itself.
    boots = ["clocksource=jiffies nohz=off highres=off"] + ["vdso=0"] * (arch == "x86_64")
    for number, boot in enumerate(boots):
        outcome = run_batch(arch, commands, tmp_path / str(number), "--append", boot)["clocks"]
        assert (outcome.status, outcome.violations) == (0, [])


@pytest.mark.only(os.uname().machine)
@pytest.mark.parametrize("name", ["pointers", "processes", "cancellation"])
def test_runs_on_this_machines_own_kernel(session, name):
    program = session.directory / f"{name}-O2"
    assert inspect(program)["layers"] == ["origin", "flow"]
    assert call(program).stdout == session.outcomes[program.name, ""].output
