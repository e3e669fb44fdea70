# SPDX-License-Identifier: MIT
"""The caller's three streams, which may be closed, non-blocking or never read."""

import contextlib
import os
import select
import signal
import sys
import time
from collections.abc import Iterator
from typing import NoReturn

_NAMES = ("stdin", "stdout", "stderr")


def fill_closed() -> list[int]:
    """Or a file that we open would take such a stream's place. Returns which they were."""
    closed = [number for number, name in enumerate(_NAMES) if getattr(sys, name) is None]
    for number in closed:
        os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
        setattr(sys, _NAMES[number], os.fdopen(number, "w" if number else "r", closefd=False))
    return closed


def read_some(descriptor: int, size: int) -> bytes:
    while True:
        try:
            return os.read(descriptor, size)
        except BlockingIOError:
            select.select([descriptor], [], [])


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


@contextlib.contextmanager
def interrupted_at(deadline: float | None) -> Iterator[None]:
    """Raises TimeoutError then, also out of a write that nobody reads."""

    def expire(*_: object) -> NoReturn:
        raise TimeoutError

    if deadline:
        signal.signal(signal.SIGALRM, expire)
        # Again and again, as whatever catches an OSError catches this too.
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 1e-3), 0.5)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
