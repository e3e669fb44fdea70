# SPDX-License-Identifier: MIT
"""sysweir-image explain: a device's violations, with functions, source lines and remedies."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from sysweir_common import image
from sysweir_common.command import printable
from sysweir_common.explain import Explainer, Suspect

from .host import Installation, run


def _suspects(images: list[Path], exe: str, scratch: Path) -> Iterator[Suspect]:
    """A stock program has no debug file, but the root has its policy."""
    for directory in images:
        if (own := directory / image.DEBUG / exe.lstrip("/")).is_file():
            yield own, directory / image.DEBUG
        elif re.fullmatch(r"(/[\w.+@-]+)+", exe):
            (copy := scratch / os.path.basename(exe)).unlink(missing_ok=True)
            request = f"dump {exe} {copy.name}"
            run("debugfs", "-R", request, (directory / image.DISK).absolute(), cwd=scratch)
            yield copy, scratch


def explain(log: Iterable[bytes], images: list[Path], here: Installation) -> bool:
    """Returns whether the log has a line of Sysweir's, and each violation was explained."""
    for directory in images:
        image.Image.load(directory)
    answers = []
    with tempfile.TemporaryDirectory() as scratch:
        explainer = Explainer(here.sysembed, lambda exe: _suspects(images, exe, Path(scratch)))
        for line in (line for line in log if b"sysweir: " in line):
            # /dev/kmsg has escaped the kernel's own escapes.
            line = line.strip().replace(b"\\x5c", b"\\")
            print(printable(os.fsdecode(line)))
            answer = explainer.explain(line) if b"sysweir: violation " in line else b""
            answers.append(bool(answer) or b"sysweir: violation " not in line)
            advice = (
                "" if answers[-1] else "  no image here has that program: name the one that ran\n"
            )
            print(answer.decode(errors="replace") or advice, end="", flush=True)
    if not answers:
        print("The log has no line of Sysweir's.")
    return bool(answers) and all(answers)
