"""Stock static programs, under the origin and flow layers from sysembed."""

from .batch import ONE_CPU, run_batch, shell_words
from .tools import KILLED, SYSEMBED, TOP, call, cc, inspect


def with_origin(program, output, *options, layers="set,origin,flow"):
    call(SYSEMBED, "embed", program, f"--layers={layers}", *options, "-o", output)
    assert inspect(output)["layers"] == layers.split(",")
    return output


def injector(arch, directory):
    source = TOP / "tests/programs/inject_call.c"
    cc(arch, "-O2", "-fsysweir=none", source, "-o", directory / "inject_call")
    return directory / "inject_call"


def compare_under_origin(arch, plain, confined, words, directory):
    """Both must do the same, and only one stop injected code. Returns their output."""
    inject = injector(arch, directory)
    commands = {
        (program, is_attacked): shell_words(*[inject] * is_attacked, program, *words)
        for program in (plain, confined)
        for is_attacked in (False, True)
    }
    outcomes = run_batch(arch, commands, directory, *ONE_CPU)
    assert outcomes[confined, False] == outcomes[plain, False]
    assert outcomes[plain, False].status == outcomes[plain, True].status == 0
    (line,) = outcomes[confined, True].violations
    assert outcomes[confined, True].status == KILLED and "layer=origin" in line
    return outcomes[confined, False].output
