# SPDX-License-Identifier: MIT
"""The state machine of a .sysflow section, which `sysembed inspect --json` only sums up."""

import io
import struct
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from .workbench import BenchError

_PT_NULL, _PT_LOAD, _PT_SYSWEIR_FLOW, _LAYER_FLOW = 0, 1, 0x65535701, 2
_HEADER_SIZE, _LAYERS_OFFSET = 64, 28
#: Of a site that takes its number at run time.
ANY_NUMBER = -1
_START, _HANDLER, _FIRST_STATE, _NO_SPLIT = 0, 1, 2, 0xFFFF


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
    """With its mapping. Every other byte keeps its address, and so the page faults stay the same.

    The kernel places a static PIE by where its last segment ends, so an empty one stays there.
    """
    contents = bytearray(program.read_bytes())
    policy = _extent(contents)
    for place, kind, extent in _program_headers(contents):
        if extent == policy and kind == _PT_LOAD:
            *starts, size = struct.unpack_from("<4Q", contents, place + 8)
            struct.pack_into("<5Q", contents, place + 8, *(start + size for start in starts), 0, 0)
        elif extent == policy:
            struct.pack_into("<I", contents, place, _PT_NULL)
    program.write_bytes(contents)


def keep_only_flow(program: Path) -> None:
    """No compiler option leaves origin out."""
    contents = bytearray(program.read_bytes())
    extent = _extent(contents)
    struct.pack_into("<I", contents, extent.start + _LAYERS_OFFSET, _LAYER_FLOW)
    struct.pack_into("<I", contents, extent.start + 4, zlib.crc32(contents[extent][8:]))
    program.write_bytes(contents)


class Machine:
    """A cursor is a node, or past those a split."""

    def __init__(self, section: bytes) -> None:
        layers, _, count, landings, rows, start, handler, rules, splits, contexts = (
            struct.unpack_from("<8I2H", section, _LAYERS_OFFSET)
        )
        rest = io.BytesIO(section[_HEADER_SIZE:])

        def take(layout: str, number: int) -> list[tuple[int, ...]]:
            return list(struct.iter_unpack(layout, rest.read(number * struct.calcsize(layout))))

        records, landing_records = take("<4I", count), take("<2I", landings)
        width = (count + 63) // 64 * 8
        bits = [int.from_bytes(rest.read(width), "little") for _ in range(rows)]
        take("<2I2Q", rules)
        self._nodes: int = _FIRST_STATE + count + landings
        self._splits = take("<2H2I", splits)
        self._contexts = take(f"<2x{self._nodes}H", contexts)

        numbers = [ANY_NUMBER if is_any else number for _, number, is_any, _ in records]
        self._rows = [
            [state for state in range(count) if row >> state & 1]
            for row in (bits if layers & _LAYER_FLOW else [-1])
        ]
        self._following = [frozenset(numbers[state] for state in row) for row in self._rows]
        self._row_of: list[int] = [start, handler, *(r[-1] for r in records + landing_records)]
        self._row_of += [split[2] for split in self._splits]
        self.states = [
            State(record[0], number, self._following[record[3]])
            for record, number in zip(records, numbers, strict=True)
        ]
        self._indices = {(state.site, state.number): i for i, state in enumerate(self.states)}
        self.start = self._in_context(0, _START) if contexts else _START
        self.size = len(section)
        self.split_count = splits

    def _in_context(self, context: int, node: int) -> int:
        split = self._contexts[context][node]
        return node if split == _NO_SPLIT else self._nodes + split

    def _enter(self, cursor: int, node: int) -> int:
        is_split = cursor >= self._nodes
        return self._in_context(self._splits[cursor - self._nodes][1], node) if is_split else node

    def following(self, cursor: int) -> frozenset[int]:
        return self._following[self._row_of[cursor]]

    def after_signal(self, cursor: int) -> int:
        return self._enter(cursor, _HANDLER)

    def after_call(self, cursor: int, site: int, number: int) -> int:
        state = self._indices.get((site, number))
        if state is None or state not in self._rows[self._row_of[cursor]]:
            raise BenchError(f"a trace has call {number} at {site:#x}, which its policy refuses")
        return self._enter(cursor, _FIRST_STATE + state)

    def _reached(self, *, with_signals: bool) -> dict[int, set[int]]:
        """By state, the cursors that its call leads to."""
        reached: dict[int, set[int]] = defaultdict(set)
        seen, pending = {self.start}, [self.start]
        while pending:
            cursor = pending.pop()
            onward = {self.after_signal(cursor)} if with_signals else set()
            for state in self._rows[self._row_of[cursor]]:
                onward.add(entered := self._enter(cursor, _FIRST_STATE + state))
                reached[state].add(entered)
            pending += onward - seen
            seen |= onward
        return reached

    def mean_next(self) -> float:
        """Each state counts once, with the mean of its splits."""
        reached = self._reached(with_signals=True) | self._reached(with_signals=False)
        return fmean(
            fmean(len(self.following(each)) for each in reached.get(state, [_FIRST_STATE + state]))
            for state in range(len(self.states))
        )
