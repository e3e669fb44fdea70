# SPDX-License-Identifier: MIT
"""Manual filters for a set of calls, as files that the measuring programs install."""

from collections.abc import Iterable
from pathlib import Path

import seccomp

from .workbench import BenchError

_LINEAR, _TREE = 1, 2
_XFILTER_BYTES = 128


def _numbers(arch: str, syscalls: Iterable[str]) -> list[int]:
    numbers = {name: seccomp.resolve_syscall(seccomp.Arch(arch), name) for name in syscalls}
    if unknown := sorted(name for name, number in numbers.items() if number < 0):
        raise BenchError(f"libseccomp does not know {', '.join(unknown)} on {arch}")
    return list(numbers.values())


def write_xfilter(path: Path, arch: str, syscalls: Iterable[str]) -> str:
    bitmap = sum(1 << number for number in _numbers(arch, syscalls))
    path = path.with_suffix(".xfilter")
    path.write_bytes(bitmap.to_bytes(_XFILTER_BYTES, "little"))
    return path.name


def write_seccomp(
    path: Path, arch: str, syscalls: Iterable[str], *, is_tree: bool = True, uncached: str = ""
) -> str:
    """The call `uncached` gets a rule that reads an argument, which defeats the kernel's cache."""
    rules = seccomp.SyscallFilter(seccomp.KILL_PROCESS)
    if not rules.exist_arch(seccomp.Arch(arch)):
        rules.add_arch(seccomp.Arch(arch))
        rules.remove_arch(seccomp.Arch.NATIVE)
    rules.set_attr(seccomp.Attr.CTL_OPTIMIZE, _TREE if is_tree else _LINEAR)
    for name in sorted(syscalls):
        conditions = [seccomp.Arg(5, seccomp.NE, 0x5359)] * (name == uncached)
        rules.add_rule(seccomp.ALLOW, name, *conditions)
    path = path.with_suffix(".bpf")
    with path.open("wb") as file:
        rules.export_bpf(file)
    return path.name
