# SPDX-License-Identifier: MIT
"""What the guest is to do, and the initramfs that tells it. guest/job.c reads it."""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


class RunnerError(Exception):
    """The runner itself failed, as opposed to the program."""


@dataclass(frozen=True)
class Job:
    args: Sequence[str]
    directory: str
    environment: Mapping[str, str] = field(default_factory=dict)
    writable: Sequence[Path] = ()
    #: The user's ID, the group's, then other groups. Empty for root.
    ids: Sequence[int] = ()
    tools: Path | None = None
    #: Its streams are a terminal of this size, and not pipes.
    terminal: os.terminal_size | None = None
    #: Of an image's service: the file that it writes to, and the port to wait for.
    output: str | None = None
    port: int | None = None
    #: Of a service: all that may be executed, unless that is empty; what may interpret those; and a
    #: program for PR_SET_DENIAL.
    runs: Sequence[str] = ()
    interpreters: Sequence[str] = ()
    denial: bytes = b""
    #: Those of its three streams that it starts without.
    closed: Sequence[int] = ()

    def _entries(self) -> Iterator[str]:
        yield f"d{self.directory}"
        yield from (f"a{arg}" for arg in self.args)
        yield from (f"e{name}={value}" for name, value in self.environment.items())
        yield from (f"w{path}" for path in self.writable)
        yield from (f"i{number}" for number in self.ids)
        yield from (f"r{path}" for path in self.runs)
        yield from (f"l{path}" for path in self.interpreters)
        size = self.terminal and f"{self.terminal.lines} {self.terminal.columns}"
        optional = {"t": self.tools, "y": size, "o": self.output, "p": self.port}
        optional["n"] = self.denial.hex()
        optional["c"] = "".join(map(str, self.closed))
        yield from (f"{kind}{value}" for kind, value in optional.items() if value)

    def encode(self) -> bytes:
        return b"".join(os.fsencode(entry) + b"\0" for entry in self._entries())


def cpio_archive(files: Mapping[str, bytes]) -> bytes:
    """An initramfs. The kernel also takes several, one after another."""
    members = {**files, "TRAILER!!!": b""}
    return b"".join(_cpio_member(name, data) for name, data in members.items())


def _cpio_member(name: str, data: bytes) -> bytes:
    """In the "newc" format."""
    fields = (0, stat.S_IFREG | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
    header = ("070701" + "".join(f"{value:08x}" for value in fields) + name + "\0").encode()
    return b"".join(part + bytes(-len(part) % 4) for part in (header, data))
