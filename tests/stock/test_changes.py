"""An injected program, when its libraries or its surroundings change."""

import errno
import os
import signal

import pytest

from support.stock import PROGRAMS, calls_of, extract, gcc, inject, run_all, write_json
from support.tools import SYSEMBED, call, inspect

X86 = "x86_64"
MAIN = 'int main(void) { work(); puts("done"); }'


def library(path, body):
    path.parent.mkdir(exist_ok=True)
    text = f"#include <sys/syscall.h>\nvoid work(void) {{ {body}; }}"
    return gcc(X86, text, path, "-shared", "-fPIC", f"-Wl,-soname,{path.name}")


def is_stale(file, *options):
    return call(SYSEMBED, "inspect", "--check", file, *options, status=None).returncode == 1


@pytest.mark.parametrize(
    ("old", "new"), [("newfstatat", "statx"), ("newfstatat", "fstat"), ("poll", "ppoll")]
)
def test_a_library_comes_to_use_another_call_for_the_same_job(old, new, tmp_path):
    program = gcc(
        X86,
        MAIN,
        tmp_path / "p",
        library(tmp_path / "libw.so", f"syscall(SYS_{old}, -1, 0, 0)"),
        f"-Wl,-rpath,{tmp_path}",
    )
    injected = inject(program)
    assert f'"{new}"' in call(SYSEMBED, "export", program, "--format=oci").stdout
    library(tmp_path / "libw.so", f"syscall(SYS_{new}, -1, 1, 1, 0, 0)")
    assert call(injected).stdout == "done\n"
    library(tmp_path / "libw.so", "syscall(SYS_getsid, 0)")
    call(injected, status=-signal.SIGSYS)


def test_a_static_program_gets_no_call_that_it_does_not_make(tmp_path):
    text = 'void _start(void) { for (;;) __asm__("mov $7, %eax; syscall"); }'
    program = gcc(X86, text, tmp_path / "p", "-static", "-nostdlib")
    assert set(inspect(inject(program))["syscalls"]) == calls_of(program) >= {"poll"}


def test_an_optional_library_is_installed_later(tmp_path):
    text = 'int main(void) { long l = (long)dlopen("libw.so", 1); if (l) puts("found"); }'
    program = gcc(X86, text, tmp_path / "p", f"-Wl,-rpath,{tmp_path}")
    policy, injected = write_json(tmp_path / "p.json", extract(program)), tmp_path / "injected"
    call(SYSEMBED, "inject", program, "-o", injected)
    assert not is_stale(policy) and not is_stale(injected)

    early = "__attribute__((constructor)) static void early(void) { getsid(0); }"
    gcc(X86, early, tmp_path / "libw.so", "-shared", "-fPIC")
    assert call(injected).stdout == "found\n"
    assert is_stale(policy) and is_stale(injected) and inspect(injected)["stale"]


def test_check_fails_without_a_complete_policy(tmp_path):
    program = gcc(X86, "int main(int n) { return syscall(n); }", tmp_path / "p")
    for file in (program, inject(program, "--allow-incomplete")):
        call(SYSEMBED, "inspect", file)
        call(SYSEMBED, "inspect", "--check", file, status=1)


def test_a_folder_whose_name_is_not_text(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    needed = library(folder / "libw.so", "getsid(0)")
    program = gcc(X86, MAIN, tmp_path / "p", needed, f"-Wl,-rpath,{folder}")
    files = [write_json(tmp_path / "p.json", extract(program)), inject(program)]
    assert not any(map(is_stale, files))
    library(needed, "getpgid(0)")
    assert all(call(SYSEMBED, "inspect", "--check", f, status=1, text=False) for f in files)


@pytest.mark.parametrize("command", ["inject", "embed"])
def test_a_second_name_is_not_left_unfiltered(command, tmp_path):
    program = gcc(X86, "int main(void) {}", tmp_path / "p")
    (tmp_path / "other").hardlink_to(program)
    assert "hard links" in call(SYSEMBED, command, program, "-o", program, status=2).stderr
    assert program.samefile(tmp_path / "other")


@pytest.mark.guest("aarch64")
def test_execs_itself_without_end_and_starts_without_the_seccomp_call(arch, tmp_path):
    text = """#include <errno.h>
    int main(int count, char **words) {
      char left[16];
      sprintf(left, "%d", atoi(words[1]) - 1);
      if (atoi(left)) execl("/proc/self/exe", words[0], left, (char *)0);
      return getsid(0) < 0 ? errno : 0;
    }"""
    program = gcc(arch, text, tmp_path / "p", "-static")
    assert inspect(inject(gcc(arch, text, tmp_path / "dynamic")))["complete"]
    # So long that the kernel's limit on stacked filters is soon reached.
    long_set = [*set(extract(program)["syscalls"]) - {"getsid"}, *range(500, 1024)]
    policy = write_json(tmp_path / "p.json", long_set)
    injected = inject(program, "--policy", policy, "--linear", "--action=errno")
    launcher = gcc(arch, PROGRAMS / "refusing.c", tmp_path / "launcher", "-static")
    set_mode_filter = 1
    commands = {
        "execs": [injected, 100],
        "under a unit's filter": [launcher, set_mode_filter, errno.EPERM, injected, 1],
    }
    statuses = {name: o.status for name, o in run_all(arch, commands, tmp_path).items()}
    assert statuses == dict.fromkeys(commands, errno.ENOSYS)


def test_a_tracer_may_skip_a_call(tmp_path):
    program = inject(gcc(X86, 'int main(void) { printf("%d", getppid()); }', tmp_path / "p"))
    strace = ("strace", "-o", os.devnull, "-e", "inject=getppid:retval=7")
    assert call(*strace, program).stdout == "7"
