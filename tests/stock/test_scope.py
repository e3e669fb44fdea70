"""Which files a process is made of, and what their symbols mean."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.stock import CROSS, calls_of, extract, gcc, inject, write_json
from support.tools import SYSEMBED, call, inspect

X86 = "x86_64"
SYSTEM = Path("/lib/x86_64-linux-gnu")
MARKS = {"acct", "vhangup", "syncfs", "swapoff"}
MAIN = "int work(void); int main(void) { return work(); }"


def library(path, *flags, arch=X86, text="", **functions):
    """Each function makes one call."""
    path.parent.mkdir(parents=True, exist_ok=True)
    text += "".join(
        f"int {name}(void) {{ return {made}(0); }}\n" for name, made in functions.items()
    )
    return gcc(arch, text, path, "-shared", "-fPIC", f"-Wl,-soname,{path.name}", *flags)


def marks(program, *options):
    return calls_of(program, *options) & MARKS


def error_of(*args):
    return call(SYSEMBED, "extract", *args, status=2).stderr


@pytest.fixture
def root(tmp_path):
    """The loader is an absolute link, which must not lead out."""
    top = tmp_path / "root"
    for directory in ("lib64", "etc", "bin", SYSTEM.relative_to("/")):
        (top / directory).mkdir(parents=True)
    for name in ("libc.so.6", "ld-linux-x86-64.so.2"):
        shutil.copy(SYSTEM / name, f"{top}{SYSTEM}")
    (top / "lib64/ld-linux-x86-64.so.2").symlink_to(SYSTEM / "ld-linux-x86-64.so.2")
    return top


def test_origin_and_unused_exports(arch, tmp_path):
    used = library(tmp_path / "lib/libw.so", arch=arch, work="acct", unused="vhangup")
    (tmp_path / "bin").mkdir()
    program = gcc(arch, MAIN, tmp_path / "bin/p", used, "-Wl,-rpath,$ORIGIN/../lib")
    (tmp_path / "link").symlink_to(program)
    assert marks(program) == marks(tmp_path / "link") == {"acct"}


def test_search_order(tmp_path):
    first = library(tmp_path / "a/libw.so", work="acct")
    library(tmp_path / "b/libw.so", work="vhangup")
    for tags, expected in (("disable", "acct"), ("enable", "vhangup")):
        flags = f"-Wl,--{tags}-new-dtags,-rpath,{first.parent}"
        program = gcc(X86, MAIN, tmp_path / tags, first, flags)
        assert marks(program, "--library-path", tmp_path / "b") == {expected}
    library(tmp_path / "a/glibc-hwcaps/x86-64-v3/libw.so", work="syncfs")
    library(tmp_path / "a/tls/haswell/x86_64/libw.so", work="swapoff")
    assert marks(program) == {"acct", "syncfs", "swapoff"}


def test_search_that_depends_on_the_caller(tmp_path):
    first = library(tmp_path / "a/libw.so", work="acct")
    library(tmp_path / "b/libw.so", work="vhangup")
    program = gcc(X86, MAIN, tmp_path / "p", first, f"-Wl,-rpath,b:{first.parent}")
    assert "relative to the working directory" in extract(program)["gaps"][0]
    assert marks(program, "--library-path", tmp_path / "b") == {"vhangup"}
    policy = extract(program, env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path / "b")})
    assert set(policy["syscalls"]) & MARKS == {"acct", "vhangup"}


def test_interposition_and_versions(tmp_path):
    (tmp_path / "map").write_text("OLD { global: work; hook; local: *; }; NEW { work; } OLD;")
    text = """int hook(void); __asm__(".symver before, work@OLD; .symver after, work@@NEW");
    int after(void) { return hook(); }"""
    script = f"-Wl,--version-script={tmp_path / 'map'}"
    used = library(tmp_path / "libw.so", script, text=text, before="acct", hook="vhangup")
    flags = (used, f"-Wl,-rpath,{tmp_path}")
    assert marks(gcc(X86, MAIN, tmp_path / "new", *flags)) == {"vhangup"}
    old = '__asm__(".symver work, work@OLD");' + MAIN
    assert marks(gcc(X86, old, tmp_path / "old", *flags)) == {"acct"}
    own = MAIN + "int hook(void) { return syncfs(0); }"
    assert marks(gcc(X86, own, tmp_path / "own", *flags)) == {"syncfs"}


@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-static", "-static-pie"])
def test_ifunc(arch, flags, tmp_path):
    text = """static int a(void) { return acct(0); } static int b(void) { return vhangup(); }
    volatile int which; static void *choose(void) { return which ? a : b; }
    int work(void) __attribute__((ifunc("choose")));"""
    assert marks(gcc(arch, text + MAIN, tmp_path / "p", flags, "-s")) == {"acct", "vhangup"}


def test_packed_relocations_and_copied_data(tmp_path):
    text = "static int f(void) { return acct(0); } int (*table[])(void) = {f, f, f};"
    used = library(tmp_path / "libw.so", "-Wl,-z,pack-relative-relocs", text=text)
    assert "(RELR)" in call("readelf", "-d", used).stdout
    text = "extern int (*table[3])(void); int main(int count) { return table[count](); }"
    assert marks(gcc(X86, text, tmp_path / "p", used, f"-Wl,-rpath,{tmp_path}")) == {"acct"}


def test_copied_data_that_is_also_pointed_to(tmp_path):
    text = "static int f(void) { return acct(0); } int (*table[])(void) = {f};"
    used = library(tmp_path / "libw.so", text=text)
    text = """extern int (*table[1])(void); void *volatile pointer = table;
    int main(void) { return table[0]() + !pointer; }"""
    assert marks(gcc(X86, text, tmp_path / "p", used, "-s", f"-Wl,-rpath,{tmp_path}")) == {"acct"}


def test_a_hidden_version_hides_no_later_definition(tmp_path):
    (tmp_path / "map").write_text("ONE { local: old; }; TWO {} ONE;")
    script = f"-Wl,--version-script={tmp_path / 'map'}"
    text = '__asm__(".symver old, work@TWO");'
    first = library(tmp_path / "liba.so", script, text=text, old="acct")
    second = library(tmp_path / "libb.so", work="vhangup")
    flags = ("-Wl,--no-as-needed", first, second, f"-Wl,-rpath,{tmp_path}")
    assert "vhangup" in marks(gcc(X86, MAIN, tmp_path / "p", *flags))


def test_a_resolver_whose_function_is_never_called(tmp_path):
    text = """static int fast(void) { return 0; }
    static void *choose(void) { acct(0); return fast; }
    int chosen(void) __attribute__((ifunc("choose"))); int work(void) { return 0; }"""
    search = f"-Wl,-rpath,{tmp_path}"
    unused = "int unused(void) { return chosen() + 1; }"
    own = library(tmp_path / "libown.so", text=text + unused)
    assert marks(gcc(X86, MAIN, tmp_path / "p", own, search)) == {"acct"}
    other = library(tmp_path / "libother.so", text=text)
    assert marks(gcc(X86, MAIN, tmp_path / "p", other, search)) == set()
    assert marks(gcc(X86, MAIN + unused, tmp_path / "p", other, search)) == {"acct"}


def test_an_export_without_a_type_that_looks_like_a_stub(tmp_path):
    text = '__asm__(".text; .globl work; work: jmp *other@GOTPCREL(%rip)");'
    used = library(tmp_path / "libw.so", text=text, other="acct")
    assert marks(gcc(X86, MAIN, tmp_path / "p", used, f"-Wl,-rpath,{tmp_path}")) == {"acct"}


def test_a_plug_in_may_prefer_what_it_needs(tmp_path):
    needed = library(tmp_path / "libneeded.so", hook="acct")
    search = f"-Wl,-rpath,{tmp_path}"
    library(tmp_path / "libplug.so", needed, search, text="int work(void) { return hook(); }")
    text = """#include <dlfcn.h>
    int hook(void) { return 0; }
    int main(void) { return !dlsym(dlopen("libplug.so", RTLD_NOW | RTLD_DEEPBIND), "work"); }"""
    assert marks(gcc(X86, text, tmp_path / "p", "-rdynamic", search)) == {"acct"}


def test_dlopen_by_a_tail_call_searches_as_for_the_callers_caller(arch, tmp_path):
    library(tmp_path / "plug-ins/libplug.so", arch=arch, work="acct")
    text = '#include <dlfcn.h>\nvoid *load(void) { return dlopen("libplug.so", RTLD_NOW); }'
    loader = library(tmp_path / "libload.so", arch=arch, text=text)
    text = '#include <dlfcn.h>\nvoid *load(void); int main(void) { return !dlsym(load(), "work"); }'
    search = f"-Wl,--enable-new-dtags,-rpath,{tmp_path}:{tmp_path}/plug-ins"
    assert marks(gcc(arch, text, tmp_path / "p", loader, search)) == {"acct"}


def test_root_cache_and_preload(root):
    used = library(root / "opt/libw.so", work="acct")
    program = gcc(X86, MAIN, root / "bin/p", used)
    assert "needs libw.so, which was not found" in error_of(program, "--root", root)
    (root / "etc/ld.so.conf").write_text("/opt\n")
    call("unshare", "-r", "/sbin/ldconfig", "-r", root)
    assert marks("/bin/p", "--root", root) == marks(program, "--root", root) == {"acct"}

    library(root / "opt/libfirst.so", work="vhangup")
    (root / "etc/ld.so.preload").write_text("# Before all others.\n/opt/libfirst.so\n")
    assert marks(program, "--root", root) == {"vhangup"}
    Path(f"{root}{SYSTEM}/ld-linux-x86-64.so.2").unlink()
    assert "its loader" in error_of(program, "--root", root)


def test_name_services_and_converters(root):
    functions = {"_nss_odd_getpwnam_r": "acct", "_nss_odd_getgrnam_r": "vhangup"}
    library(root / "lib/libnss_odd.so.2", **functions)
    library(root / "usr/lib/x86_64-linux-gnu/gconv/ODD.so", gconv="syncfs")
    text = 'int main(void) { return !getpwnam("a") + iconv_open("A", "B"); }'
    program = gcc(X86, text, root / "bin/p")
    static = gcc(X86, text, root / "bin/static", "-static", "-s")
    (root / "etc/nsswitch.conf").write_text("passwd: files\nhosts: odd\n")
    assert marks(program, "--root", root) == {"syncfs"}
    (root / "etc/nsswitch.conf").write_text("passwd: files [NOTFOUND=continue] odd\ngroup: odd\n")
    assert marks(program, "--root", root) == marks(static, "--root", root) == {"syncfs", "acct"}


OPENER = """#include <dlfcn.h>
__attribute__((noipa)) void *load(const char *name) { return dlopen(name, RTLD_NOW); }
int main(int count, char **words) { return ((int (*)(void))dlsym(load(%s), %s))(); }"""


def test_constant_names(arch, tmp_path):
    library(tmp_path / "libw.so", arch=arch, work="acct", unused="vhangup")
    text = OPENER % ('count ? "libw.so" : "libabsent.so"', '"work"')
    program = gcc(arch, text, tmp_path / "p", "-Wl,-rpath,$ORIGIN")
    assert marks(program) == {"acct"}
    assert "libabsent.so, which is left out" in extract(program)["warnings"][0]


def test_names_at_run_time(tmp_path):
    plugin = library(tmp_path / "libw.so", work="acct", other="vhangup")
    program = gcc(X86, OPENER % ("words[1]", "words[2]"), tmp_path / "p")
    policy = extract(program)
    assert not policy["complete"]
    assert [("load+" in gap, "dlopen" in gap, "dlsym" in gap) for gap in policy["gaps"]] == [
        (True, True, False),
        (False, False, True),
    ]
    assert "--dl-file" in call(SYSEMBED, "export", program, "--format=oci", status=2).stderr

    def given(*entries):
        return "--dl-file", write_json(tmp_path / "dl.json", entries)

    assert marks(program, *given({"path": str(plugin), "symbols": ["work"]})) == {"acct"}
    assert marks(program, *given({"path": str(plugin)})) == {"acct", "vhangup"}
    assert marks(program, *given()) == set()
    assert "does not export 'x'" in error_of(
        program, *given({"path": str(plugin), "symbols": ["x"]})
    )
    assert "was not found" in error_of(program, *given({"path": "libabsent.so"}))
    assert "unknown key 'symbol'" in error_of(program, *given({"path": "a", "symbol": []}))


@pytest.mark.parametrize("shape", ["-static", "-static-pie"])
def test_dlopen_in_a_stripped_static_program(arch, shape, tmp_path):
    plugin = library(tmp_path / "libw.so", arch=arch, work="acct")
    named = gcc(arch, OPENER % (f'"{plugin}"', '"work"'), tmp_path / "named", shape, "-s")
    assert marks(named, "--library-path", CROSS) == {"acct"}
    unnamed = gcc(arch, OPENER % ("words[1]", '"work"'), tmp_path / "unnamed", shape, "-s")
    assert "calls dlopen" in extract(unnamed)["gaps"][0]


def test_preloaded_library(tmp_path):
    first = library(tmp_path / "libfirst.so", getsid="acct", unused="vhangup")
    program = gcc(X86, "int main(void) { return getsid(0); }", tmp_path / "p")
    policy = extract(program, env={**os.environ, "LD_PRELOAD": str(first)})
    assert not policy["complete"] and "libfirst.so" in policy["gaps"][0]
    named = write_json(tmp_path / "dl.json", [{"path": str(first), "symbols": ["unused"]}])
    assert {"acct", "getsid"} <= calls_of(program, "--dl-file", named)


def test_calls_that_every_program_has(arch, tmp_path):
    calls = calls_of(gcc(arch, "int main(void) {}", tmp_path / "p"))
    assert {"restart_syscall", "rt_sigreturn", "clock_gettime", "clock_getres"} <= calls
    assert {"gettimeofday", "openat", "mmap", "mprotect", "set_tid_address"} <= calls
    assert "execve" not in calls


def test_stale_policy(tmp_path):
    used = library(tmp_path / "libw.so", work="acct")
    program = gcc(X86, MAIN, tmp_path / "p", used, "-Wl,-rpath,$ORIGIN")
    call(SYSEMBED, "extract", program, "-o", tmp_path / "p.json")
    call(SYSEMBED, "embed", program, "-o", tmp_path / "embedded")
    carriers = (tmp_path / "p.json", tmp_path / "embedded", inject(program))
    assert [inspect(each)["stale"] for each in carriers] == [False] * 3

    library(used, work="vhangup")
    assert [inspect(each)["stale"] for each in carriers] == [True] * 3
    for each in carriers:
        assert "stale" in (text := call(SYSEMBED, "inspect", each).stdout) and "libw.so" in text
    again = call(SYSEMBED, "inject", program, "--policy", carriers[0], "-o", tmp_path / "out")
    assert "stale" in again.stderr


def patched(offset, data):
    return lambda whole: whole[:offset] + data + whole[offset + len(data) :]


@pytest.mark.parametrize("command", ["extract", "inject", "embed"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: b"#!/bin/sh\n", "a script"),
        (lambda whole: b"", "not an ELF file"),
        (lambda whole: whole[:5000], "truncated"),
        (patched(4, b"\x01"), "not a 64-bit"),
        (patched(18, b"\xf3"), "not an x86-64 or AArch64"),
        (lambda whole: patched(0x3F0, b"UPX!")(patched(60, bytes(4))(whole)), "packed"),
        (lambda whole: whole.replace(b"libc.so.6", b"libq.so.6"), "needs libq.so.6"),
        (lambda whole: (SYSTEM / "libm.so.6").read_bytes(), "a shared library"),
    ],
)
def test_bad_input(command, damage, cause, tmp_path):
    (tmp_path / "bad").write_bytes(damage(Path("/usr/bin/true").read_bytes()))
    result = call(SYSEMBED, command, tmp_path / "bad", "-o", tmp_path / "out", status=2)
    assert cause in result.stderr and not (tmp_path / "out").exists()


def test_never_runs_or_replaces_the_program(tmp_path):
    text = f'__attribute__((constructor)) void f(void) {{ creat("{tmp_path}/ran", 0); }}'
    program = gcc(X86, text + "int main(void) {}", tmp_path / "p")
    assert json.loads(call(SYSEMBED, "extract", program).stdout)["program"] == str(program)
    assert "the program itself" in error_of(program, "-o", program)
    assert not (tmp_path / "ran").exists() and program.read_bytes().startswith(b"\x7fELF")


def test_a_plug_in_whose_own_library_is_missing(tmp_path):
    needed = library(tmp_path / "gone/libneeded.so", other="vhangup")
    library(tmp_path / "libw.so", "-Wl,--no-as-needed", needed, work="acct")
    program = gcc(X86, OPENER % ('"libw.so"', '"work"'), tmp_path / "p", "-Wl,-rpath,$ORIGIN")
    (warning,) = extract(program)["warnings"]
    assert "libw.so, which is left out: libw.so needs libneeded.so" in warning


def test_an_audit_library(tmp_path):
    program = gcc(X86, "int main(void) {}", tmp_path / "p", "-Wl,--audit=libwatch.so")
    said = call(SYSEMBED, "inject", program, "-o", tmp_path / "out", status=2).stderr
    assert "libwatch.so as an audit or filter library" in said and "with a --dl-file" in said


def test_a_broken_link_does_not_lead_out_of_the_root(root):
    (root / "bin/gone").symlink_to("/usr/bin/false")
    said = call(SYSEMBED, "inspect", "--root", root, root / "bin/gone", status=2).stderr
    assert "No such file" in said
    (root / "bin/true").symlink_to("/bin/true")
    assert "Too many levels of symbolic links" in error_of("/bin/true", "--root", root)


def test_a_list_of_libraries_says_what_it_waives(tmp_path):
    text = "int main(int count, char **words) { return !dlopen(words[1], 1); }"
    program = gcc(X86, text, tmp_path / "p")
    (gap,) = extract(program)["gaps"]
    listed = write_json(tmp_path / "list.json", [{"path": str(library(tmp_path / "libw.so"))}])
    policy = extract(program, "--dl-file", listed)
    assert policy["complete"] and policy["waived"] == [gap]
    assert inspect(inject(program, "--dl-file", listed))["waived"] == [gap]


@pytest.mark.parametrize("order", [1, -1])
def test_a_listed_library_needs_another_by_its_soname(order, tmp_path):
    first = library(tmp_path / "server/libfirst.so", work="acct")
    second = library(tmp_path / "libsecond.so", first, more="work")
    program = gcc(X86, "int main(int n, char **words) { dlopen(words[1], 1); }", tmp_path / "p")
    listed = write_json(
        tmp_path / "list.json", [{"path": str(p)} for p in (first, second)][::order]
    )
    assert marks(program, "--dl-file", listed) == {"acct"}


def test_a_name_service_is_added_later(root, tmp_path):
    program = gcc(X86, 'int main(void) { return !getpwnam("a"); }', root / "bin/p")
    injected = inject(program, "--root", root, output=tmp_path / "injected")
    check = (SYSEMBED, "inspect", "--check", injected, "--root", root)
    call(*check)
    (root / "etc/nsswitch.conf").write_text("passwd: files later\n")
    call(*check, status=1)
    inject(program, "--root", root, output=injected)
    call(*check)
    library(Path(f"{root}{SYSTEM}/libnss_later.so.2"), _nss_later_getpwnam_r="acct")
    call(*check, status=1)
