"""What the policy of a small program is, as inspect and why tell it."""

import itertools
import re

import pytest

from support.tools import LLVM, SYSEMBED, TOP, call, cc, compile_text, inspect

A, B, C = "getpid", "getuid", "getgid"
HEADERS = "#include <stdio.h>\n#include <sys/syscall.h>\n#include <unistd.h>\n"
SEQUENCES = {
    "direct": "int main(void) { getpid(); getuid(); getgid(); }",
    "one wrapper": """
        int main(void) { syscall(SYS_getpid); syscall(SYS_getuid); syscall(SYS_getgid); }""",
    "beside stdio": 'int main(void) { puts("a"); getpid(); getuid(); getgid(); printf("%d", 1); }',
    "shared helper": """
        __attribute__((noinline)) void helper(void) { __asm__ volatile(""); }
        int main(void) { getpid(); helper(); getuid(); helper(); getgid(); helper(); }""",
    "pointers": """
        static int b(void) { return getuid(); }
        int (*volatile hook)(void) = b;
        int main(void) { puts("a"); getpid(); hook(); getgid(); }""",
}


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize("name", SEQUENCES)
def test_a_then_b_then_c(arch, tmp_path, name, optimisation):
    policy = inspect(compile_text(arch, HEADERS + SEQUENCES[name], tmp_path / "abc", optimisation))
    transitions = policy["transitions"]
    assert (transitions[A], transitions[B]) == ([B], [C])
    assert not {A, B, C} & set(transitions[C])
    assert [name for name, after in transitions.items() if {B, C} & set(after)] == [A, B]


@pytest.fixture(scope="module")
def abc(arch, tmp_path_factory):
    return compile_text(arch, HEADERS + SEQUENCES["direct"], tmp_path_factory.mktemp("abc") / "abc")


def test_json(arch, abc):
    policy = inspect(abc)
    assert (policy["version"], policy["arch"], policy["layers"]) == (1, arch, ["origin", "flow"])
    assert (
        policy["syscalls"] == sorted(policy["transitions"]) and "execve" not in policy["syscalls"]
    )
    assert (policy["complete"], policy["warnings"]) == (True, [])
    listing = call(LLVM / "llvm-objdump", "-d", abc).stdout
    assert (
        len(policy["syscalls"]) <= policy["sites"] <= len(re.findall(r"\t(syscall|svc)\b", listing))
    )
    assert 1 <= policy["mean_next"] < len(policy["syscalls"]) / 2


def test_text_and_dot(abc):
    text = call(SYSEMBED, "inspect", abc).stdout
    assert re.search(r"layers origin and flow\n +powers +none\n +syscalls .* getpid", text)
    graph = call(SYSEMBED, "inspect", "--dot", abc).stdout
    assert f"edge {A} {B} " in call("dot", "-Tplain", input=graph).stdout


def test_file_without_a_policy():
    assert inspect("/bin/sh")["layers"] == []
    assert "no policy" in call(SYSEMBED, "why", "/bin/sh", "read", "write", status=2).stderr


def test_exec_gets_a_warning(arch, tmp_path):
    text = HEADERS + "int main(int n, char **v) { execv(v[1], v); }"
    (warning,) = inspect(compile_text(arch, text, tmp_path / "exec"))["warnings"]
    assert "exec" in warning


def test_why(abc):
    path = call(SYSEMBED, "why", abc, "GETUID").stdout
    assert re.search(
        r"starts in _start\n.*calls main through a pointer.*calls getuid \(abc.c:4\)",
        path,
        re.DOTALL,
    )
    assert re.fullmatch(
        r"getuid may follow getpid:\n  getpid makes getpid .*\n  returns to main .*\n"
        r"  calls getuid .*\n  getuid makes getuid .*\n",
        call(SYSEMBED, "why", abc, A, B).stdout,
    )
    assert "may not follow" in call(SYSEMBED, "why", abc, A, C, status=1).stdout
    assert "not allowed" in call(SYSEMBED, "why", abc, "mount", status=1).stdout
    assert "nearest is 'getpid'" in call(SYSEMBED, "why", abc, "getpidd", status=2).stderr


def test_why_finds_a_path_for_every_transition(arch, tmp_path):
    """The search shares no code with the sets that make the policy, so each checks the other."""
    program = tmp_path / "longjmp"
    cc(arch, "-O2", TOP / "tests/cases/longjmp.c", "-o", program)
    pairs = [
        (first, after) for first, row in inspect(program)["transitions"].items() for after in row
    ]
    assert pairs
    for first, after in itertools.islice(pairs, 0, None, 2):
        answer = call(SYSEMBED, "why", program, first, after)
        steps = answer.stdout.splitlines()
        assert (
            f" makes {first} " in steps[1] and f" makes {after} " in steps[-1] and not answer.stderr
        )


def test_stripped_file_answers_but_cannot_give_reasons(abc, tmp_path):
    call(LLVM / "llvm-strip", abc, "-o", tmp_path / "stripped")
    call(SYSEMBED, "why", tmp_path / "stripped", "mount", status=1)
    assert "stripped" in call(SYSEMBED, "why", tmp_path / "stripped", A, status=2).stderr


def test_names_from_the_file_stay_text(arch, tmp_path):
    text = HEADERS + (
        'long odd(void) __asm__("a\\033[2Jb$c");\n'
        "__attribute__((noinline)) long odd(void) { return getuid() + 1; }\n"
        "int main(void) { return odd() + 1; }"
    )
    answer = call(SYSEMBED, "why", compile_text(arch, text, tmp_path / "odd"), "getuid").stdout
    assert "calls a\\x1B[2Jb$c" in answer and "\x1b" not in answer


@pytest.mark.parametrize(
    "words", [["inspect"], ["extract"], ["why", "mount"], ["inspect", "--dot"]]
)
def test_a_files_own_name_stays_text(abc, words, tmp_path):
    odd = tmp_path / "a\nb\033[2J"
    for contents in (abc.read_bytes(), b"no program"):
        odd.write_bytes(contents)
        result = call(SYSEMBED, words[0], odd, *words[1:], status=None)
        assert not re.search("\033|a\nb", result.stdout + result.stderr)


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_output_that_cannot_be_written(abc, redirection):
    result = call("sh", "-c", f'"$@" {redirection}', "sh", SYSEMBED, "inspect", abc, status=2)
    assert "cannot write the standard output" in result.stderr


def test_bad_input(abc, tmp_path):
    whole = abc.read_bytes()
    files = {
        "a script": b"#!/bin/sh\n",
        "not an ELF": b"",
        "truncated": whole[:5000],
        "64-bit": whole[:4] + b"\1" + whole[5:],
        "x86-64 or AArch64": whole[:18] + b"\xf3\0" + whole[20:],
    }
    for cause, contents in files.items():
        (tmp_path / "bad").write_bytes(contents)
        assert cause in call(SYSEMBED, "inspect", tmp_path / "bad", status=2).stderr
    assert "No such file" in call(SYSEMBED, "inspect", tmp_path / "missing", status=2).stderr
    assert "regular file" in call(SYSEMBED, "inspect", tmp_path, status=2).stderr
    assert "no violation" in call(SYSEMBED, "explain", abc, input="noise\n", status=1).stderr


@pytest.mark.parametrize(
    "args", [[], ["frobnicate"], ["inspect"], ["inspect", "--xml", "a"], ["why", "a"]]
)
def test_bad_usage(args):
    assert re.search("usage|--help", call(SYSEMBED, *args, status=2).stderr)


def test_table_of_names_is_the_kernels():
    generated = call(TOP / "scripts/syscall-tables.sh").stdout
    assert generated == (TOP / "analysis/lib/target/SyscallTables.inc").read_text()
