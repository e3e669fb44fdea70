# SPDX-License-Identifier: MIT
"""Keeps the guest kernel's log, and shows Sysweir's lines with symbol names."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from sysweir_common.streams import write_all

_RECORD = re.compile(rb"(?P<priority>\d+),\d+,(?P<microseconds>\d+),[^;]*;(?P<text>.*)")
_SECCOMP = b"audit: type=1326 "
_ESCAPE = re.compile(rb"\\x([0-9a-f]{2})")
#: What differs between two lines of the same violation.
_VARYING = re.compile(rb" pid=\d+| audit\(\S+| ip=\S+")
_EXE = re.compile(rb' exe="([^"]*)"')


def _unescape(text: bytes) -> bytes:
    return _ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), text)


class KernelLog:
    def __init__(
        self, copy: BinaryIO | None, sysembed: Path, args: Sequence[str], debug: Path | None
    ) -> None:
        self._copy = copy
        self._sysembed = sysembed
        self._args = args
        #: An image's unstripped programs.
        self._debug = debug
        #: A program that survives its violations repeats them, and each costs a process.
        self._explanations: dict[bytes, bytes] = {}

    def add(self, record: bytes) -> None:
        """Takes one record of /dev/kmsg."""
        match = _RECORD.match(record)
        if not match:
            return
        line = match["text"].replace(b"\\x5c", b"\\") + b"\n"
        self.keep(b"[%12.6f] %s" % (int(match["microseconds"]) / 1e6, line))
        # Priorities from 8 up are those of lines that programs wrote.
        if int(match["priority"]) < 8 and line.startswith((b"sysweir: ", _SECCOMP)):
            self._show(line + self._explain(line))
        elif self._debug and line.startswith(b"sysweir-init: "):
            self._show(line)

    @staticmethod
    def _show(text: bytes) -> None:
        # A terminal may be in raw mode.
        write_all(2, text.replace(b"\n", b"\r\n") if os.isatty(2) else text)

    def keep(self, text: bytes) -> None:
        if self._copy:
            self._copy.write(text)
            self._copy.flush()

    def _suspects(self, line: bytes) -> list[Path]:
        """Files that the violating process may have come from. Its build ID decides."""
        exe = _EXE.search(line)
        named = os.fsdecode(_unescape(exe[1])) if exe else ""
        if not self._debug:
            program = shutil.which(self._args[0]) or self._args[0]
            return [Path(path) for path in dict.fromkeys((named, program)) if os.path.isfile(path)]
        own = self._debug / named.lstrip("/")
        return [own] if own.is_file() else sorted(p for p in self._debug.rglob("*") if p.is_file())

    def _explain(self, line: bytes) -> bytes:
        key = _VARYING.sub(b"", line)
        if key not in self._explanations:
            self._explanations[key] = self._ask_sysembed(line)
        return self._explanations[key]

    def _ask_sysembed(self, line: bytes) -> bytes:
        root = ["--root", str(self._debug)] if self._debug else []
        for path in self._suspects(line):
            answer = subprocess.run(
                [self._sysembed, "explain", *root, path], input=line, capture_output=True, check=False
            )
            if answer.returncode == 0:
                return answer.stdout
        return b""
