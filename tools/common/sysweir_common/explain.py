# SPDX-License-Identifier: MIT
"""Has sysembed explain lines of the kernel's log."""

import os
import re
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

_ESCAPE = re.compile(rb"\\x([0-9a-f]{2})")
#: What differs between two lines of the same violation.
_VARYING = re.compile(rb"^.*?(?=sysweir: )| pid=\d+| audit\(\S+| ip=\S+")
_EXE = re.compile(rb' exe="([^"]*)"')

#: A file that a process may have come from, and the root that has its libraries.
Suspect = tuple[Path, Path]


class Explainer:
    def __init__(self, sysembed: Path, suspects: Callable[[str], Iterable[Suspect]]) -> None:
        """`suspects` gets the path that a line names. Its build ID then decides."""
        self._sysembed, self._suspects = sysembed, suspects
        #: A program that survives its violations repeats them, and each costs a process.
        self._known: dict[bytes, bytes] = {}

    def explain(self, line: bytes) -> bytes:
        """Empty if no file is the right one."""
        key = _VARYING.sub(b"", line)
        if key not in self._known:
            self._known[key] = self._ask(line)
        return self._known[key]

    def _ask(self, line: bytes) -> bytes:
        exe = found[1] if (found := _EXE.search(line)) else b""
        named = os.fsdecode(_ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), exe))
        for file, root in self._suspects(named):
            command: list[str | Path] = [self._sysembed, "explain", "--root", root, file.absolute()]
            answer = subprocess.run(command, input=line, capture_output=True, check=False)
            if answer.returncode == 0:
                return answer.stdout
        return b""
