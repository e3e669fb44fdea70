"""Reads and edits a program's .sfp section, by the UAPI header and not by our own reader."""

import struct
import zlib
from bisect import bisect_right

PT_LOAD, PT_FLOW, PT_CFI = 1, 0x65535701, 0x65535702
PHDR = struct.Struct("<IIQQQQQQ")
HEADER_SIZE = 64
RECORD_SIZES = {"states": 8, "ranges": 8, "sites": 16, "links": 16, "patches": 8, "classes": 8}


class Sfp:
    def __init__(self, program):
        self.file = bytearray(program.read_bytes())
        (first,), (count,) = (
            struct.unpack_from("<Q", self.file, 32),
            struct.unpack_from("<H", self.file, 56),
        )
        # Of several with one type, the last.
        places = range(first, first + count * PHDR.size, PHDR.size)
        self.headers = [PHDR.unpack_from(self.file, place) for place in places]
        self.phdrs = {PHDR.unpack_from(self.file, place)[0]: place for place in places}
        _, _, self.start, _, _, self.size, _, _ = PHDR.unpack_from(self.file, self.phdrs[PT_CFI])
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

    def patch_table(self):
        size = 8 * self.counts["links"] + 4 * self.counts["patches"]
        return self.file[self.start + self.size :][:size]

    def state_at(self, address):
        data = self.file[self.start + self.offset("ranges") :][: 8 * self.counts["ranges"]]
        ranges = list(struct.iter_unpack("<II", data))
        return ranges[bisect_right(ranges, (address, 2**32)) - 1][1]

    def instruction_at(self, address):
        for kind, _, offset, start, _, size, _, _ in self.headers:
            if kind == PT_LOAD and 0 <= address - start < size:
                return struct.unpack_from("<I", self.file, offset + address - start)[0]

    def set_word(self, offset, value):
        """Keeps the checksum right, unless that is the word."""
        struct.pack_into("<I", self.file, self.start + offset, value)
        if offset != 4:
            self.set_word(4, zlib.crc32(self.file[self.start + 8 : self.start + self.size]))

    def set_phdr_word(self, kind, offset, value):
        struct.pack_into("<I", self.file, self.phdrs[kind] + offset, value)

    def save(self, path):
        path.write_bytes(self.file)
        path.chmod(0o755)
        return path
