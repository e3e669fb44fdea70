"""embed --layers, on static programs from gcc and glibc."""

import pytest

from support.batch import ONE_CPU, run_batch, shell_words
from support.origin import compare_under_origin, injector, with_origin
from support.stock import PROGRAMS, gcc
from support.tools import KILLED, LLVM, SYSEMBED, TOP, call, cc, inspect

X86 = "x86_64"
WORKER = PROGRAMS / "static_worker.c"


@pytest.mark.guest
@pytest.mark.parametrize("shape", ["-static", pytest.param("-static-pie", marks=pytest.mark.wide)])
def test_works_as_before_and_injected_code_dies(arch, shape, tmp_path):
    plain = gcc(arch, WORKER, tmp_path / "plain", shape, "-s")
    confined = with_origin(plain, tmp_path / "confined")
    assert inspect(confined)["complete"]
    assert compare_under_origin(arch, plain, confined, [], tmp_path) == "7 0\n"


TAKES_A_SHORT_CUT = """
    __attribute__((noinline)) void last(void) { exit(getsid(0) < 0); }
    int main(int count, char **words) {
        getppid();
        if (count > 1)
            ((void (*)(void))strtol(words[1], 0, 16))();
        getpgid(0);
        last();
    }"""
# Between them: setjmp and longjmp, vfork, signals, threads and their cancellation.
CASES = ["longjmp", "processes", "edited_context", "started_by_libc"]


@pytest.mark.guest
def test_order(arch, tmp_path):
    plain = gcc(arch, TAKES_A_SHORT_CUT, tmp_path / "plain", "-static")
    (last,) = (
        line for line in call(LLVM / "llvm-nm", plain).stdout.splitlines() if "T last" in line
    )
    with_origin(plain, tmp_path / "flow")
    with_origin(plain, tmp_path / "origin", layers="set,origin")
    commands = {name: f"exec ./{name} {last.split()[0]}" for name in ("origin", "flow")}
    commands["honest"] = "./flow"
    for name in CASES:
        program = gcc(arch, TOP / f"tests/cases/{name}.c", tmp_path / name, "-static", "-s")
        with_origin(program, program, layers="origin,flow")
        commands[name] = f"./{name}"
    outcomes = run_batch(arch, commands, tmp_path)
    (line,) = outcomes.pop("flow").violations
    assert "layer=flow" in line and "syscall=getsid" in line
    assert not [name for name, outcome in outcomes.items() if outcome.status or outcome.violations]


SWITCHES = """asm("swap: mov %rsp, (%rdi); mov %rsi, %rsp; ret");
    int main(int count, char **words) { swap(words, words[1]); }"""
THUNKS = "int (*volatile next)(void); int main(void) { return next() + 1; }"
FAKES_A_CALL = (
    (TOP / "tests/cases/faked_call.c").read_text().replace('"case', f'"{TOP}/tests/cases/case')
)


@pytest.mark.parametrize(
    ("source", "flag", "cause"),
    [
        (SWITCHES, "-s", "switches to another stack"),
        (THUNKS, "-mindirect-branch=thunk", "somewhere other than its caller"),
        (FAKES_A_CALL, "-s", "in a signal context"),
    ],
    ids=["stacks", "retpoline", "context"],
)
def test_flow_that_does_not_hold(source, flag, cause, tmp_path):
    program = gcc(X86, source, tmp_path / "p", "-static", flag)
    said = call(SYSEMBED, "embed", program, "--layers=flow", "-o", tmp_path / "out", status=2)
    assert f"{cause}; ask for --layers set,origin" in said.stderr


@pytest.mark.guest
@pytest.mark.only(X86)
def test_libraries_strip_and_the_remedy(arch, tmp_path):
    plain = gcc(arch, WORKER, tmp_path / "plain", "-static", "-s")
    confined = with_origin(plain, tmp_path / "confined")
    call("strip", confined, "-o", tmp_path / "gnu")
    call(LLVM / "llvm-strip", confined, "-o", tmp_path / "llvm")
    call(SYSEMBED, "embed", confined, "-o", tmp_path / "again")
    call(SYSEMBED, "embed", plain, "--layers", "set", "-o", tmp_path / "set")
    inject = injector(arch, tmp_path)
    copies = ("gnu", "llvm", "again", "set")
    commands = {name: shell_words(inject, f"./{name}") for name in copies}
    commands |= {name: f"./{name} convert" for name in ("plain", "confined")}
    outcomes = run_batch(arch, commands, tmp_path, *ONE_CPU)

    assert [outcome.status for outcome in outcomes.values()] == [*[KILLED] * 3, 0, 0, 3]
    (refusal,) = outcomes["confined"].violations
    assert 'file="ISO8859-2.so" reason="a library' in refusal
    said = call(SYSEMBED, "explain", confined, input=outcomes["gnu"].violations[0]).stdout
    assert "embed into the original with --layers set" in said
    assert "makes the call at" in call(SYSEMBED, "why", confined, "setuid").stdout


@pytest.mark.parametrize(
    ("flags", "options", "cause"),
    [
        ("", "--layers=origin --log-layers=flow", "a layer that --layers leaves out"),
        ("-static", "--layers=origin,cfi", "only sysweir-cc"),
        ("-static", "--layers=origin --call-graph=direct", "leaves out every call"),
        ("-static", "--layers=set,orgin", "unknown layer 'orgin'"),
        ("-static", "--layers=origin --action=log", "--action is for the set"),
    ],
)
def test_a_layer_that_cannot_be_given(flags, options, cause, tmp_path):
    program = gcc(X86, "int main(void) {}", tmp_path / "p", *flags.split())
    said = call(SYSEMBED, "embed", program, *options.split(), "-o", tmp_path / "out", status=2)
    assert cause in said.stderr and not (tmp_path / "out").exists()


def test_a_linked_program_keeps_the_layers_of_its_link(tmp_path):
    (tmp_path / "p.c").write_text("int main(void) {}")
    cc(X86, "-fsysweir=origin", "p.c", "-o", "p", cwd=tmp_path)
    with_origin(tmp_path / "p", tmp_path / "out", layers="set,origin")
    said = call(SYSEMBED, "embed", "p", "--layers=flow", "-o", "out", cwd=tmp_path, status=2)
    assert "-fsysweir=flow" in said.stderr
