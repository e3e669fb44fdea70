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
    #: Debian's name for it, and UEFI's.
    debian: str
    uefi: str
    #: Firmware with secure boot, and a store of variables to start from.
    firmware: str
    variables: str
    firmware_package: str


ARCHITECTURES = {
    # The older pc routes interrupts by a long ACPI loop, which takes minutes under KASAN.
    "x86_64": Architecture(
        62,
        "qemu-system-x86",
        "q35,sata=off,smbus=off",
        "max,la57=off",
        "pci",
        "ttyS0",
        "amd64",
        "x64",
        "/usr/share/OVMF/OVMF_CODE_4M.secboot.fd",
        "/usr/share/OVMF/OVMF_VARS_4M.snakeoil.fd",
        "ovmf",
    ),
    "aarch64": Architecture(
        183,
        "qemu-system-arm",
        "virt",
        "max,pauth-impdef=on",
        "device",
        "ttyAMA0",
        "arm64",
        "aa64",
        "/usr/share/AAVMF/AAVMF_CODE.fd",
        "/usr/share/AAVMF/AAVMF_VARS.snakeoil.fd",
        "qemu-efi-aarch64",
    ),
}
