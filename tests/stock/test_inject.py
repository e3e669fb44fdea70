"""Injected programs, on this machine's own kernel or in the AArch64 guest."""

import errno
import shutil
import signal

import pytest

from support.every_number import AGREES, MARK, RANDOM_SETS, compiler_arguments
from support.stock import PROGRAMS, calls_of, extract, gcc, inject, run_all, write_json
from support.tools import KILLED, LLVM, SYSEMBED, call, cc, inspect

X86 = "x86_64"
SHAPES = ("-pie", "-no-pie", "-static", "-static-pie", "-fno-plt", "-Wl,-z,now")
ONE_CALL = 'int main(void) { printf("%d", getsid(0) < 0); }'


def without(program, name, *options):
    policy = write_json(program.with_name("policy.json"), sorted(calls_of(program) - {name}))
    return inject(
        program, "--policy", policy, *options, output=program.with_name("_".join(("no", *options)))
    )


@pytest.mark.guest("aarch64")
def test_every_shape_does_the_same_work(arch, tmp_path):
    # The cross libc would not find the unwinder that it opens.
    unwinder = ["-Wl,--no-as-needed", "-lgcc_s"] * (arch != X86)
    programs = [
        gcc(
            arch,
            PROGRAMS / "busy.c",
            tmp_path / f"p{number}",
            shape,
            "-s",
            *unwinder * ("static" not in shape),
        )
        for number, shape in enumerate(SHAPES)
    ]
    programs.append(tmp_path / "musl")
    cc(arch, "-fsysweir=none", "-O2", "-s", PROGRAMS / "busy.c", "-o", programs[-1])
    if arch == X86:
        programs.append(tmp_path / "musl-shared")
        call("musl-gcc", "-O2", PROGRAMS / "busy.c", "-o", programs[-1])
    commands = {(p.name, False): [p] for p in programs}
    commands |= {(p.name, True): [inject(p)] for p in programs}
    outcomes = run_all(arch, commands, tmp_path)
    for program in programs:
        assert outcomes[program.name, True] == outcomes[program.name, False]
        assert outcomes[program.name, True].output.endswith("done\n")


@pytest.mark.guest("aarch64")
def test_actions(arch, tmp_path):
    program = gcc(arch, ONE_CALL, tmp_path / "p")
    commands = {a: [without(program, "getsid", "--action", a)] for a in ("kill", "errno", "log")}
    commands["linear"] = [without(program, "getsid", "--linear")]
    commands["default"] = [tmp_path / "default"]
    call(
        SYSEMBED,
        "inject",
        program,
        "--policy",
        tmp_path / "policy.json",
        "-o",
        *commands["default"],
    )
    results = {k: (o.status, o.output) for k, o in run_all(arch, commands, tmp_path).items()}
    assert results == {
        "kill": (KILLED, ""),
        "linear": (KILLED, ""),
        "errno": (0, "1"),
        "default": (0, "1"),
        "log": (0, "0"),
    }


@pytest.mark.guest("aarch64")
def test_thread_that_a_library_started(arch, tmp_path):
    text = """#include <pthread.h>
    pthread_t thread; volatile int go;
    static void *run(void *none) { while (!go) sched_yield(); getsid(0); return none; }
    __attribute__((constructor)) static void start(void) { pthread_create(&thread, 0, run, 0); }
    void finish(void) { go = 1; pthread_join(thread, 0); }"""
    library = gcc(arch, text, tmp_path / "libt.so", "-shared", "-fPIC")
    program = gcc(arch, "int main(void) { finish(); }", tmp_path / "p", library)
    outcomes = run_all(arch, {0: [inject(program)], KILLED: [without(program, "getsid")]}, tmp_path)
    assert {expected: o.status for expected, o in outcomes.items()} == {0: 0, KILLED: KILLED}


#: What a tracer makes the number of a call that it answers itself.
SKIPPED = -1


@pytest.mark.guest("aarch64")
def test_agrees_with_its_set_on_every_number(arch, tmp_path):
    launcher = gcc(arch, PROGRAMS / "refusing.c", tmp_path / "launcher", "-static")
    commands = {}
    for size, numbers in {**RANDOM_SETS, 1024: range(1024)}.items():
        # With an exec in the set, inject would add calls of its own.
        execs = {X86: {59, 322}, "aarch64": {221, 281}}[arch]
        numbers = sorted(set(numbers) - execs if size < 1024 else numbers)
        source, *flags = compiler_arguments([SKIPPED, *numbers])
        checker = gcc(arch, source, tmp_path / f"{size}", *flags)
        policy = write_json(tmp_path / "policy.json", numbers)
        for search in ((), ("--linear",)):
            output = tmp_path / f"{size}{len(search)}.out"
            inject(checker, "--policy", policy, "--action=errno", *search, output=output)
            commands[size, search] = [launcher, MARK, errno.EDOM, output]
    statuses = {key: o.status for key, o in run_all(arch, commands, tmp_path).items()}
    assert statuses == dict.fromkeys(commands, AGREES[arch])


@pytest.mark.parametrize("search", [(), ("--linear",)])
@pytest.mark.parametrize("entry", ['"int $0x80" : : "a"(1)', '"syscall" : : "a"(0x40000001)'])
def test_other_abis(entry, search, tmp_path):
    program = gcc(X86, f"int main(void) {{ __asm__ volatile({entry}); }}", tmp_path / "p")
    output = inject(program, "--allow-incomplete", *search)
    assert "write" in inspect(output)["syscalls"]
    call(output, status=-signal.SIGSYS)


@pytest.mark.guest("aarch64")
def test_does_not_start_if_the_kernel_refuses(arch, tmp_path):
    launcher = gcc(arch, PROGRAMS / "refusing.c", tmp_path / "launcher", "-static")
    program = inject(gcc(arch, ONE_CALL, tmp_path / "p", "-static"))
    # PR_SET_NO_NEW_PRIVS and PR_SET_SECCOMP.
    commands = {first: [launcher, first, errno.EPERM, program] for first in (38, 22)}
    outcomes = run_all(arch, commands, tmp_path)
    assert outcomes[38].status == outcomes[22].status == 126
    assert outcomes[38].output == "sysweir: the kernel refused this program's seccomp filter\n"


def test_injecting_again_replaces(tmp_path):
    program = gcc(X86, ONE_CALL, tmp_path / "p")
    again = inject(without(program, "getsid"))
    assert again.read_bytes() == inject(program).read_bytes()
    assert call(again).stdout == "0"
    report = inspect(again)
    exported = call(SYSEMBED, "export", program, "--format=minijail", "--no-new-privileges").stdout
    with_alternatives = {line.partition(":")[0] for line in exported.splitlines()} - {"execve"}
    assert report["injected"] and set(report["syscalls"]) == with_alternatives > calls_of(program)


def test_large_bss(tmp_path):
    text = "char big[1 << 30]; int main(int count) { return big[count]; }"
    output = inject(gcc(X86, text, tmp_path / "p"))
    assert output.stat().st_size < 1 << 20
    call(output)


# llvm-strip refuses any static program of GNU ld's that still has its symbols.
@pytest.mark.parametrize("shape", ["-pie", "-no-pie", "-static -s"])
@pytest.mark.parametrize(
    "strip", [["strip"], [LLVM / "llvm-strip"], [LLVM / "llvm-strip", "--strip-sections"]]
)
def test_strip_neither_frees_nor_breaks_it(strip, shape, tmp_path):
    plain = gcc(X86, ONE_CALL, tmp_path / "p", *shape.split())
    whole, lacking = inject(plain), without(plain, "getsid")
    call(*strip, whole, lacking)
    assert call(whole).stdout == "0" and inspect(whole)["injected"]
    assert call(lacking, status=None).returncode == -signal.SIGSYS
    # Without section headers, a static program's unwind table cannot be found.
    assert call(inject(lacking, "--allow-incomplete")).stdout == "0"


@pytest.mark.guest("aarch64")
def test_the_entry_point_finds_what_the_kernel_leaves(arch, tmp_path):
    """Zero in the registers, and no need of a landing pad."""
    code = "mov $60, %eax; syscall" if arch == X86 else "mov x0, x1; mov x8, #93; svc 0"
    flags = ["-static", "-nostdlib", *["-Wl,-z,force-bti"] * (arch != X86)]
    program = gcc(arch, f'__asm__(".globl _start; _start: {code}");', tmp_path / "p", *flags)
    assert run_all(arch, {0: [inject(program)]}, tmp_path)[0].status == 0


def test_does_not_mix_with_the_patched_kernels_layers(tmp_path):
    program = gcc(X86, ONE_CALL, tmp_path / "p")
    call(SYSEMBED, "embed", program, "-o", tmp_path / "embedded")
    cc(X86, "-w", "-Wno-implicit-function-declaration", tmp_path / "p.c", "-o", tmp_path / "linked")
    for command, file, cause in (
        ("inject", tmp_path / "embedded", "use embed"),
        ("inject", tmp_path / "linked", "use embed"),
        ("embed", inject(program), "has an injected filter"),
    ):
        assert cause in call(SYSEMBED, command, file, "-o", tmp_path / "out", status=2).stderr


@pytest.fixture
def family(tmp_path):
    """Each makes a call of its own and execs the next."""
    for name, own, child in (("a", "getsid", "b"), ("b", "getpgid", "c"), ("c", "getppid", None)):
        then = f'execl("{tmp_path}/{child}", "", 0); return 1;' if child else 'puts("end");'
        gcc(X86, f"int main(void) {{ {own}(0); {then} }}", tmp_path / name)
    return [tmp_path / name for name in "abc"]


def test_children_are_found(family, tmp_path):
    a, b, _ = family
    policy = write_json(tmp_path / "a.json", extract(a))
    assert extract(a)["execs"] == [str(b)] and extract(a)["complete"]
    assert call(inject(a)).stdout == call(inject(a, "--policy", policy)).stdout == "end\n"
    assert '"getppid"' in call(SYSEMBED, "export", a, b, "--format=oci").stdout
    embed = (SYSEMBED, "embed", a, "-o", tmp_path / "embedded")
    call(*embed)
    assert "getppid" in inspect(tmp_path / "embedded")["syscalls"]
    call(*embed, "--signed-children")
    assert "getppid" not in inspect(tmp_path / "embedded")["syscalls"]
    bare = write_json(tmp_path / "bare.json", extract(a)["syscalls"])
    call(inject(a, "--policy", bare), status=-signal.SIGSYS)


@pytest.mark.parametrize("how", ["execv(words[1], words)", "system(words[1])", "syscall(59, 0)"])
def test_child_without_a_name(how, tmp_path):
    program = gcc(X86, f"int main(int count, char **words) {{ return !{how}; }}", tmp_path / "p")
    refusal = call(SYSEMBED, "inject", program, "-o", tmp_path / "out", status=2).stderr
    assert "main" in refusal and "not known by name" in refusal
    call(SYSEMBED, "export", program, program, "--format=oci", status=2)
    call(SYSEMBED, "embed", program, "-o", tmp_path / "out", status=2)


MARKS = ["getsid", "getpgid", "getppid"]


@pytest.mark.parametrize(
    ("mode", "expected"), [("union", [MARKS] * 3), ("hierarchical", [MARKS, MARKS[1:], MARKS[2:]])]
)
def test_recipes(family, mode, expected, tmp_path):
    write_json(tmp_path / "c.json", extract(family[2]))
    programs = [
        {"path": "a", "execs": ["b"]},
        {"path": "b", "execs": ["c"]},
        {"path": "c", "policy": "c.json"},
    ]
    recipe = write_json(tmp_path / "recipe.json", {"mode": mode, "programs": programs})
    for program in family:
        inject(program, "--recipe", recipe, output=program)
    assert [[m for m in MARKS if m in inspect(p)["syscalls"]] for p in family] == expected
    assert call(family[0]).stdout == "end\n"


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ({"mode": "both", "programs": []}, '"mode" must be'),
        ({"mode": "union", "programs": [{"path": "b"}]}, "does not list"),
        ({"mode": "union", "programs": [{"path": "a", "execs": ["z"]}]}, "does not list"),
        ({"mode": "union", "programs": [{"path": "a", "exec": []}]}, "unknown key 'exec'"),
        ({"mode": "hierarchical", "programs": [{"path": "a"}, {"path": "b"}]}, 'no "execs"'),
    ],
)
def test_bad_recipe(family, recipe, cause, tmp_path):
    args = (family[0], "--recipe", write_json(tmp_path / "r.json", recipe), "-o", tmp_path / "out")
    assert cause in call(SYSEMBED, "inject", *args, status=2).stderr


@pytest.mark.parametrize(
    "words", [["ls", "-lR", "/usr/include/linux"], ["base64", "/usr/bin/ls"], ["id", "54321"]]
)
def test_debians_own(words, tmp_path):
    output = tmp_path / words[0]
    call(SYSEMBED, "inject", shutil.which(words[0]), "--action=kill", "-o", output)
    plain, injected = call(*words, status=None), call(output, *words[1:], status=None)
    assert (injected.returncode, injected.stdout) == (plain.returncode, plain.stdout)
