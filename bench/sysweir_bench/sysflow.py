# SPDX-License-Identifier: MIT
"""The states of a .sysflow section, which `sysembed inspect --json` only sums up."""

import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

from .workbench import BenchError

_PT_NULL, _PT_SYSWEIR_FLOW, _LAYER_FLOW = 0, 0x65535701, 2
_HEADER_SIZE, _LAYERS_OFFSET = 64, 28
#: Of a site that takes its number at run time.
ANY_NUMBER = -1


@dataclass(frozen=True)
class State:
    site: int
    number: int
    #: The numbers allowed next.
    following: frozenset[int]


def _program_headers(program: bytes | bytearray) -> list[tuple[int, int, slice]]:
    """Where each is, its type, and the part of the file that it covers."""
    (table,), (count,) = (
        struct.unpack_from("<Q", program, 32),
        struct.unpack_from("<H", program, 56),
    )
    headers = []
    for place in range(table, table + 56 * count, 56):
        kind, offset, size = struct.unpack_from("<I4xQ16xQ", program, place)
        headers.append((place, kind, slice(offset, offset + size)))
    return headers


def _extent(program: bytes | bytearray) -> slice:
    for _, kind, extent in _program_headers(program):
        if kind == _PT_SYSWEIR_FLOW:
            return extent
    raise BenchError("the program has no .sysflow")


def section_of(program: Path) -> bytes:
    contents = program.read_bytes()
    return contents[_extent(contents)]


def remove_policy(program: Path) -> None:
    """With its segment. Every other byte stays where it is, and so do the page faults."""
    contents = bytearray(program.read_bytes())
    policy = _extent(contents)
    for place, _, extent in _program_headers(contents):
        if extent == policy:
            struct.pack_into("<I", contents, place, _PT_NULL)
    program.write_bytes(contents)


def keep_only_flow(program: Path) -> None:
    """No compiler option leaves origin out."""
    contents = bytearray(program.read_bytes())
    extent = _extent(contents)
    struct.pack_into("<I", contents, extent.start + _LAYERS_OFFSET, _LAYER_FLOW)
    struct.pack_into("<I", contents, extent.start + 4, zlib.crc32(contents[extent][8:]))
    program.write_bytes(contents)


def read_states(section: bytes) -> list[State]:
    layers, _, count, landings = struct.unpack_from("<4I", section, _LAYERS_OFFSET)
    records = list(struct.iter_unpack("<4I", section[_HEADER_SIZE:][: 16 * count]))
    numbers = [ANY_NUMBER if is_any else number for _, number, is_any, _ in records]
    rows, width = section[_HEADER_SIZE + 16 * count + 8 * landings :], (count + 63) // 64 * 8

    def following(row: int) -> frozenset[int]:
        bits = int.from_bytes(rows[row * width :][:width], "little") if layers & _LAYER_FLOW else -1
        return frozenset(number for state, number in enumerate(numbers) if bits >> state & 1)

    by_row = {row: following(row) for row in {record[3] for record in records}}
    return [State(r[0], number, by_row[r[3]]) for r, number in zip(records, numbers, strict=True)]
