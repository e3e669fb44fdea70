"""Edits a program's policies through its program headers."""

import struct
import zlib
from collections import namedtuple

PT_NULL, PT_LOAD, PT_STACK, PT_FLOW, PT_CFI = 0, 1, 0x6474E551, 0x65535701, 0x65535702
PHDR = struct.Struct("<IIQQQQQQ")
Header = namedtuple("Header", "kind flags offset address physical size memory_size alignment")
PAGE = 65536


def sealed(section):
    """With its size and checksum put right."""
    section = bytearray(section)
    struct.pack_into("<I", section, 16, len(section))
    struct.pack_into("<I", section, 4, zlib.crc32(section[8:]))
    return section


class Segments:
    """Where several headers have one kind, that kind names the last."""

    def __init__(self, program):
        self.file = bytearray(program.read_bytes())
        first, count = struct.unpack_from("<Q16xH", self.file, 32)
        self._places = range(first, first + count * PHDR.size, PHDR.size)

    def headers(self):
        return [Header(*PHDR.unpack_from(self.file, place)) for place in self._places]

    def header(self, kind):
        return [header for header in self.headers() if header.kind == kind][-1]

    def change(self, kind, /, **fields):
        index = max(i for i, header in enumerate(self.headers()) if header.kind == kind)
        PHDR.pack_into(self.file, self._places[index], *self.header(kind)._replace(**fields))
        return self

    def contents(self, kind):
        header = self.header(kind)
        return self.file[header.offset : header.offset + header.size]

    def append(self, contents):
        """Returns their offset, which begins a page."""
        self.file += bytes(-len(self.file) % PAGE) + contents
        return len(self.file) - len(contents)

    def save(self, path):
        path.write_bytes(self.file)
        path.chmod(0o755)
        return path
