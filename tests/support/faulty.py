"""Programs of ours, with a fault put into the analysis: the tests must find it."""

import json
import shlex
from pathlib import Path

from .tools import BUILD, TOP, call

# The file, what is right, and what takes its place.
FAULTS = {
    "longjmp": ("solve/order/Order.cpp", "Next |= AfterLongJump;", ";"),
    "constants": (
        "ir/Function.cpp",
        "From.Successors[IsTaken]",
        "From.Successors[!IsTaken]",
    ),
    "return": ("solve/order/Order.cpp", "Follow[Callee] |= Follow[Caller];", "continue;"),
    "longjmp out of a phase": ("solve/order/Region.cpp", "add(Call, true);", ";"),
    "arguments": (
        "solve/order/Phases.cpp",
        "All ? unite(*All, Rules[Each]) : Rules[Each]",
        "All.value_or(Rules[Each])",
    ),
    "exposed slots": ("ir/Interpreter.cpp", "if (IsExposed &&", "if (false &&"),
    "assembly outputs": (
        "lift/linked/LinkedFunction.cpp",
        "Own.insert(Before,",
        "Effects().append(",
    ),
    "mixed numbers": ("solve/order/FlowGraph.cpp", "N.Choices.push_back(Other - 1);", ";"),
    "unmodelled stores": (
        "target/Target.cpp",
        "(Desc.mayStore() || Desc.hasUnmodeledSideEffects())",
        "false",
    ),
}


def build_with_fault(program, fault, directory):
    """With the commands that made the real one, and one object replaced."""
    name, right, wrong = FAULTS[fault]
    host, original = BUILD / "obj/host", TOP / "analysis/lib" / name
    assert original.read_text().count(right) == 1
    source, made = directory / original.name, directory / program.name
    source.write_text(original.read_text().replace(right, wrong))

    commands = json.loads((host / "compile_commands.json").read_text())
    (compile_it,) = (shlex.split(c["command"]) for c in commands if Path(c["file"]) == original)
    options = compile_it[: compile_it.index("-o")]
    call(*options, f"-I{original.parent}", "-c", source, "-o", directory / "faulty.o")

    target = program.relative_to(host) if program.is_relative_to(host) else program
    link = shlex.split(call("ninja", "-t", "commands", "-s", target, cwd=host).stdout)[2:-2]
    link[link.index("-o") + 1] = made
    call(link[0], directory / "faulty.o", *link[1:], cwd=host)
    return made
