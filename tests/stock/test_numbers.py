"""System call numbers that reach their site through wrappers and pointers."""

import pytest

from support.stock import calls_of, extract, gcc
from support.tools import SYSEMBED, call

HEADERS = """#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
"""
TABLE = """
static long direct(long number) { return syscall(number, 0); }
struct table { long flags; long (*call)(long); };
static struct table table = {1, direct};
__attribute__((noipa)) static long use(struct table *t) { return t->call(SYS_vhangup); }
__attribute__((noipa)) static void change(struct table *t) { t->flags = 0; }
"""


def gaps_of(arch, text, directory, *flags):
    policy = extract(gcc(arch, HEADERS + text, directory / "p", *flags))
    assert policy["complete"] == (not policy["gaps"])
    return "\n".join(policy["gaps"])


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-plt", "-O2 -static"])
def test_wrappers_in_another_file(arch, flags, tmp_path):
    text = HEADERS + "long inner(long n) { getpid(); return syscall(n, 0); }"
    shape = "-c" if "-static" in flags else "-shared"
    library = gcc(arch, text, tmp_path / "libinner.so", "-fPIC", shape, *flags.split())
    text = f"""{HEADERS} long inner(long);
    __attribute__((noipa)) long outer(long a, long n) {{ return inner(n) + a; }}
    int main(int c) {{ return outer(SYS_acct, c > 1 ? SYS_vhangup : SYS_syncfs); }}"""
    calls = calls_of(gcc(arch, text, tmp_path / "p", library, "-s", *flags.split()))
    assert calls & {"vhangup", "syncfs", "acct"} == {"vhangup", "syncfs"}


def test_the_bounds_of_a_call_that_can_be_cancelled_are_no_ways_in(arch, tmp_path):
    site = {"x86_64": "mov %rdi, %rax; syscall", "aarch64": "mov x8, x0; svc 0"}[arch]
    text = f"""{HEADERS}
    asm(".text; .globl region, begin, past; .type region, @function; region: .cfi_startproc; nop;"
        "begin: {site}; past: ret; .cfi_endproc; .size region, . - region");
    extern char begin[], past[]; char *volatile pc; long region(long);
    int main(void) {{ region(SYS_vhangup); return pc >= begin && pc < past; }}"""
    assert "vhangup" in calls_of(gcc(arch, text, tmp_path / "p", "-s"))


@pytest.mark.only("aarch64")
def test_a_function_ends_where_an_absent_one_was_called(arch, tmp_path):
    # On a page of their own, which libc's code never seems to point into.
    text = f"""{HEADERS} __attribute__((weak, noreturn)) void absent(void); volatile int pid;
    __attribute__((noipa, aligned(8192))) void stop(void) {{ pid = getpid(); absent(); }}
    __attribute__((noipa)) long wrapper(long n) {{ return syscall(n); }}
    int main(int c) {{ if (c > 1) stop(); return wrapper(SYS_vhangup); }}
    __attribute__((aligned(8192))) void next_page(void) {{}}"""
    adjacent = ("-fno-toplevel-reorder", "-fno-reorder-functions", "-fno-align-functions")
    assert "vhangup" in calls_of(gcc(arch, text, tmp_path / "p", "-static", "-s", *adjacent))


def test_number_at_run_time(arch, tmp_path):
    gaps = gaps_of(arch, "int main(int c, char **v) { return !syscall(atoi(v[1])); }", tmp_path)
    assert "main+" in gaps and "through syscall in libc.so.6" in gaps
    refusal = call(SYSEMBED, "inject", tmp_path / "p", "-o", tmp_path / "out", status=2).stderr
    assert "known only at run time" in refusal and not (tmp_path / "out").exists()


def test_number_that_a_callee_may_change(arch, tmp_path):
    text = """__attribute__((noipa)) void set(long *n) { *n = SYS_acct; }
    int main(void) { long n = SYS_vhangup; set(&n); return !syscall(n); }"""
    assert "run time" in gaps_of(arch, text, tmp_path, "-O0")


def test_libcap(tmp_path):
    text = "#include <sys/capability.h>\nint main(void) { return cap_set_proc(cap_get_proc()); }"
    calls = calls_of(gcc("x86_64", text, tmp_path / "p", "-lcap"))
    assert "capset" in calls and "mount" not in calls


def test_a_pointer_that_gcc_keeps_in_a_scratch_register(tmp_path):
    text = """volatile int count;
    __attribute__((noinline)) static void leaf(void) { count /= count + 3; }
    __attribute__((noinline)) long later(void) {
      long (*call)(long) = *(long (*volatile *)(long))&table.call;
      leaf();
      return call(SYS_acct) + 1;
    }
    int main(void) { change(&table); return use(&table) + later(); }"""
    policy = extract(gcc("x86_64", HEADERS + TABLE + text, tmp_path / "p"))
    assert "acct" in policy["syscalls"] or not policy["complete"]


def test_table_of_wrappers(arch, tmp_path):
    text = HEADERS + TABLE + "int main(void) { change(&table); return !use(&table); }"
    assert "vhangup" in calls_of(gcc(arch, text, tmp_path / "p"))


@pytest.mark.parametrize(
    "leak",
    [
        "static struct table *volatile kept; kept = &table; kept->call(count);",
        "static long (*volatile kept)(long); kept = table.call; kept(count);",
        "table.call(count);",
        "get()->call(count);",
    ],
)
def test_pointer_that_escapes(arch, leak, tmp_path):
    text = f"""{TABLE} __attribute__((noipa)) static struct table *get(void) {{ return &table; }}
    int main(int count) {{ change(&table); {leak} return !use(&table); }}"""
    assert "run time" in gaps_of(arch, text, tmp_path)


@pytest.mark.parametrize(
    ("text", "is_followed"),
    [
        (
            """struct table { long (*call)(long, ...), (*run)(long, const struct table *); };
            static long run(long a, const struct table *t) { return t->call(SYS_vhangup) < a; }
            static const struct table table = {syscall, run};
            __attribute__((noipa)) long go(const struct table *t) { return t->run(0, t); }
            int main(void) { return go(&table); }""",
            True,
        ),
        (
            """struct pair { long a, (*call)(long, ...); };
            __attribute__((noipa)) struct pair get(void) { return (struct pair){1, syscall}; }
            int main(void) { get().call(SYS_vhangup); return 0; }""",
            True,
        ),
        (
            """static const struct { long (*call)(long, ...), rest[3]; } table = {syscall};
            long (**copy)(long, ...); volatile size_t size = sizeof(table);
            int main(void) { memcpy(copy = malloc(size), &table, size); (*copy)(SYS_vhangup); }""",
            False,
        ),
        (
            """__attribute__((noipa)) long go(int a, int b, int c, int d, int e, int f,
                long (*call)(long, ...)) { return call(SYS_vhangup) < 0; }
            int main(void) { return !go(1, 2, 3, 4, 5, 6, syscall); }""",
            False,
        ),
    ],
    ids=["through its own table", "in a second result", "copied", "on the stack"],
)
def test_pointer_is_followed_or_reported(text, is_followed, tmp_path):
    policy = extract(gcc("x86_64", HEADERS + text, tmp_path / "p"))
    assert policy["complete"] == ("vhangup" in policy["syscalls"]) == is_followed


def test_only_libcs_own_request_is_excused(tmp_path):
    text = """struct request { int number; long a, b, c; };
    __attribute__((noipa)) long serve(struct request *r) {
      long result = r->number;
      __asm__ volatile("syscall" : "+a"(result) : "D"(r->a), "S"(r->b), "d"(r->c) : "rcx", "r11");
      return result;
    }
    int main(int count) { return serve(&(struct request){count}); }"""
    assert "serve+" in gaps_of("x86_64", text, tmp_path)


def test_32_bit_abi(tmp_path):
    text = 'int main(void) { __asm__ volatile("int $0x80" : : "a"(20)); }'
    assert "32-bit ABI" in gaps_of("x86_64", text, tmp_path)


def test_io_uring(tmp_path):
    text = HEADERS + "int main(void) { return syscall(SYS_io_uring_setup, 1, 0); }"
    policy = extract(gcc("x86_64", text, tmp_path / "p"))
    assert policy["complete"] and "io_uring" in policy["warnings"][0]


def test_go_program_with_c_in_it():
    """Its own code is resolved. libseccomp does keep a number in a variable."""
    policy = extract("/usr/sbin/runc")
    assert {"pivot_root", "mount", "keyctl", "fcntl"} <= set(policy["syscalls"])
    assert not [gap for gap in policy["gaps"] if " in runc" in gap]


def test_why_crosses_libraries(tmp_path):
    text = HEADERS + "long inner(long n) { return !syscall(n); }"
    library = gcc("x86_64", text, tmp_path / "libinner.so", "-shared", "-fPIC")
    text = HEADERS + "long inner(long); int main(void) { return !inner(SYS_acct); }"
    program = gcc("x86_64", text, tmp_path / "p", library)
    steps = call(SYSEMBED, "why", program, "acct").stdout.splitlines()
    assert [step.strip() for step in steps[-4:-1]] == [
        "takes the address of main in p",
        "passes the number to inner in libinner.so",
        "passes the number to syscall in libc.so.6",
    ]
    assert "not allowed" in call(SYSEMBED, "why", program, "mount", status=1).stdout


@pytest.mark.parametrize(
    ("offset", "name"), [(0, "gettimeofday"), (0x400, "time"), (0x800, "getcpu")]
)
def test_the_vsyscall_page(offset, name, tmp_path):
    jump = f"((long (*)(long, long)){0xFFFFFFFFFF600000 + offset:#x})(0, 0);"
    program = gcc(
        "x86_64", f"void _start(void) {{ {jump} }}", tmp_path / "p", "-static", "-nostdlib"
    )
    assert name in calls_of(program)


def test_a_wrapper_that_escapes_is_traced_to_who_took_it(tmp_path):
    text = "long syscall(); void *volatile kept; void culprit(void) { kept = syscall; }"
    program = gcc("x86_64", f"{text} int main(void) {{ culprit(); }}", tmp_path / "p", "-O0")
    assert any("culprit" in gap for gap in extract(program)["gaps"])


def test_a_landing_pad_gets_only_what_its_own_calls_hold(tmp_path):
    """One register holds syscall() across some calls, and a cleanup's argument across others."""
    text = r"""__asm__(".globl main; .type main, @function; main: .cfi_startproc\n"
        ".cfi_personality 0x1b, personality; .cfi_lsda 0x1b, table\n"
        "push %rbx; mov syscall@GOTPCREL(%rip), %rbx; mov $124, %edi; call *%rbx\n"
        "xor %ebx, %ebx; 1: call getppid; 2: pop %rbx; ret\n"
        "3: mov %rbx, %rdi; call free; ud2; .cfi_endproc; .size main, . - main\n"
        ".section .gcc_except_table, \"a\"; table: .byte 0xff, 0xff, 1; .uleb128 5f - 4f\n"
        "4: .uleb128 1b - main, 2b - 1b, 3b - main, 0; 5: .text");
    __attribute__((visibility("hidden"))) void personality(void) {}"""
    assert {"getsid", "getppid"} <= calls_of(gcc("x86_64", text, tmp_path / "p"))
