# SPDX-License-Identifier: MIT
"""The file that guest/sysweir-update.c installs. docs/formats.md describes it."""

import hashlib
import shutil
import struct
from pathlib import Path

from .keys import signature_of
from .spec import Spec

_FORMAT, _HEADER_SIZE = 1, 4096


def write_update(update: Path, spec: Spec, parts: tuple[Path, Path], key: Path, work: Path) -> None:
    """The parts are the boot image and the root."""
    names = (spec.arch.encode(), spec.name.encode())
    manifest = struct.pack("<8sII16s64s", b"SWUPDATE", _FORMAT, spec.release, *names)
    for part in parts:
        with part.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        manifest += struct.pack("<Q", part.stat().st_size) + digest
    (work / "manifest").write_bytes(manifest)
    signature = signature_of(work / "manifest", key)
    with update.open("wb") as output:
        header = manifest + struct.pack("<I", len(signature)) + signature
        output.write(header.ljust(_HEADER_SIZE, b"\0"))
        for part in parts:
            with part.open("rb") as file:
                shutil.copyfileobj(file, output)
