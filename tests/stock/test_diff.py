"""sysembed diff, as a gate."""

from support.stock import calls_of, extract, gcc, inject, write_json
from support.tools import SYSEMBED, call, compile_text, inspect

X86 = "x86_64"
OLD = "int main(void) { return getsid(0); }"
NEW = "__attribute__((noipa)) int grow(void) { return !acct(0); } int main(void) { return grow(); }"


def diff(old, new, status):
    return call(SYSEMBED, "diff", old, new, status=status).stdout


def test_explains_each_addition(tmp_path):
    old, new = gcc(X86, OLD, tmp_path / "old"), gcc(X86, NEW, tmp_path / "new")
    saved = [write_json(p.with_suffix(".json"), extract(p)) for p in (old, new)]
    answer = diff(old, new, 1)
    assert answer.startswith("+ acct\n") and answer.endswith("- getsid\n")
    assert "calls grow in new\n    calls acct in libc.so.6\n" in answer
    assert diff(*saved, 1) == diff(saved[0], new, 1) == answer
    assert "calls grow" in diff(saved[0], inject(new), 1)
    assert diff(old, saved[0], 0) == "the same system calls\n"


def test_fewer_calls_pass_and_names_are_compared(tmp_path):
    old = write_json(tmp_path / "old", {"arch": "x86_64", "syscalls": [0, 1]})
    new = write_json(tmp_path / "new", {"arch": "aarch64", "syscalls": [63]})
    assert diff(old, new, 0) == "- write\nnothing is added\n"
    assert diff(new, old, 1).startswith("+ write\n")


def test_fails_when_no_longer_complete(tmp_path):
    old = gcc(X86, OLD, tmp_path / "old")
    new = gcc(X86, "int main(int n) { return !syscall(n) + getsid(0); }", tmp_path / "new")
    assert diff(old, new, 1).startswith("! the policy is no longer complete\n    main+")
    diff(new, new, 0)


def test_fails_when_it_execs_more(tmp_path):
    known, other, unknown = (
        gcc(X86, f"int main(int n, char **v) {{ execv({name}, v); }}", tmp_path / str(number))
        for number, name in enumerate(('"/bin/true"', '"/bin/ls"', "v[1]"))
    )
    assert diff(known, other, 1) == "! it now execs /bin/ls\n"
    assert "not known by name" in diff(known, unknown, 1)


def test_fails_when_a_layer_is_lost(tmp_path):
    old = gcc(X86, OLD, tmp_path / "old")
    logged = inject(old, "--action=log", output=tmp_path / "logged")
    lost = "! the set layer is no longer enforced\n"
    assert diff(inject(old), logged, 1) == lost
    alternatives = sorted(set(inspect(inject(old))["syscalls"]) - calls_of(old))
    assert diff(inject(old), old, 1) == "".join(f"- {name}\n" for name in alternatives) + lost


def test_linked_programs(tmp_path):
    header = "#define _GNU_SOURCE\n#include <unistd.h>\n"
    old = compile_text(X86, header + OLD, tmp_path / "old")
    new = compile_text(X86, header + NEW.replace("noipa", "noinline"), tmp_path / "new")
    assert "calls grow" in diff(old, new, 1)


def test_names_stay_text(tmp_path):
    old, new = gcc(X86, OLD, tmp_path / "old"), gcc(X86, NEW, tmp_path / "new")
    odd = tmp_path / "\x1b[2J\n"
    odd.write_bytes(new.read_bytes().replace(b"grow\0", b'\x1b\n"\xff\0'))
    saved = write_json(tmp_path / "odd.json", extract(odd))
    for text in (
        diff(old, odd, 1),
        diff(old, saved, 1),
        call(SYSEMBED, "why", odd, "acct").stdout,
        call(SYSEMBED, "inspect", saved).stdout,
    ):
        assert "\x1b" not in text and r"\x1B[2J\n" in text
