"""Small files that would cost a careless reader all its time or memory."""

import json
import os
import resource
import struct

from support.stock import gcc
from support.tools import SYSEMBED, call

X86 = "x86_64"
EXIT = "mov $60, %eax; syscall"
LINE = (
    "sysweir: violation layer=origin action=kill syscall=read site=0x401005 "
    "previous=start previous_site=0x0 build_id=none"
)
NESTED_DWARF = """
    .section .debug_abbrev
    .byte 1, 0x11, 1, 0x11, 1, 0x12, 6, 0, 0, 2, 0x0b, 1, 0, 0, 0
    .section .debug_info
    .long 2f - 1f
    1: .short 4; .long 0; .byte 8, 1; .quad _start; .long 7
    .fill 1000000, 1, 2
    .fill 1000001, 1, 0
    2:"""


def assemble(directory, body, rest="", arch=X86):
    source = directory / "p.s"
    function = f".globl _start\n.type _start, %function\n_start: {body}\n.size _start, . - _start"
    source.write_text(f"{function}\n{rest}\n")
    flags = ("-static", "-nostdlib", "-Wl,--build-id=none,-Ttext=0x401000")
    return gcc(arch, source, directory / "p", *flags)


def refusal(*args):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    said = call(SYSEMBED, *args, status=2, timeout=300).stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime < 15
    return said


def test_time(tmp_path):
    """Each of many references walks one long table."""
    table = ".section .rodata\n.p2align 2\ntable: .fill 100000, 4, 4"
    program = assemble(tmp_path, f".rept 30000\nlea table(%rip), %rax\n.endr\n{EXIT}", table)
    said = refusal("inject", program, "-o", tmp_path / "out")
    assert f"{program}: too complex: past the limit of 12 s of processor time" in said
    assert sorted(os.listdir(tmp_path)) == ["p", "p.s"]


def memory_hog(directory):
    """Each of many pages may go with each of many offsets."""
    pairs = "".join(f"adrp x0, data + {4096 * n}\nadd x1, x0, #8\n" for n in range(12_000))
    return assemble(directory, pairs, ".bss\ndata: .zero 4096 * 12000", "aarch64")


def test_memory(tmp_path):
    assert "MiB of memory" in refusal("extract", memory_hog(tmp_path))


def test_one_file_past_a_limit_does_not_end_a_batch(tmp_path):
    (batch := tmp_path / "batch").mkdir()
    memory_hog(tmp_path).rename(batch / "hog")
    for name in ("first", "last"):
        assemble(tmp_path, EXIT).rename(batch / name)
    options = ("--json", "--jobs=1", "-o", tmp_path / "out")
    summary = json.loads(call(SYSEMBED, "extract", batch, *options, status=1).stdout)
    (failure,) = summary["failures"]
    assert "hog': too complex" in failure and summary["policies"] == 2
    assert {file.name for file in tmp_path.glob("out/**/*.json")} == {"first.json", "last.json"}


def test_files_of_the_root(tmp_path):
    program = assemble(tmp_path, EXIT)
    (tmp_path / "etc").mkdir()
    entries, name = 5000, 48 + 24 * 5000
    (tmp_path / "etc/ld.so.cache").write_bytes(
        struct.pack("<20sI24x", b"glibc-ld.so.cache1.1", entries)
        + struct.pack("<4IQ", 0, name, name + 2, 0, 0) * entries
        + b"x\0/".ljust(1_000_000, b"a")
    )
    assert "MiB of memory" in refusal("extract", "--root", tmp_path, program)


def test_size(tmp_path):
    program = assemble(tmp_path, EXIT)
    os.truncate(program, (8 << 30) + 1)
    assert "larger than a file may be, 8 GiB" in refusal("inspect", program)


def assert_explained_by_address(program):
    result = call(SYSEMBED, "explain", program, input=LINE, timeout=300)
    assert "debug information cannot be read" in result.stderr and "0x401005" in result.stdout


def test_nested_debug_information(tmp_path):
    assert_explained_by_address(assemble(tmp_path, EXIT, NESTED_DWARF))


def test_a_debug_link_to_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "thepipe")
    (tmp_path / "link").write_bytes(b"thepipe\0" + bytes(4))
    program = assemble(tmp_path, EXIT)
    call("objcopy", f"--add-section=.gnu_debuglink={tmp_path}/link", program)
    assert_explained_by_address(program)
