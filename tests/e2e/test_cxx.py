"""C++: what its policy leaves out, and the attacks that this stops. tests/cases has what runs."""

import pytest

from support.batch import run_batch
from support.cxx_suites import compare, unpack
from support.tools import CXX, KILLED, TOP, call, cc, inspect, symbol_address

SHAPES = ["-O0", "-O2", "-O2 -flto", "-O2 -dynamic"]
# The symbol that each corrupted pointer leads to, how far into it, and the call that it gains.
ATTACKS = {
    "vtable": ("_ZTV5Admin", 24, "getsid"),
    "forged": ("privileged", 0, "getppid"),
    "catch": ("in_catch", 0, "getpgid"),
}


@pytest.mark.guest
def test_attack_dies_only_under_flow(arch, tmp_path):
    commands = {}
    for number, shape in enumerate(SHAPES):
        source, made = TOP / "tests/programs/confused.cpp", tmp_path / f"{number}.o"
        cc(arch, *shape.split(), "-c", source, "-o", made)
        for level in ("origin", "flow"):
            program = tmp_path / f"{level}{number}"
            flags = (f"--target={arch}-linux-musl", f"-fsysweir={level}", *shape.split())
            call(CXX, *flags, made, "-o", program)
            for how in ("honest", "throws"):
                commands[shape, level, how] = f"{program} {how} 0"
            for how, (symbol, offset, _) in ATTACKS.items():
                distance = symbol_address(program, symbol) - symbol_address(program, "Anchor")
                commands[shape, level, how] = f"exec {program} {how} {distance + offset}"

    # The shared libc++ makes streams, whose first slot calls from an array that may be a vtable.
    del commands["-O2 -dynamic", "flow", "vtable"]

    for (shape, level, how), outcome in run_batch(arch, commands, tmp_path).items():
        if level == "flow" and how in ATTACKS:
            assert outcome.status == KILLED, (shape, how)
            (line,) = outcome.violations
            assert "layer=flow" in line and f"syscall={ATTACKS[how][2]}" in line
        else:
            assert (outcome.status, outcome.output, outcome.violations) == (0, "survived\n", [])


def policy_of(arch, text, directory, *flags):
    (directory / "main.cpp").write_text("#include <unistd.h>\n#include <sys/syscall.h>\n" + text)
    assert not cc(arch, "-O2", *flags, "main.cpp", cwd=directory).stderr
    return inspect(directory / "a.out")


@pytest.mark.parametrize("shape", ["-static-pie", "-dynamic"])
def test_class_that_nobody_makes_adds_no_call(arch, shape, tmp_path):
    text = """struct Base { virtual void act() {} };
        struct Made : Base { void act() override { vhangup(); } };
        struct Never : Base { void act() override; };
        void Never::act() { acct(0); }
        int main() { Base *volatile any = new Made; any->act(); }"""
    calls = set(policy_of(arch, text, tmp_path, shape)["syscalls"])
    assert calls & {"vhangup", "acct"} == {"vhangup"}


def test_throw_reaches_only_the_pads_of_its_callers(arch, tmp_path):
    text = """#define FAILS(name, call) [[gnu::noinline]] void name() { if (call()) throw 1; }
        FAILS(first, getuid) FAILS(second, getgid)
        int main() {
            try { first(); } catch (int) { _exit(vhangup()); }
            sync();
            try { second(); } catch (int) { _exit(acct(0)); }
        }"""
    after = policy_of(arch, text, tmp_path)["transitions"]
    assert "vhangup" in after["getuid"] and "acct" not in after["getuid"]
    assert "acct" in after["getgid"] and "vhangup" not in after["getgid"]


def test_a_c_program_gets_no_cxx_runtime(arch, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    cc(arch, "-dynamic", "main.c", cwd=tmp_path)
    program, library = inspect(tmp_path / "a.out")["modules"]
    assert program["path"] == str(tmp_path / "a.out")
    assert library["path"].endswith("/libc.so")


@pytest.mark.guest
@pytest.mark.wide
@pytest.mark.only("x86_64")
def test_some_of_libcxxabis_own(arch, tmp_path):
    """`make test-cxx` runs them all, and libunwind's and libc++'s."""
    llvm = unpack(tmp_path)
    compare(arch, llvm, sorted((llvm / "libcxxabi/test").glob("unwind_0*.pass.cpp")), tmp_path)


@pytest.mark.only("x86_64")
def test_phases_that_shed_nothing_are_left_out(arch, tmp_path):
    """With a handler and the shared libc++, the analysis finds a way back to start-up."""
    text = """#include <signal.h>
        #include <sys/socket.h>
        int main() {
            signal(SIGUSR1, [](int) { throw 1; });
            try { listen(0, 1); } catch (int) {}
            for (char byte; read(0, &byte, 1) > 0;) write(1, &byte, 1);
        }"""
    first, *later = policy_of(arch, text, tmp_path, "-dynamic")["phases"]
    assert first not in later
