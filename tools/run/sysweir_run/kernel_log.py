# SPDX-License-Identifier: MIT
"""Keeps the guest kernel's log, and shows Sysweir's lines with symbol names."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from sysweir_common.explain import Explainer, Suspect
from sysweir_common.streams import write_all

_RECORD = re.compile(rb"(?P<priority>\d+),\d+,(?P<microseconds>\d+),[^;]*;(?P<text>.*)")
_SECCOMP = b"audit: type=1326 "


class KernelLog:
    def __init__(
        self, copy: BinaryIO | None, sysembed: Path, args: Sequence[str], debug: Path | None
    ) -> None:
        self._copy = copy
        self._args = args
        #: An image's unstripped programs.
        self._debug = debug
        self._explainer = Explainer(sysembed, self._suspects)

    def add(self, record: bytes) -> None:
        """Takes one record of /dev/kmsg."""
        match = _RECORD.match(record)
        if not match:
            return
        line = match["text"].replace(b"\\x5c", b"\\") + b"\n"
        self.keep(b"[%12.6f] %s" % (int(match["microseconds"]) / 1e6, line))
        # Priorities from 8 up are those of lines that programs wrote.
        if int(match["priority"]) < 8 and line.startswith((b"sysweir: ", _SECCOMP)):
            self._show(line + self._explainer.explain(line))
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

    def _suspects(self, exe: str) -> list[Suspect]:
        if debug := self._debug:
            own = debug / exe.lstrip("/")
            files = [own] if own.is_file() else sorted(p for p in debug.rglob("*") if p.is_file())
            return [(file, debug) for file in files]
        paths = dict.fromkeys((exe, shutil.which(self._args[0]) or self._args[0]))
        return [(Path(path), Path("/")) for path in paths if os.path.isfile(path)]
