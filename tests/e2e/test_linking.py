"""A link gives what was asked for and a program that runs, or it says why not."""

import resource

import pytest

from support.batch import ONE_CPU, run_batch
from support.tools import CC, LLVM, SYSEMBED, TOP, call, cc, inspect

CASES = TOP / "tests/cases"
MAIN = "int main(void) { return 0; }"


def link(arch, text, directory, *flags, **options):
    (directory / "p.c").write_text(text)
    result = cc(arch, "-O2", "p.c", "-o", "p", *flags, cwd=directory, **options)
    assert (directory / "p").exists() == (not result.returncode)
    return result.stderr


@pytest.mark.parametrize(
    ("case", "level", "kept"),
    [
        ("switched_stacks", "flow", "origin"),
        pytest.param("generated_code", "cfi", "flow", marks=pytest.mark.only("aarch64")),
    ],
)
def test_a_level_that_is_named_is_delivered(arch, case, level, kept, tmp_path):
    text, flags = f'#include "{CASES / case}.c"', [f"-fsysweir={level}"]
    refusal = link(arch, text, tmp_path, *flags, status=1)
    assert f"-fsysweir={kept}" in refusal and "-fsysweir-fallback" in refusal

    assert "warning" in link(arch, text, tmp_path, *flags, "-fsysweir-fallback")
    call(LLVM / "llvm-strip", tmp_path / "p")
    (dropped,) = inspect(tmp_path / "p")["dropped"]
    assert dropped["layer"] == level and dropped["reason"] in refusal
    assert f"dropped   {level}" in call(SYSEMBED, "inspect", tmp_path / "p").stdout

    assert link(arch, text, tmp_path, f"-fsysweir={kept}") == ""
    assert inspect(tmp_path / "p")["dropped"] == []


WIDE_ATOMIC = """struct pair { long a, b; }; _Atomic struct pair shared;
    int main(void) { shared = (struct pair){1, 2}; struct pair p = shared; return p.b != 2; }"""
TABLE = """#include <unistd.h>
    unsigned (*table[])(void) = {getuid, getgid, geteuid};
    int main(int count) { return table[count](); }"""
WORKING = {
    "packed relocations": (TABLE, "-Wl,-z,pack-relative-relocs"),
    "bounds": (TABLE, "-fsanitize=bounds -fsanitize-trap=all"),
    "undefined": (TABLE, "-fsanitize=undefined -fsanitize-trap=undefined"),
    "wide atomic": (WIDE_ATOMIC, ""),
    "wide atomic, as for gcc": (WIDE_ATOMIC, "-latomic"),
}


@pytest.mark.guest
def test_options_that_work(arch, tmp_path):
    for name, (text, flags) in WORKING.items():
        link(arch, text, tmp_path, "-w", *flags.split())
        (tmp_path / "p").rename(tmp_path / name)
    commands = {name: f"'./{name}'" for name in WORKING} | {"out of bounds": "./bounds a b"}
    outcomes = run_batch(arch, commands, tmp_path, *ONE_CPU)
    assert not any(outcome.violations for outcome in outcomes.values())
    assert [name for name, outcome in outcomes.items() if outcome.status] == ["out of bounds"]


@pytest.mark.parametrize("language", [["-x", "c-header"], []])
def test_precompiled_header(arch, language, tmp_path):
    (tmp_path / "h.h").write_text("enum { ANSWER };")
    cc(arch, "-O2", *language, "h.h", "-o", "h.pch", cwd=tmp_path)
    link(arch, "int main(void) { return ANSWER; }", tmp_path, "-include-pch", "h.pch")


IFUNC = """static void *choose(void) { return 0; }
    int chosen(void) __attribute__((ifunc("choose")));
    int main(void) { return chosen(); }"""
MANY_NUMBERS = (
    """#ifdef __x86_64__
    #define CALL(n) __asm__ volatile("mov $" #n ", %%eax; syscall" ::: "rax", "rcx", "r11");
    #else
    #define CALL(n) __asm__ volatile("mov x8, " #n "; svc 0" ::: "x0", "x8");
    #endif
    int main(void) {"""
    + "".join(f"CALL({number})" for number in range(2000, 4100))
    + "}"
)
NAMES = [f"a{i}" for i in range(12)]
NO_CONVENTION = f"""__attribute__((preserve_none, noinline))
    long product(long {", long ".join(NAMES)}) {{ return {" * ".join(NAMES)}; }}
    int main(int n) {{ return product({", ".join(f"n + {i}" for i in range(12))}); }}"""


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (MAIN, "--coverage", "--coverage is not supported: the sysroot has no profiling"),
        (MAIN, "-pg", "-pg is not supported"),
        (MAIN, "-fopenmp", "-fopenmp is not supported"),
        (MAIN, "-fsanitize=undefined", "-fsanitize-trap=all"),
        (TABLE, "-Wl,--pack-dyn-relocs=android", "use -z pack-relative-relocs"),
        (IFUNC, "", "chosen is an ifunc"),
        (MANY_NUMBERS, "-fsysweir=origin", "leave out the numbers that Linux does not have"),
        pytest.param(
            NO_CONVENTION, "-fsysweir=cfi", "preserve_none", marks=pytest.mark.only("aarch64")
        ),
    ],
    ids=lambda value: value[:24],
)
def test_refused_with_its_cause_and_a_remedy(arch, text, flags, cause, tmp_path):
    assert cause in link(arch, text, tmp_path, "-w", *flags.split(), status=1)


def test_a_long_breakpoint_is_no_other_abi(tmp_path):
    text = '#include <unistd.h>\nint main(void) { __asm__(".byte 0xcd, 3"); getsid(0); }'
    assert link("x86_64", text, tmp_path) == ""
    assert "getsid" in inspect(tmp_path / "p")["syscalls"]


def test_a_filter_that_an_object_brings_is_kept(tmp_path):
    link("x86_64", MAIN, tmp_path)
    call(SYSEMBED, "embed", "p", "-o", "filtered", cwd=tmp_path)
    call(LLVM / "llvm-objcopy", "--dump-section=.filter=filter", "filtered", cwd=tmp_path)
    brings = '__asm__(".pushsection .filter; .incbin \\"filter\\"; .popsection");'
    link("x86_64", MAIN + brings, tmp_path)
    assert inspect(tmp_path / "p")["filters"] == inspect(tmp_path / "filtered")["filters"] != []


def test_no_room_for_the_output(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    assert "too large" in link("x86_64", MAIN, tmp_path, status=1, preexec_fn=limit)
    assert [path.name for path in tmp_path.iterdir()] == ["p.c"]
    (tmp_path / "small").mkdir()
    script = 'mount -t tmpfs -o size=8k none small && exec "$0" p.c -o small/p'
    full = call("unshare", "-Urm", "sh", "-c", script, CC, cwd=tmp_path, status=1)
    assert "No space left" in full.stderr
    assert "No space left" in cc("x86_64", tmp_path / "p.c", "-o", "/dev/full", status=1).stderr
