# SPDX-License-Identifier: MIT
"""The variables of QEMU's UEFI firmware, with secure boot on and one key enrolled."""

import struct
from pathlib import Path
from uuid import UUID

from .architectures import ARCHITECTURES
from .job import RunnerError

_GLOBAL = UUID("8be4df61-93ca-11d2-aa0d-00e098032b8c")
_IMAGE_SECURITY = UUID("d719b2cb-3d3a-4596-a3bc-dad00e67656f")
_X509 = UUID("a5c059a1-94e4-4aa7-87b5-ab155c2bf072")
#: Kept over a reboot, visible before and after it, and changed only by a signed write.
_ATTRIBUTES = 0x27
_START, _ADDED = 0x55AA, 0x3F
_STORE_HEADER_SIZE = 28


def _variable(name: str, vendor: UUID, data: bytes) -> bytes:
    """As edk2's AUTHENTICATED_VARIABLE_HEADER, with no time and no count."""
    encoded = f"{name}\0".encode("utf-16-le")
    header = struct.pack("<HBxI28xII", _START, _ADDED, _ATTRIBUTES, len(encoded), len(data))
    whole = header + vendor.bytes_le + encoded + data
    return whole + b"\xff" * (-len(whole) % 4)


def enrolled_variables(arch: str, certificate: bytes) -> bytes:
    """The certificate, in DER, is the platform key and all that the firmware trusts."""
    board = ARCHITECTURES[arch]
    if not Path(board.variables).exists():
        raise RunnerError(f"UEFI firmware is missing: install {board.firmware_package}")
    flash = bytearray(Path(board.variables).read_bytes())
    (store,) = struct.unpack_from("<H", flash, 48)
    (size,) = struct.unpack_from("<I", flash, store + 16)
    # An EFI_SIGNATURE_LIST of one entry, which has no owner.
    entry = bytes(16) + certificate
    signatures = _X509.bytes_le + struct.pack("<3I", 28 + len(entry), 0, len(entry)) + entry
    names = {"PK": _GLOBAL, "KEK": _GLOBAL, "db": _IMAGE_SECURITY}
    variables = b"".join(_variable(name, vendor, signatures) for name, vendor in names.items())
    # In place of the template's, whose key is public.
    room = size - _STORE_HEADER_SIZE
    flash[store + _STORE_HEADER_SIZE : store + size] = variables.ljust(room, b"\xff")
    return bytes(flash)
