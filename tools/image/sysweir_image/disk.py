# SPDX-License-Identifier: MIT
"""disk.img: a GPT disk with a boot partition, two slots for the root, and the data."""

import uuid
from pathlib import Path

from sysweir_common.architectures import ARCHITECTURES
from sysweir_common.image import CERTIFICATE

from .boot import Boot
from .host import EPOCH, run
from .root import BLOCK, FIXED_TIME, MEBIBYTE, Root
from .spec import Spec

_SECTOR = 512
#: The menu's editor would offer another command line, if secure boot were off.
_LOADER_SETTINGS = b"timeout 0\neditor no\n"


def _mebibytes(size: int) -> int:
    return -(-size // MEBIBYTE)


def _write_boot_partition(file: Path, size: int, boot: Boot, spec: Spec, serial: int) -> None:
    files = {
        f"EFI/BOOT/BOOT{ARCHITECTURES[spec.arch].uefi.upper()}.EFI": boot.loader.read_bytes(),
        f"EFI/Linux/sysweir_{spec.release}.efi": boot.image.read_bytes(),
        "loader/loader.conf": _LOADER_SETTINGS,
        # For the firmware's own menu to enroll.
        CERTIFICATE: boot.certificate,
    }

    def mtools(tool: str, *words: str | Path) -> None:
        variables = {"SOURCE_DATE_EPOCH": str(EPOCH), "TZ": "UTC", "MTOOLSRC": "/dev/null"}
        run(tool, "-i", file.name, *words, cwd=file.parent, variables=variables)

    geometry = ("-T", str(size * MEBIBYTE // _SECTOR), "-h", "64", "-s", "32")
    mtools("mformat", "-C", "-F", *geometry, "-N", f"{serial:08x}", "::")
    mtools("mmd", "::EFI", "::EFI/BOOT", "::EFI/Linux", "::loader")
    for path, data in files.items():
        file.with_name("next").write_bytes(data)
        mtools("mcopy", "next", f"::{path}")


def _slot_size(spec: Spec, root: Root) -> int:
    """With room for the updates to come."""
    taken = _mebibytes(root.file.stat().st_size)
    if spec.size and _mebibytes(spec.size) < taken:
        spec.node["size"].refuse(f"the files take {taken}M: give a larger 'size'")
    return _mebibytes(spec.size or 0) or 2 * taken + 64


def _data_size(spec: Spec, seeds: int) -> int:
    needed = _mebibytes(seeds * 5 // 4) + 16
    if spec.data_size and _mebibytes(spec.data_size) < needed:
        spec.node["data"]["size"].refuse(f"what the image puts there takes {needed}M")
    return _mebibytes(spec.data_size or 0) or needed + 256


def write_disk(disk: Path, spec: Spec, root: Root, boot: Boot, seeds: int, work: Path) -> None:
    """`seeds` is the room that the image's own files need among the data."""

    def identity(name: str) -> uuid.UUID:
        return uuid.uuid5(root.identity, name)

    # In the order of guest/layout.h, and in MiB.
    slot = _slot_size(spec, root)
    sizes = {"boot": 64 + 4 * _mebibytes(boot.image.stat().st_size), "a": slot, "b": slot}
    sizes["data"] = _data_size(spec, seeds)
    table, starts, end = f"label: gpt\nlabel-id: {identity('disk')}\n", {}, 1
    for name, size in sizes.items():
        kind = "uefi" if name == "boot" else "linux"
        table += f"start={end}MiB, size={size}MiB, type={kind}, uuid={identity(name)}, "
        table += f"name=sysweir-{name}\n"
        starts[name], end = end, end + size
    # The last MiB is for the table's copy.
    run("truncate", f"--size={end + 1}M", disk)
    run("sfdisk", "--quiet", "--no-reread", "--no-tell-kernel", disk, stdin=table)

    _write_boot_partition(work / "boot.fat", sizes["boot"], boot, spec, identity("boot").time_low)
    options = ["-q", "-t", "ext4", "-T", "default", "-b", str(BLOCK), "-L", "sysweir-data"]
    options += ["-U", str(identity("data")), "-E", f"hash_seed={identity('data')},root_owner=0:0"]
    run("mke2fs", *options, work / "data.ext4", f"{sizes['data']}M", variables=FIXED_TIME)
    for name, file in {
        "boot": work / "boot.fat",
        "a": root.file,
        "data": work / "data.ext4",
    }.items():
        run(
            "dd", f"if={file}", f"of={disk}", "bs=1M", f"seek={starts[name]}", "conv=sparse,notrunc"
        )
