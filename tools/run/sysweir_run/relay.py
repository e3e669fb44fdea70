# SPDX-License-Identifier: MIT
"""Carries the streams, the log and the status between the guest and the caller."""

import contextlib
import os
import re
import sys
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator

from sysweir_common.command import printable
from sysweir_common.job import RunnerError
from sysweir_common.streams import interrupted_at, write_all

from .channel import Frame
from .kernel_log import KernelLog
from .qemu import Guest

TIMED_OUT = 124
BOOT_SECONDS = 120
_QUIET_SECONDS = 3
_TO_SEE_MORE = "'--append loglevel=7 --log FILE' keeps all that its kernel says"


@contextlib.contextmanager
def raw_terminal() -> Iterator[None]:
    """Every key goes to the guest's own terminal, Ctrl-C too."""
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSANOW, before)


def _is_watched() -> bool:
    """Whether stderr is a terminal, and we are in its foreground."""
    try:
        return os.tcgetpgrp(2) == os.getpgrp()
    except OSError:
        return False


def _show_boot(guest: Guest, until: float) -> None:
    """Counts the seconds of a slow boot, and leaves no trace before the program's output."""
    started, line = time.monotonic(), ""
    while _is_watched() and time.monotonic() + 1 < until and not guest.channel.has_data(1):
        if (passed := time.monotonic() - started) >= _QUIET_SECONDS:
            line = f"sysweir-run: starting the guest, {passed:.0f} s"
            print(line, end="\r", file=sys.stderr, flush=True)
    if line:
        print(" " * len(line), end="\r", file=sys.stderr, flush=True)


def _last_words(guest: Guest, log: KernelLog) -> str:
    console = guest.console.read_bytes()
    log.keep(console)
    # What follows a panic's own line is only where it was raised, and would push the cause out.
    text = re.sub(r"(?s)(Kernel panic[^\n]*).*", r"\1", console.decode(errors="replace"))
    return "".join(f"\n{line}" for line in text.splitlines()[-30:])


def _tell_of_changes(data: bytes) -> None:
    """The guest counts the changed files, and names one. Only a person needs to hear of it."""
    count, _, path = os.fsdecode(data).partition(" ")
    if os.isatty(2):
        more = f" and {int(count) - 1} more" * (count != "1")
        line = f"sysweir-run: changes to {printable(path)}{more} were not kept: see --rw\n"
        write_all(2, line.encode())


def _carry(guest: Guest, log: KernelLog, ready: Callable[[], object]) -> int:
    boot_deadline, is_up = time.monotonic() + BOOT_SECONDS, False
    _show_boot(guest, boot_deadline)
    streams = {Frame.STDOUT: 1, Frame.STDERR: 2}
    while True:
        if not is_up and not guest.channel.has_data(max(boot_deadline - time.monotonic(), 0)):
            cause = f"the guest did not boot in {BOOT_SECONDS} seconds"
            raise RunnerError(f"{cause}; {_TO_SEE_MORE}{_last_words(guest, log)}")
        try:
            kind, data = guest.channel.receive()
        except ConnectionResetError:
            cause = "the guest stopped before the program had ended"
            raise RunnerError(f"{cause}; {_TO_SEE_MORE}{_last_words(guest, log)}") from None

        if kind in streams:
            write_all(streams[kind], data)
        elif kind is Frame.LOG:
            log.add(data)
        elif kind is Frame.CHANGES:
            _tell_of_changes(data)
        elif kind is Frame.READY:
            is_up = True
            ready()
            threading.Thread(target=guest.channel.feed, args=[0], daemon=True).start()
        elif kind is Frame.FAILURE:
            raise RunnerError(f"in the guest: {data.decode(errors='replace')}")
        else:
            return data[0]


def relay(guest: Guest, log: KernelLog, deadline: float | None, ready: Callable[[], object]) -> int:
    with contextlib.suppress(TimeoutError), interrupted_at(deadline):
        return _carry(guest, log, ready)
    # The reader that has stalled may be this stream's.
    with contextlib.suppress(TimeoutError), interrupted_at(time.monotonic() + 1):
        write_all(2, b"sysweir-run: timed out: a larger --timeout gives it longer\n")
    return TIMED_OUT
