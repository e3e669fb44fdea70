"""What is denied fails with an error, and the program goes on."""

import json
from errno import EAFNOSUPPORT, EPERM

import pytest

from support.batch import ONE_CPU, run_batch, shell_words
from support.stock import gcc, inject
from support.tools import SYSEMBED, call, cc, compile_text, highest_level, inspect

SOURCE = r"""
    #include <errno.h>
    #include <fcntl.h>
    #include <stdio.h>
    #include <sys/socket.h>
    #include <unistd.h>
    #define TRY(call) printf("%d ", (call) < 0 ? errno : 0)
    int main(void) {
      TRY(open("/dev/null", O_RDONLY));
      TRY(open("/dev/null", O_WRONLY));
      TRY(socket(AF_UNIX, SOCK_DGRAM, 0));
      TRY(socket(AF_INET, SOCK_DGRAM, 0));
      TRY(getsid(0));
      fflush(stdout);
      TRY(execl("/bin/true", "true", NULL));
    }"""
DENIED = "write-files,AF_INET,getsid,exec"
TOOLS = ("compiler", "compiler alone", "embed", "inject")


@pytest.fixture(scope="module")
def programs(arch, tmp_path_factory):
    directory = tmp_path_factory.mktemp("deny")
    stock = gcc(arch, SOURCE, directory / "stock")
    call(SYSEMBED, "embed", stock, "--deny", DENIED, "-o", directory / "embedded")

    def compiled(level, *flags):
        return compile_text(
            arch, SOURCE, directory / f"{level}{len(flags)}", f"-fsysweir={level}", *flags
        )

    return {
        "plain": compiled("flow"),
        "compiler": compiled(highest_level(arch), f"-fsysweir-deny={DENIED}"),
        "compiler alone": compiled("origin", *(f"-fsysweir-deny={n}" for n in DENIED.split(","))),
        "embed": directory / "embedded",
        "inject": inject(stock, "--deny", DENIED),
    }


@pytest.fixture(scope="module")
def outcomes(arch, programs):
    commands = {tool: shell_words(program) for tool, program in programs.items()}
    return run_batch(arch, commands, programs["plain"].parent, *ONE_CPU)


@pytest.mark.guest
@pytest.mark.parametrize("tool", TOOLS)
def test_correct_code_takes_its_error_path(outcomes, tool):
    assert (outcomes["plain"].status, outcomes["plain"].output) == (0, "0 0 0 0 0 ")
    assert outcomes[tool].output == f"0 {EPERM} 0 {EAFNOSUPPORT} {EPERM} {EPERM} "
    assert outcomes[tool].status == 0


@pytest.mark.guest
@pytest.mark.parametrize("tool", ["compiler", "embed"])
def test_each_refusal_is_logged_and_explained(programs, outcomes, tool):
    lines = outcomes[tool].violations
    assert len(lines) == 4 and all("action=errno" in line for line in lines)
    assert "syscall=socket" in lines[1] and "argument=0 value=0x2" in lines[1]
    assert "den" in call(SYSEMBED, "explain", programs[tool], input=lines[2]).stdout


@pytest.mark.parametrize("tool", TOOLS)
def test_inspect_and_why_know(programs, tool):
    assert inspect(programs["plain"])["powers"] == ["exec", "write-files"]
    policy = inspect(programs[tool])
    assert not {"exec", "write-files"} & set(policy["powers"])
    assert {"AF_INET", "AF_UNIX"} & set(policy["socket_families"]) == {"AF_UNIX"}
    assert call(SYSEMBED, "why", programs[tool], "exec", status=1).stdout == "exec is denied\n"


def test_diff_fails_when_a_denial_goes(programs):
    said = call(SYSEMBED, "diff", programs["compiler"], programs["plain"], status=1).stdout
    assert "! it now has the power write-files" in said and "! it now has the power exec" in said


def test_a_profile_answers_with_the_same_errors(programs):
    options = ("--format=oci", "--deny", "AF_INET,getsid,exec")
    result = call(SYSEMBED, "export", programs["plain"], *options)
    rules = json.loads(result.stdout)["syscalls"]
    errors = {(name, rule.get("errnoRet")) for rule in rules for name in rule["names"]}
    assert {("getsid", EPERM), ("socket", EAFNOSUPPORT), ("socket", None)} <= errors
    assert ("getsid", None) not in errors
    assert "cannot deny these, which the tool needs itself" in result.stderr


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("exit_group", "no program expects it to fail"),
        ("change-identity", "gives up privilege that way"),
        ("setuid", "gives up privilege that way"),
        ("exce", "the powers are"),
        ("AF_INET7", "no socket family"),
        ("exec,,trace", "a name is missing"),
    ],
)
def test_what_cannot_be_denied_is_refused(arch, programs, name, reason, tmp_path):
    source, output = programs["plain"].with_suffix(".c"), tmp_path / "output"
    assert reason in cc(arch, f"-fsysweir-deny={name}", source, "-o", output, status=1).stderr
    said = call(SYSEMBED, "embed", programs["plain"], "--deny", name, "-o", output, status=2).stderr
    assert reason in said and not output.exists()
