"""A hijacked server, whose attacker pads with legal calls, loses what its code never does."""

import re
from errno import EPERM

import pytest

from support import hijack
from support.batch import ONE_CPU, run_batch
from support.stock import gcc, inject
from support.tools import KILLED, SYSEMBED, call, compile_text, highest_level, inspect

pytestmark = pytest.mark.guest


def mapping(rights, source="34 -1"):
    """The calls of the request `m`."""
    return [f"+ {{mmap}} 0 65536 {rights} {source}", "+ {munmap} 0 65536"]


def reading(flags):
    """Those of `r`."""
    return [f"+ {{open}} {{text}} {flags} 384", "+ {read} -1 {arena} 4096", "+ {close} -1"]


# The call, the argument that is at fault, and the attack, whose order flow allows.
ATTACKS = {
    "code from data": ("mprotect", 2, [*mapping(3), "+ {mprotect} {arena} 65536 7", "! 2"]),
    "new code": ("mmap", 2, [*mapping(7), "+ {mprotect} {arena} 65536 1", "! 0"]),
    "socket family": ("socket", 0, ["+ {close} -1", "+ {socket} 17 2 0", "! 1"]),
    "writing": ("open", "", ["t /dev/shm/dropped", *reading(65), "! 0"]),
    "namespace": ("unshare", 0, ["+ {unshare} 0x10000000", "! 0"]),
    "ioctl": ("ioctl", 1, ["+ {ioctl} 0 0x5451", "! 0"]),
}
FIRST_WRONG_CALL = {"padding": "getpid", "longjmp": "chdir", "signal frame": "rt_sigreturn"}
SAVED_SP_AND_PC = {"x86_64": (48, 56), "aarch64": (104, 88)}
FRAME_BEFORE_CONTEXT = {"x86_64": 0, "aarch64": 128}


def ways_back(arch):
    """To the chdir of start-up."""
    sp, pc = SAVED_SP_AND_PC[arch]
    return {
        "padding": [
            "t /",
            *reading(0),
            "+ {getpid}",
            "+ {kill} 0x7fffffff 10",
            "+ {chdir} {text}",
            "! 5",
        ],
        "longjmp": ["+ {longjmp} {bad_configuration} 1", "! 0"],
        # With one frame open the kernel knows which it is, so the first is left open.
        "signal frame": [
            "h 0",
            f"= {{bad_request+{sp}}} {{first_frame}} {-FRAME_BEFORE_CONTEXT[arch]}",
            f"= {{bad_request+{pc}}} {{zero}} {{__restore_rt}}",
            "+ {longjmp} {bad_request} 1",
            "h 0",
        ],
    }


@pytest.fixture(scope="module")
def programs(arch, tmp_path_factory):
    directory = tmp_path_factory.mktemp("hijack")
    flow = hijack.build(arch, directory / "flow")
    stock = gcc(arch, hijack.SOURCE, directory / "stock", *hijack.FLAGS)
    return {
        "flow": flow,
        "highest": hijack.build(arch, directory / "highest", f"-fsysweir={highest_level(arch)}"),
        "no rules": hijack.weakened(flow, directory / "no-rules", keeps_rules=False),
        "no phases": hijack.weakened(flow, directory / "no-phases", keeps_rules=True),
        "stock": stock,
        "injected": inject(stock, "--action=errno", "--deny=exec"),
    }


@pytest.fixture(scope="module")
def outcomes(arch, programs):
    scripts = {"honest": hijack.HONEST, "status": ["p"]}
    scripts |= {name: ["r", *lines] for name, (_, _, lines) in ATTACKS.items()}
    scripts["file as code"] = [*mapping(5, "2 0"), "! 0"]
    commands = {}
    for kind, program in programs.items():
        is_stock = kind in ("stock", "injected")
        for name, lines in (scripts if is_stock else scripts | ways_back(arch)).items():
            symbols = programs["stock"] if is_stock else program
            commands[kind, name] = hijack.command_for(program, lines, symbols)
    return run_batch(arch, commands, programs["flow"].parent, *ONE_CPU)


def assert_worked(outcome):
    assert (outcome.status, outcome.violations) == (0, [])
    assert outcome.output.splitlines()[-1] == "0"


def violation_of(outcome):
    assert outcome.status == KILLED
    (line,) = outcome.violations
    return line


@pytest.mark.parametrize("kind", ["flow", "highest", "injected"])
def test_honest_requests_are_served(outcomes, kind):
    assert outcomes[kind, "honest"] == outcomes["stock", "honest"]
    assert outcomes[kind, "honest"].output == "0\n" * 6


@pytest.mark.parametrize("attack", ATTACKS)
def test_argument_that_the_code_never_passes_is_fatal(outcomes, attack):
    syscall, argument, _ = ATTACKS[attack]
    assert_worked(outcomes["no rules", attack])
    line = violation_of(outcomes["flow", attack])
    assert "layer=origin action=kill" in line and f"syscall={syscall}" in line
    assert f"argument={argument}" in line
    violation_of(outcomes["highest", attack])


# Without its debug symbols too much of glibc seems to be in use, and some of that writes files.
WITH_SYMBOLS = pytest.param("writing", marks=pytest.mark.only("x86_64"))


@pytest.mark.parametrize("attack", [*sorted(ATTACKS.keys() - {"writing"}), WITH_SYMBOLS])
def test_injected_filter_refuses_it_too(outcomes, attack):
    assert_worked(outcomes["stock", attack])
    assert outcomes["injected", attack].output.splitlines()[-1] == str(EPERM)


def test_file_can_be_mapped_as_code_only_where_a_loader_needs_that(outcomes):
    assert_worked(outcomes["injected", "file as code"])
    assert "argument=2" in violation_of(outcomes["flow", "file as code"])


def test_powers_are_those_of_the_code(programs):
    policy = inspect(programs["flow"])
    assert (policy["powers"], policy["socket_families"]) == (["exec"], ["AF_UNIX"])
    assert {"make-code", "namespaces", "write-files"} < set(inspect(programs["no rules"])["powers"])


@pytest.mark.parametrize("kind", ["flow", "highest"])
def test_policy_has_no_way_from_serving_to_start_up(programs, outcomes, kind):
    phase = int(re.search(r"^SysweirPhase:\s*(\d+)$", outcomes[kind, "status"].output, re.M)[1])
    phases = inspect(programs[kind])["phases"]
    assert {"bind", "chdir"} <= set(phases[0]["syscalls"]) - set(phases[phase]["syscalls"])
    waiting = "poll" if "poll" in phases[0]["syscalls"] else "ppoll"
    answer = call(SYSEMBED, "why", programs[kind], "chdir", "--after", waiting).stdout
    assert f"in phase {phase}, chdir can never come after {waiting}" in answer
    answer = call(SYSEMBED, "why", programs["no phases"], "chdir", "--after", waiting).stdout
    assert f"chdir may come after {waiting}, by " in answer


@pytest.mark.parametrize("way", ways_back("x86_64"))
def test_way_back_to_start_up_is_fatal(outcomes, way):
    assert_worked(outcomes["no phases", way])
    line = violation_of(outcomes["flow", way])
    assert "layer=flow action=kill" in line
    assert f"syscall={FIRST_WRONG_CALL[way]}" in line
    violation_of(outcomes["highest", way])


def test_arguments_are_followed_through_syscall(arch, layer, tmp_path):
    text = """#include <sys/syscall.h>
        #include <unistd.h>
        int main(int count, char **words) { return syscall(SYS_getpriority, 1, count); }"""
    policy = inspect(compile_text(arch, text, tmp_path / "p", f"-fsysweir={layer}"))
    assert policy["arguments"]["getpriority"] == {"0": [1]}


def test_an_address_that_the_kernel_only_fills_does_not_escape(arch, layer, tmp_path):
    text = """#include <stdlib.h>
        #include <sys/socket.h>
        #include <unistd.h>
        struct { int pair[2]; pid_t (*volatile run)(pid_t); } job = {.run = getsid};
        __attribute__((noinline)) void wild(long to) { getuid(); ((void (*)(int))to)(0); getgid(); }
        int main(int count, char **words) {
          socketpair(AF_UNIX, SOCK_STREAM, 0, job.pair);
          wild(atol(words[1]));
          job.run(0);
        }"""
    policy = inspect(compile_text(arch, text, tmp_path / "p", f"-fsysweir={layer}"))
    assert "getsid" in policy["transitions"]["getgid"]
    assert "getsid" not in policy["transitions"]["getuid"]


def test_why_gives_the_path_of_a_power(programs):
    answer = call(SYSEMBED, "why", programs["flow"], "exec", "--after", "read").stdout
    assert re.search(r"calls execv \(hijacked\.c:\d+\)\n.*\n  execve makes execve", answer)
    answer = call(SYSEMBED, "why", programs["flow"], "make-code", status=1).stdout
    assert answer == "make-code is not allowed\n"


def test_explain_names_the_argument_and_the_programs_own_function(programs, outcomes):
    line = violation_of(outcomes["flow", "socket family"])
    answer = call(SYSEMBED, "explain", programs["flow"], input=line).stdout
    assert "argument 0" in answer and re.search(r"from +\w+ \(hijacked\.c:\d+\)", answer)
