"""Each remedy that docs/violations.md or `explain` offers, on a program that needs it."""

import re
from dataclasses import dataclass

import pytest

from support.batch import ONE_CPU, run_batch, shell_words
from support.filters import embed
from support.stock import calls_of, gcc, write_json
from support.tools import KILLED, SYSEMBED, TOP, call, cc, inspect, symbol_address

pytestmark = pytest.mark.guest

MANUAL = (TOP / "docs/violations.md").read_text()
ROWS = [
    [cell.strip() for cell in line.split("|")[1:-1]]
    for line in MANUAL.partition("| --- |")[2].splitlines()[1:]
    if line.startswith("|")
]


@dataclass(frozen=True)
class Victim:
    #: How its row in the manual begins.
    row: str
    macros: str
    tracer: str = ""
    needs_cfi: bool = False


VICTIMS = {
    "generated calls": Victim("generates code that makes", "-DGENERATED_CALLS"),
    "generated switch": Victim("switches stacks", "-DGENERATED_SWITCH"),
    "returned frame": Victim("calls `longjmp`", "-DRETURNED_FRAME"),
    "replaced frame": Victim("edits a signal frame", "-DREPLACED_FRAME"),
    "callbacks": Victim("runs generated code", "-DCALLBACKS", needs_cfi=True),
    "debugger": Victim("is under a debugger", "-DTRACED -DBREAKPOINT", "elsewhere"),
    "tracer": Victim("is under a tracer", "-DTRACED", "replace", needs_cfi=True),
}


def flags_in(text):
    return re.findall(r"-fsysweir[\w=,-]*\w", text)


def explain(program, outcome):
    return call(SYSEMBED, "explain", program, input="\n".join(outcome.violations)).stdout


def test_each_row_of_the_manual_has_a_victim():
    starts = [victim.row for victim in VICTIMS.values()]
    assert [[s for s in starts if row[0].startswith(s)] for row in ROWS] == [[s] for s in starts]


def test_a_program_that_the_link_cannot_follow(arch, layer, tmp_path):
    tracer = tmp_path / "tracer"
    cc(arch, "-fsysweir=none", "-O2", TOP / "tests/programs/tracer.c", "-o", tracer)
    victims = {n: v for n, v in VICTIMS.items() if layer == "cfi" or not v.needs_cfi}

    def command(name, source, flags):
        program, victim = tmp_path / f"{name} {source}", victims[name]
        flags = ["-O2", "-g", "-static", f"-fsysweir={layer}", *victim.macros.split(), *flags]
        cc(arch, *flags, TOP / "tests/programs/unseen.c", "-o", program)
        how = victim.tracer
        how = hex(symbol_address(program, how)) if how == "elsewhere" else how
        return "exec " + shell_words(*[tracer, how] * bool(how), program)

    commands = {name: command(name, "default", []) for name in victims}
    tries = {}
    for name, outcome in run_batch(arch, commands, tmp_path / "default", *ONE_CPU).items():
        assert "done" not in outcome.output and "action=kill" in outcome.violations[0], name
        (row,) = (row for row in ROWS if row[0].startswith(victims[name].row))
        tries[name, "manual"] = command(name, "manual", flags_in(row[2]))
        said = explain(tmp_path / f"{name} default", outcome)
        remedy, _, aside = said.partition("remedy")[2].partition("(")
        tries[name, "explain"] = command(name, "explain", flags_in(remedy))
        if name == "generated switch" and layer == "flow":
            tries[name, "aside"] = command(name, "aside", flags_in(aside))

    outcomes = run_batch(arch, tries, tmp_path / "remedied", *ONE_CPU)
    assert not {key: o for key, o in outcomes.items() if o.status or "done" not in o.output}


@pytest.mark.only("x86_64")
def test_the_other_abi(arch, tmp_path):
    commands = {}
    for name, instruction in {"old": "int $0x80", "new": "syscall"}.items():
        flags = [TOP / "tests/programs/unseen.c", f'-DOLD_ABI="{instruction}"', "-O2"]
        cc(arch, *flags, "-o", tmp_path / f"{name}-origin")
        cc(arch, *flags, "-fsysweir=none", "-o", tmp_path / name)
        embed(tmp_path / name, range(1024), tmp_path / f"{name}-set")
        commands |= {f"{name}-{layer}": f"./{name}-{layer}" for layer in ("origin", "set")}
    outcomes = run_batch(arch, commands, tmp_path, "--append", "ia32_emulation=1", *ONE_CPU)
    for layer, remedy in {"origin": "use the syscall instruction", "set": "64-bit ABI"}.items():
        assert outcomes[f"old-{layer}"].status == KILLED
        assert remedy in explain(tmp_path / f"old-{layer}", outcomes[f"old-{layer}"])
        assert outcomes[f"new-{layer}"].output == "done\n"


def test_a_set_that_lacks_a_call(arch, tmp_path):
    """test_exchange.py has the remedy of signing the child."""
    stepper = tmp_path / "stepper"
    cc(arch, "-O2", TOP / "tests/programs/stepper.c", "-o", stepper)
    wide = set(inspect(stepper)["syscalls"])
    for name, calls in {"narrow": wide - {"getsid"}, "wide": wide}.items():
        embed(stepper, calls, tmp_path / name)
    embed(stepper, wide - {"getsid"}, tmp_path / "logged", "--action=log")
    # Each with what explain says, the file to give it, and the command after that remedy.
    cases = {
        "./narrow try": ("to its policy and embed again", "narrow", "./wide try"),
        "./narrow run ./stepper 1 try": (
            "its caller's policy",
            "stepper",
            "./wide run ./stepper 1 try",
        ),
        "./stepper manual try": ("widen that filter", "stepper", "./stepper try"),
        "./logged try": ("embed again", "logged", "./logged try"),
    }
    commands = {line: line for before, (*_, after) in cases.items() for line in (before, after)}
    outcomes = run_batch(arch, commands, tmp_path, *ONE_CPU)
    for before, (remedy, file, after) in cases.items():
        assert remedy in explain(tmp_path / file, outcomes[before]), before
        assert (outcomes[after].status, outcomes[after].output) == (0, "wide\n"), after


def test_an_injected_set_that_lacks_a_call(arch, tmp_path):
    text = """int main(int count, char **words) {
      if (count > 1) execv(words[1], words + 1);
      return getsid(0) < 0;
    }"""
    plain = gcc(arch, text, tmp_path / "plain", "-static")
    for name, calls in {"narrow": calls_of(plain) - {"getsid"}, "wide": calls_of(plain)}.items():
        policy = write_json(tmp_path / "policy.json", sorted(calls))
        call(SYSEMBED, "inject", plain, "--policy", policy, "-o", tmp_path / name)
    commands = {
        line: line for name in ("narrow", "wide") for line in (f"./{name}", f"./{name} plain")
    }
    outcomes = run_batch(arch, commands, tmp_path, *ONE_CPU)
    assert [outcome.status for outcome in outcomes.values()] == [1, 1, 0, 0]
    log = (tmp_path / "kernel.log").read_text()
    assert "type=1326" in log
    for name, remedy in {"narrow": "and inject again", "plain": "an injected parent"}.items():
        said = call(SYSEMBED, "explain", tmp_path / name, input=log).stdout
        assert "does not allow getsid" in said and remedy in said
