# SPDX-License-Identifier: MIT
"""The architectures, and the virtual machine of each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    elf_machine: int
    package: str
    board: str
    cpu: str
    virtio: str
    console: str


ARCHITECTURES = {
    # The older pc routes interrupts by a long ACPI loop, which takes minutes under KASAN.
    "x86_64": Architecture(
        62, "qemu-system-x86", "q35,sata=off,smbus=off", "max,la57=off", "pci", "ttyS0"
    ),
    "aarch64": Architecture(
        183, "qemu-system-arm", "virt", "max,pauth-impdef=on", "device", "ttyAMA0"
    ),
}
