# SPDX-License-Identifier: MIT
"""Keeps the guest kernel's log, and shows Sysweir's lines with symbol names."""

import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

_RECORD = re.compile(rb"(?P<priority>\d+),\d+,(?P<microseconds>\d+),[^;]*;(?P<text>.*)")
_ESCAPE = re.compile(rb"\\x([0-9a-f]{2})")
_COMM = re.compile(rb'comm="([^"]*)"')


def _unescape(text: bytes) -> bytes:
    return _ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), text)


class KernelLog:
    def __init__(self, copy: BinaryIO | None, sysembed: Path, args: Sequence[str]) -> None:
        self._copy = copy
        self._sysembed = sysembed
        self._args = args

    def add(self, record: bytes) -> None:
        """Takes one record of /dev/kmsg."""
        match = _RECORD.match(record)
        if not match:
            return
        line = match["text"].replace(b"\\x5c", b"\\") + b"\n"
        self.keep(b"[%12.6f] %s" % (int(match["microseconds"]) / 1e6, line))
        # Priorities from 8 up are those of lines that programs wrote.
        if int(match["priority"]) < 8 and line.startswith(b"sysweir: "):
            sys.stderr.buffer.write(line + self._explain(line))
            sys.stderr.buffer.flush()

    def keep(self, text: bytes) -> None:
        if self._copy:
            self._copy.write(text)
            self._copy.flush()

    def _suspects(self, line: bytes) -> list[Path]:
        """Files that the violating process may have come from. Its build ID decides."""
        comm = _COMM.search(line)
        if not comm:
            return []
        name = _unescape(comm[1]).decode(errors="surrogateescape")
        program = Path(shutil.which(self._args[0]) or self._args[0])
        paths = [program, program.parent / name, Path(name), Path(shutil.which(name) or name)]
        paths += [Path(arg) for arg in self._args[1:] if Path(arg).name.startswith(name)]
        return [
            path for path in dict.fromkeys(path.absolute() for path in paths) if shutil.which(path)
        ]

    def _explain(self, line: bytes) -> bytes:
        for path in self._suspects(line):
            answer = subprocess.run(
                [self._sysembed, "explain", path], input=line, capture_output=True, check=False
            )
            if answer.returncode == 0:
                return answer.stdout
        return b""
