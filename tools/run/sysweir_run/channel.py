# SPDX-License-Identifier: MIT
"""The serial port between the host and guest/init.c."""

import contextlib
import enum
import os
import select
import socket
import struct
import time

_HEADER = struct.Struct("<II")
_CHUNK = 1 << 16


class Frame(enum.Enum):
    READY = ord("r")
    STDOUT = ord("1")
    STDERR = ord("2")
    LOG = ord("k")
    STATUS = ord("s")
    FAILURE = ord("f")


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def _read(self, size: int, deadline: float | None) -> bytes:
        data = b""
        while len(data) < size:
            left = None if deadline is None else deadline - time.monotonic()
            if (left is not None and left < 0) or not select.select(
                [self._connection], [], [], left
            )[0]:
                raise TimeoutError
            part = self._connection.recv(size - len(data))
            if not part:
                raise ConnectionResetError
            data += part
        return data

    def has_data(self, seconds: float) -> bool:
        """Waits that long at most. The guest's end counts as data."""
        return bool(select.select([self._connection], [], [], seconds)[0])

    def receive(self, deadline: float | None) -> tuple[Frame, bytes]:
        """Raises TimeoutError, or ConnectionResetError if the guest has gone."""
        kind, size = _HEADER.unpack(self._read(_HEADER.size, deadline))
        return Frame(kind), self._read(size, deadline)

    def feed(self, descriptor: int) -> None:
        """Sends all of a file as the program's input. Blocks while the program does not read."""
        with contextlib.suppress(OSError):
            while data := os.read(descriptor, _CHUNK):
                self._connection.sendall(_HEADER.pack(0, len(data)) + data)
        with contextlib.suppress(OSError):
            self._connection.sendall(_HEADER.pack(0, 0))
