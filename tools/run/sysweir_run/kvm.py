# SPDX-License-Identifier: MIT
"""Whether KVM works. /dev/kvm can exist and still hang a guest, so only a boot can tell."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from sysweir_common.host import cache_directory, host_architecture
from sysweir_common.job import Job

from .channel import Frame
from .qemu import Machine, boot

#: Slower than this, and emulation is the better choice.
_TRIAL_SECONDS = 3


def has_virtualisation(arch: str, cpuinfo: str) -> bool:
    """x86-64 can have a /dev/kvm without it (PVM), which is for guests built to suit."""
    return arch != "x86_64" or not {"vmx", "svm"}.isdisjoint(cpuinfo.split())


def _boots(machine: Machine) -> bool:
    trial = Machine(machine.arch, machine.files, cpus=2, kvm=True)
    with boot(trial, Job(args=["true"], directory="/")) as guest:
        try:
            channel = guest.channel
            return channel.has_data(_TRIAL_SECONDS) and channel.receive()[0] is Frame.READY
        except ConnectionResetError:
            return False


def _memory_of_trial() -> Path:
    """An answer holds until the host boots again."""
    return cache_directory() / "kvm" / Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def accelerate(machine: Machine) -> Machine:
    if (
        machine.count_instructions
        or machine.arch != host_architecture()
        or not os.access("/dev/kvm", os.R_OK | os.W_OK)
        or not has_virtualisation(machine.arch, Path("/proc/cpuinfo").read_text())
    ):
        return machine
    memory = _memory_of_trial()
    with contextlib.suppress(OSError):
        return replace(machine, kvm=memory.read_text() == "works")

    works = _boots(machine)
    with contextlib.suppress(OSError):
        memory.parent.mkdir(parents=True, exist_ok=True)
        memory.write_text("works" if works else "fails")
    return replace(machine, kvm=works)
