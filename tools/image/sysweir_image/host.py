# SPDX-License-Identifier: MIT
"""This machine: where Sysweir is installed, and how other programs are run."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

LLVM = Path("/usr/lib/llvm-19/bin")
#: The date of every file in an image, so that two builds agree.
EPOCH = 946684800
#: Debian keeps mke2fs out of a user's PATH.
PATH = "/usr/bin:/bin:/usr/sbin:/sbin"


class ImageError(Exception):
    pass


@dataclass(frozen=True)
class Installation:
    lib: Path

    @property
    def bin(self) -> Path:
        return self.lib.parent.parent / "bin"

    @property
    def sysembed(self) -> Path:
        return self.bin / "sysembed"

    @property
    def sources(self) -> Path:
        """Recipes, scripts and guest programs, laid out as in the repository."""
        return self.lib / "sources"


def require(tools: Mapping[str, str]) -> None:
    """Takes commands, each with the Debian package that has it."""
    missing = {package for tool, package in tools.items() if not shutil.which(tool, path=PATH)}
    if missing:
        raise ImageError(f"this needs more packages: apt-get install {' '.join(sorted(missing))}")


def run(
    *command: str | Path,
    stdin: str = "",
    cwd: Path | None = None,
    variables: Mapping[str, str] | None = None,
    log: Path | None = None,
) -> str:
    """Returns the output. A failure is reported in its own last words, and kept whole in `log`."""
    result = subprocess.run(
        command,
        input=stdin,
        cwd=cwd,
        env={**os.environ, "PATH": PATH, "LC_ALL": "C.UTF-8", **(variables or {})},
        capture_output=True,
        text=True,
        errors="surrogateescape",
        check=False,
    )
    if result.returncode:
        said = "\n".join((result.stdout[-4000:] + result.stderr).splitlines()[-30:])
        if log:
            log.write_text(result.stdout + result.stderr, errors="surrogateescape")
            said += f"\nThe whole log is {log}"
        raise ImageError(said or f"{command[0]} ended with status {result.returncode}")
    return result.stdout


def warn(text: str) -> None:
    print(f"sysweir-image: warning: {text}", file=sys.stderr)


@contextlib.contextmanager
def step(name: str) -> Iterator[None]:
    print(f"  {name:<34}", end="", file=sys.stderr, flush=True)
    started = time.monotonic()
    try:
        yield
    except BaseException:
        print("FAILED", file=sys.stderr)
        raise
    print("done in {}:{:02}".format(*divmod(int(time.monotonic() - started), 60)), file=sys.stderr)
