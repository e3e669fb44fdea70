"""Reads and edits a program's .sfp section, by the UAPI header and not by our own reader."""

import struct
import zlib
from bisect import bisect_right

from .segments import PT_CFI, PT_LOAD, PT_STACK, Segments

HEADER_SIZE = 64
RECORD_SIZES = {"states": 8, "ranges": 8, "sites": 16, "links": 16, "patches": 8, "classes": 8}


def table_size(counts):
    return 8 * counts["links"] + 4 * counts["patches"]


class Sfp(Segments):
    def __init__(self, program):
        super().__init__(program)
        self.start, self.size = self.header(PT_CFI).offset, self.header(PT_CFI).size
        self.counts = dict(
            zip(RECORD_SIZES, struct.unpack_from("<6I", self.file, self.start + 32), strict=True)
        )

    def offset(self, table, index=0):
        offset = HEADER_SIZE
        for name, size in RECORD_SIZES.items():
            if name == table:
                return offset + index % self.counts[name] * size
            offset += self.counts[name] * size
        raise KeyError(table)

    def records(self, table):
        first = self.start + self.offset(table)
        return self.file[first : first + self.counts[table] * RECORD_SIZES[table]]

    def patch_table(self):
        return self.file[self.start + self.size :][: table_size(self.counts)]

    def state_at(self, address):
        ranges = list(struct.iter_unpack("<II", self.records("ranges")))
        return ranges[bisect_right(ranges, (address, 2**32)) - 1][1]

    def instruction_at(self, address):
        for load in self.headers():
            if load.kind == PT_LOAD and 0 <= address - load.address < load.size:
                return struct.unpack_from("<I", self.file, load.offset + address - load.address)[0]

    def set_word(self, offset, value):
        """Keeps the checksum right, unless that is the word."""
        struct.pack_into("<I", self.file, self.start + offset, value)
        if offset != 4:
            self.set_word(4, zlib.crc32(self.file[self.start + 8 : self.start + self.size]))

    def move_table(self, address, offset, size):
        """Into a new segment, where the program's code will not look for it."""
        self.change(PT_CFI, address=(address - self.header(PT_CFI).size) % 2**64)
        segment = {"offset": offset, "address": address, "size": size, "memory_size": size}
        return self.change(PT_STACK, kind=PT_LOAD, flags=4, **segment)
