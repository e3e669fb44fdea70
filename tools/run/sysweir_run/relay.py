# SPDX-License-Identifier: MIT
"""Carries the streams, the log and the status between the guest and the caller."""

import contextlib
import sys
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator

from .channel import Frame
from .job import RunnerError
from .kernel_log import KernelLog
from .qemu import Guest

TIMED_OUT = 124
BOOT_SECONDS = 120


@contextlib.contextmanager
def raw_terminal() -> Iterator[None]:
    """Every key goes to the guest's own terminal, Ctrl-C too."""
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSANOW, before)


def relay(guest: Guest, log: KernelLog, deadline: float | None, ready: Callable[[], object]) -> int:
    boot_deadline = time.monotonic() + BOOT_SECONDS
    waiting_until: float | None = min(boot_deadline, deadline or boot_deadline)
    streams = {Frame.STDOUT: sys.stdout, Frame.STDERR: sys.stderr}
    while True:
        try:
            kind, data = guest.channel.receive(waiting_until)
        except TimeoutError:
            if waiting_until != deadline:
                raise RunnerError(f"the guest did not boot in {BOOT_SECONDS} seconds") from None
            print("sysweir-run: timed out", file=sys.stderr)
            return TIMED_OUT
        except ConnectionResetError:
            console = guest.console.read_bytes()
            log.keep(console)
            tail = "\n".join(console.decode(errors="replace").splitlines()[-30:])
            raise RunnerError(f"the guest stopped before the program had ended\n{tail}") from None

        if kind in streams:
            streams[kind].buffer.write(data)
            streams[kind].buffer.flush()
        elif kind is Frame.LOG:
            log.add(data)
        elif kind is Frame.READY:
            waiting_until = deadline
            ready()
            threading.Thread(target=guest.channel.feed, args=[0], daemon=True).start()
        elif kind is Frame.FAILURE:
            raise RunnerError(f"in the guest: {data.decode(errors='replace')}")
        else:
            return data[0]
