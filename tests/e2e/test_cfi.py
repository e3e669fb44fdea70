"""The cfi layer against corrupted pointers, and what guards the layer itself."""

import re
import signal

import pytest

from support.batch import run_batch, shell_words
from support.segments import PAGE, PT_CFI, PT_FLOW, PT_LOAD, PT_NULL
from support.sfp import Sfp
from support.tools import (
    KILLED,
    LAYERS,
    LLVM,
    SYSEMBED,
    TOP,
    call,
    cc,
    compile_text,
    inspect,
    run_in_guest,
    symbol_address,
)

pytestmark = [pytest.mark.guest, pytest.mark.only("aarch64")]

CFI = "-fsysweir=cfi"
LEVELS = {"flow": [], "cfi": [CFI], "logged": [CFI, "-fsysweir-log=cfi"]}
WAYS = ("return", "pointer")
FAR = 0x7FFFFFFF

# The kernel's reason, and an edit that deserves it.
DAMAGE = {
    "checksum": ("bad checksum", lambda s: s.set_word(4, 0)),
    "version": ("unknown version", lambda s: s.set_word(8, 2)),
    "layer": ("unknown flag or layer", lambda s: s.set_word(28, 1)),
    "limit": ("too many records", lambda s: s.set_word(32, FAR)),
    "count": ("counts do not match", lambda s: s.set_word(48, 1)),
    "handler": ("a bad control-flow state", lambda s: s.set_word(56, FAR)),
    "parent": ("a bad control-flow state", lambda s: s.set_word(s.offset("states", -1), FAR)),
    "kind": ("a bad control-flow state", lambda s: s.set_word(s.offset("states") + 4, 3)),
    "order": ("a bad range", lambda s: s.set_word(s.offset("ranges"), FAR)),
    "range": ("a bad range", lambda s: s.set_word(s.offset("ranges") + 4, FAR)),
    "endless": ("a bad range", lambda s: s.set_word(s.offset("ranges", -1) + 4, 0)),
    "site": ("a bad site", lambda s: s.set_word(s.offset("sites") + 8, FAR)),
    "link": ("a bad patch", lambda s: s.set_word(s.offset("links"), FAR)),
    "patch": ("a bad patch", lambda s: s.set_word(s.offset("patches", -1) + 4, FAR)),
    "alone": ("cfi without origin and flow", lambda s: s.change(PT_FLOW, kind=PT_NULL)),
    "writable": ("not in a read-only segment", lambda s: s.change(PT_LOAD, flags=6)),
    "elsewhere": ("not in a read-only segment", lambda s: s.change(PT_CFI, address=1 << 30)),
}
STRIPPERS = {"gnu": "aarch64-linux-gnu-strip", "llvm": LLVM / "llvm-strip"}


@pytest.fixture(scope="module")
def programs(arch, tmp_path_factory):
    directory = tmp_path_factory.mktemp("cfi")
    for level, flags in LEVELS.items():
        source = TOP / "tests/programs/wrong_turn.c"
        cc(arch, "-O2", "-g", "-static", *flags, source, "-o", directory / level)
    cc(arch, "-O2", "-static", CFI, TOP / "tests/programs/cfi_self.c", "-o", directory / "self")
    return directory


def hijack(program, way, function):
    return [program, way, symbol_address(program, function)]


@pytest.fixture(scope="module")
def outcomes(arch, programs):
    commands = {}
    for level in LEVELS:
        commands[level] = [programs / level, "return"]
        for way in WAYS:
            for function in ("grant", "spin"):
                commands[level, way, function] = hijack(programs / level, way, function)
        commands[level, "crash"] = hijack(programs / level, "pointer", "crash")
        commands[level, "frame"] = hijack(programs / level, "frame", "grant")
    for name in ("values", "keys", "write", "status"):
        commands[name] = [programs / "self", name]
    commands["values again"] = commands["values"]
    for name, (_, edit) in DAMAGE.items():
        edit(damaged := Sfp(programs / "self"))
        commands[name] = [damaged.save(programs / name), "status"]
    for name, tool in STRIPPERS.items():
        call(tool, programs / "self", "-o", programs / name)
        commands[name] = [programs / name, "status"]
    call(SYSEMBED, "embed", programs / "self", "--signed-children", "-o", programs / "embedded")
    commands["embedded"] = [programs / "embedded", "status"]
    return run_batch(
        arch, {key: "exec " + shell_words(*c) for key, c in commands.items()}, programs
    )


@pytest.mark.parametrize("level", LEVELS)
def test_honest_run_is_untouched(outcomes, level):
    honest = outcomes[level]
    assert (honest.status, honest.output, honest.violations) == (0, "denied\n", [])


@pytest.mark.parametrize("way", WAYS)
def test_legal_calls_by_an_illegal_way_pass_flow_and_not_cfi(outcomes, way):
    survived, killed = outcomes["flow", way, "grant"], outcomes["cfi", way, "grant"]
    assert (survived.status, survived.output, survived.violations) == (0, "granted\n", [])
    assert (killed.status, killed.output) == (KILLED, "")
    (line,) = killed.violations
    assert "layer=cfi action=kill" in line


@pytest.mark.parametrize("way", WAYS)
def test_a_hijack_that_spins_dies_at_an_interrupt(outcomes, way):
    survived, killed = outcomes["flow", way, "spin"], outcomes["cfi", way, "spin"]
    assert (survived.status, survived.violations) == (128 + signal.SIGALRM, [])
    (line,) = killed.violations
    assert killed.status == KILLED and "syscall=none" in line and " check=interrupt " in line


@pytest.mark.parametrize(
    ("way", "checks"), [("crash", ("signal", "interrupt")), ("frame", ("exit",))]
)
def test_signals_do_not_make_a_bad_state_good(outcomes, way, checks):
    survived, killed = outcomes["flow", way], outcomes["cfi", way]
    assert (survived.status, survived.output, survived.violations) == (0, "granted\n", [])
    (line,) = killed.violations
    assert (killed.status, killed.output) == (KILLED, "")
    assert any(f" check={check} " in line for check in checks)


def test_the_log_action_says_it_once_and_goes_on(outcomes):
    outcome = outcomes["logged", "return", "spin"]
    (line,) = outcome.violations
    assert outcome.status == 128 + signal.SIGALRM and "layer=cfi action=log" in line
    assert outcomes["logged", "pointer", "grant"].output == "granted\n"


def test_two_runs_have_different_states_and_patch_values(programs, outcomes):
    table = Sfp(programs / "self").patch_table()
    assert len(table) > 800 and not any(table)
    first, second = (outcomes[name].output.split() for name in ("values", "values again"))
    assert first[0] != second[0]
    # A link has 16 bits, and a patch between equal states is zero.
    assert sum(a != b for a, b in zip(first, second, strict=True)) > 180


def test_the_program_can_change_neither_key_nor_patches(outcomes):
    refused = "Operation not permitted"
    assert outcomes["keys"].output == f"all: {refused}\ngeneric: {refused}\ndata: done\n"
    assert outcomes["write"].status == 128 + signal.SIGSEGV


@pytest.mark.parametrize("name", ["status", *STRIPPERS, "embedded"])
def test_proc_names_the_layer(outcomes, name):
    layers = f"{'set ' * (name == 'embedded')}origin flow cfi"
    assert re.fullmatch(rf"Sysweir:\t{layers}\nSysweirPhase:\t\d+\n", outcomes[name].output)


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_fails_the_exec(outcomes, name):
    (line,) = outcomes[name].violations
    assert outcomes[name].status == 126 and "refused" in line and DAMAGE[name][0] in line


def test_a_patch_table_is_written_to_private_pages_alone(arch, programs, tmp_path):
    """Wherever the file puts it, and while another process runs from the same pages."""
    size = len(Sfp(programs / "self").patch_table())
    places = {
        "its own code": (1 << 30, 0, 128 + signal.SIGSYS),
        "past the end of the file": (1 << 30, 1 << 30, 128 + signal.SIGSEGV),
        "the kernel": (0xFFFF800080000000, 0, 128 + signal.SIGSEGV),
        "the end of memory": (2**64 - PAGE, 0, 128 + signal.SIGSEGV),
    }
    honest = shell_words(programs / "self", "/dev/shm/p")
    commands = {"unchanged": f"cp {honest} && /dev/shm/p twice && cmp {honest}"}
    for name, (address, offset, _) in places.items():
        moved = Sfp(programs / "self").move_table(address, offset, size).save(tmp_path / name)
        commands[name] = (
            f"{shell_words('cp', moved)} /dev/shm/p; /dev/shm/p status; status=$?; "
            f"{shell_words('cmp', moved)} /dev/shm/p && exit $status"
        )
    outcomes = run_batch(arch, commands, tmp_path)
    assert {name: outcome.status for name, outcome in outcomes.items()} == {
        "unchanged": 0,
        **{name: status for name, (_, _, status) in places.items()},
    }


def test_a_cpu_without_pointer_authentication_refuses(arch, programs, tmp_path):
    commands = {level: shell_words(programs / level, "return") for level in ("flow", "cfi")}
    outcomes = run_batch(arch, commands, tmp_path, "--append", "arm64.nopauth")
    (line,) = outcomes["cfi"].violations
    assert 'reason="cfi needs a CPU with pointer authentication"' in line
    assert (outcomes["cfi"].status, outcomes["flow"].status) == (126, 0)


def test_the_first_execs_of_a_boot_may_race(arch, programs, tmp_path):
    together = f"for n in 1 2 3 4 5 6 7 8; do {shell_words(programs / 'cfi')} return & done; wait"
    for boot in "123":
        outcome = run_batch(arch, {0: together}, tmp_path / boot, "--smp", 4)[0]
        assert (outcome.output, outcome.violations) == ("denied\n" * 8, [])


def test_a_violation_explains_itself(arch, programs):
    text = run_in_guest(*hijack(programs / "cfi", "return", "spin"), status=KILLED).stderr
    assert "cfi: the thread did not get here along a path" in text
    assert "in       spin (" in text and "wrong_turn.c:" in text


def test_inspect_diff_and_why(arch, programs):
    policy = inspect(programs / "logged")
    assert (policy["layers"], policy["log_layers"]) == (LAYERS, ["cfi"])
    assert {"targets": 1, "calls": 1} in policy["cfi"]["classes"]
    assert "classes of call targets" in call(SYSEMBED, "inspect", programs / "cfi").stdout
    lost = call(SYSEMBED, "diff", programs / "cfi", programs / "logged", status=1).stdout
    assert lost == "! the cfi layer is no longer enforced\n"
    answer = call(SYSEMBED, "why", programs / "cfi", "write")
    assert "main" in answer.stdout and not answer.stderr


def test_only_numbers_that_are_not_constant_go_unlinked(arch, tmp_path):
    text = "#include <unistd.h>\nint main(int n) {{ write(1, 0, 0); return syscall({}); }}"
    for number, unlinked in {"172": [], "n": ["syscall"]}.items():
        program = compile_text(arch, text.format(number), tmp_path / number, CFI, "-w")
        assert inspect(program)["cfi"]["unlinked_sites"] == unlinked


ASSEMBLY = """#include <sysweir-cfi.inc>
.globl twice
.type twice, %function
twice: stp x19, x30, [sp, #-16]!
  mov x19, #2
1: mov x8, #172
  svc #0
  bl tick
  subs x19, x19, #1
  b.ne 1b
  ldp x19, x30, [sp], #16
  ret
.size twice, . - twice
"""
CALLER = "int n; void twice(void); void tick(void) { n++; } int main() { twice(); return n; }"


def test_assembly_may_opt_in(arch, tmp_path):
    (tmp_path / "twice.S").write_text(ASSEMBLY)
    program = compile_text(arch, CALLER, tmp_path / "program", CFI, tmp_path / "twice.S")
    assert inspect(program)["layers"] == LAYERS
    assert not run_in_guest(program, status=2).stderr


@pytest.mark.parametrize("flags", ["-march=armv8-a -save-temps", "-mcpu=neoverse-n1", "-flto"])
def test_through_a_partial_link(arch, tmp_path, flags):
    (tmp_path / "main.c").write_text("int main() { return 0; }")
    cc(arch, CFI, *flags.split(), "-r", "main.c", "-o", "part.o", cwd=tmp_path)
    cc(arch, CFI, "part.o", cwd=tmp_path)
    assert inspect(tmp_path / "a.out")["layers"] == LAYERS


def test_what_cannot_work_is_refused_by_name(arch, tmp_path):
    (tmp_path / "main.c").write_text(CALLER)
    (tmp_path / "twice.S").write_text(ASSEMBLY.replace("mov x19, #2", "mov x28, #2"))
    for name in ("main.c", "twice.S"):
        cc(arch, CFI, "-c", name, cwd=tmp_path)
    cc(arch, "-c", "main.c", "-o", "plain.o", cwd=tmp_path)
    for arguments, message in [
        ([CFI, "main.o", "twice.o"], "twice.o: twice+0x4 writes x27 or x28"),
        ([CFI, "plain.o", "twice.o"], "plain.o: main is not instrumented for cfi"),
        (["main.o", "twice.o"], "main.o was compiled with -fsysweir=cfi"),
        (["-fsysweir=none", "plain.o", "twice.o"], "twice.o was compiled with -fsysweir=cfi"),
    ]:
        assert message in cc(arch, *arguments, cwd=tmp_path, status=1).stderr
        assert not (tmp_path / "a.out").exists()
    assert "needs --target=aarch64" in cc("x86_64", CFI, "main.c", cwd=tmp_path, status=1).stderr
