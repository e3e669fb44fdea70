# SPDX-License-Identifier: MIT
"""What sysweir-run, sysweir-image and the benchmarks do alike as commands."""

import argparse
import signal
import sys
from pathlib import Path

SIGNALLED = 128


def add_version(parser: argparse.ArgumentParser, command: str, directory: Path) -> None:
    """The directory holds the file VERSION."""
    version = (directory / "VERSION").read_text().strip()
    parser.add_argument("--version", action="version", version=f"{command} {version}")


def exit_on_signals() -> None:
    """Through an exception, so that guests and half-made files are cleaned up."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # As under nohup.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(SIGNALLED + received))


def printable(text: str) -> str:
    """A file's name must not drive the terminal."""
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)


def describe(error: Exception) -> str:
    """A system call's failure as other commands word it, without Python's "[Errno 2]"."""
    if isinstance(error, OSError) and error.strerror and error.filename and not error.filename2:
        return printable(f"{error.filename}: {error.strerror}")
    return "\n".join(map(printable, str(error).split("\n")))
