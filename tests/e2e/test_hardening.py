"""The kernel's configuration and the compiler's -fhardened, seen at work."""

import re
import signal

import pytest

from support.batch import ONE_CPU, run_batch, shell_words
from support.tools import LLVM, TOP, call, cc, highest_level

pytestmark = pytest.mark.guest

FEATURES = {"x86_64": [], "aarch64": ["sve"]}
SHUT_ENTRIES = ["ia32", "x32", "vsyscall"]
KERNEL_ADDRESS = "grep -m 1 ' _stext$' /proc/kallsyms"
READINGS = {
    "address": KERNEL_ADDRESS,
    "mitigations": "cat /sys/devices/system/cpu/vulnerabilities/spectre_v[12]",
    "lockdown": "mount -t securityfs none /mnt && cat /mnt/lockdown",
    "cgroups": "mount -t cgroup2 none /sys/fs/cgroup && cat /sys/fs/cgroup/cgroup.controllers",
    "drivers": "ls /sys/bus/pci/drivers /sys/bus/virtio/drivers /sys/module",
}


@pytest.fixture(scope="module")
def programs(arch, tmp_path_factory):
    directory, sources = tmp_path_factory.mktemp("hardening"), TOP / "tests/programs"
    cc(arch, "-O2", "-fsysweir=none", sources / "features.c", "-o", directory / "features")
    for name, flags in {"plain": [], "hardened": ["-fhardened"]}.items():
        level = f"-fsysweir={highest_level(arch)}"
        cc(arch, "-O2", level, *flags, sources / "unsafe.c", "-o", directory / name)
    return directory


def uses(programs, names):
    return {name: shell_words("exec", programs / "features", name) for name in names}


@pytest.fixture(scope="module")
def outcomes(arch, programs):
    commands = uses(programs, ["ipv6", "nftables", "landlock", *FEATURES[arch], *SHUT_ENTRIES])
    for name in ("plain", "hardened"):
        for write in ("none", "stack", "relro"):
            commands[name, write] = shell_words("exec", programs / name, write)
    return run_batch(arch, commands | READINGS, programs, *ONE_CPU)


def test_what_servers_need_is_there(arch, outcomes):
    assert not [n for n in ("ipv6", "nftables", "landlock", *FEATURES[arch]) if outcomes[n].status]
    assert {"cpu", "memory", "pids"} <= set(outcomes["cgroups"].output.split())
    drivers = set(outcomes["drivers"].output.split())
    assert {"nvme", "virtio_blk", "virtio_scsi", "virtio_net", "dm_verity"} <= drivers


def test_mitigations_and_lockdown_are_on(outcomes):
    assert "Mitigation" in outcomes["mitigations"].output
    assert "[integrity]" in outcomes["lockdown"].output


def test_the_kernel_moves_and_its_other_entries_open_only_when_asked(
    arch, programs, outcomes, tmp_path
):
    entries = SHUT_ENTRIES if arch == "x86_64" else []
    commands = {"address": KERNEL_ADDRESS, **uses(programs, entries)}
    boot = "nokaslr ia32_emulation=1 syscall.x32=y vsyscall=xonly"
    asked = run_batch(arch, commands, tmp_path, "--append", boot, *ONE_CPU)
    assert asked["address"].output != outcomes["address"].output
    assert all(outcomes[name].status and not asked[name].status for name in entries)


@pytest.mark.parametrize("write", ["stack", "relro"])
def test_a_hardened_program_dies_of_a_bad_write(outcomes, write):
    for unharmed in (outcomes["plain", write], outcomes["hardened", "none"]):
        assert (unharmed.status, unharmed.output, unharmed.violations) == (0, "survived\n", [])
    killed = outcomes["hardened", write]
    assert (killed.status, killed.output, killed.violations) == (128 + signal.SIGSEGV, "", [])


def test_libc_is_hardened_too(arch, programs):
    listing = call(LLVM / "llvm-objdump", "--disassemble-symbols=__stdio_write", programs / "plain")
    assert "__stack_chk_fail" in listing.stdout
    assert re.search("endbr64" if arch == "x86_64" else "paciasp", listing.stdout)
