# SPDX-License-Identifier: MIT
"""The serial port between the host and guest/init.c."""

import contextlib
import enum
import select
import socket
import struct

from sysweir_common.streams import read_some

_HEADER = struct.Struct("<II")
_CHUNK = 1 << 16


class Frame(enum.Enum):
    READY = ord("r")
    STDOUT = ord("1")
    STDERR = ord("2")
    LOG = ord("k")
    CHANGES = ord("c")
    STATUS = ord("s")
    FAILURE = ord("f")


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            part = self._connection.recv(size - len(data))
            if not part:
                raise ConnectionResetError
            data += part
        return data

    def has_data(self, seconds: float) -> bool:
        """Waits that long at most. The guest's end counts as data."""
        return bool(select.select([self._connection], [], [], seconds)[0])

    def receive(self) -> tuple[Frame, bytes]:
        """Raises ConnectionResetError if the guest has gone."""
        kind, size = _HEADER.unpack(self._read(_HEADER.size))
        return Frame(kind), self._read(size)

    def feed(self, descriptor: int) -> None:
        """Sends all of a file as the program's input. Blocks while the program does not read."""
        with contextlib.suppress(OSError):
            while data := read_some(descriptor, _CHUNK):
                self._connection.sendall(_HEADER.pack(0, len(data)) + data)
        with contextlib.suppress(OSError):
            self._connection.sendall(_HEADER.pack(0, 0))
