# SPDX-License-Identifier: MIT
"""What UEFI starts: systemd-boot, and a unified kernel image. Both are signed for secure boot."""

from dataclasses import dataclass
from pathlib import Path

from sysweir_common import image
from sysweir_common.architectures import ARCHITECTURES

from .host import LLVM, run
from .keys import sign_for_uefi
from .source import Provenance, Source
from .spec import BOOT_LOADER, Spec


@dataclass(frozen=True)
class Boot:
    loader: Path
    image: Path
    certificate: bytes
    source: Provenance


def _command_line(spec: Spec, direct: str) -> str:
    """After a panic the other slot must get its turn, and after a power cut the table's copy."""
    console = f"console={ARCHITECTURES[spec.arch].console}"
    ours = ["panic=5", "gpt", "no_timer_check", "quiet", *[console] * ("console=" not in direct)]
    return " ".join((*ours, direct))


def make_boot(spec: Spec, outputs: Path, key: Path, work: Path) -> Boot:
    """From the kernel, the initrd, the command line and the certificate among the outputs."""
    board, unpacked = ARCHITECTURES[spec.arch], work / BOOT_LOADER
    source = Source(BOOT_LOADER, "systemd-boot-efi", "bookworm", architecture=board.debian)
    revision = source.fetch(spec.revisions.get(BOOT_LOADER))
    run("dpkg-deb", "--extract", *source.files(revision).glob("*.deb"), unpacked)
    stock = unpacked / "usr/lib/systemd/boot/efi"

    description = f'ID={spec.name}\nPRETTY_NAME="{spec.name}"\nVERSION_ID={spec.release}\n'
    direct = (outputs / image.CMDLINE).read_text().strip()
    sections = {
        ".osrel": description.encode(),
        ".cmdline": _command_line(spec, direct).encode(),
        ".initrd": (outputs / image.INITRD).read_bytes(),
        ".linux": (outputs / image.KERNEL).read_bytes(),
    }
    options = []
    for name, data in sections.items():
        (work / name).write_bytes(data)
        options += [f"--add-section={name}={name}", f"--set-section-flags={name}=data,readonly"]
    run(LLVM / "llvm-objcopy", *options, stock / f"linux{board.uefi}.efi.stub", "unified", cwd=work)

    certificate = outputs / image.CERTIFICATE
    loader = sign_for_uefi(stock / f"systemd-boot{board.uefi}.efi", key, certificate)
    unified = sign_for_uefi(work / "unified", key, certificate)
    provenance: Provenance = {"name": BOOT_LOADER, "package": "systemd", "revision": revision}
    return Boot(loader, unified, certificate.read_bytes(), provenance)
