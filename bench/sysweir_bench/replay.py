# SPDX-License-Identifier: MIT
"""Takes each thread of a trace from bench/programs/visits.c through its policy."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from .sysflow import Machine


@dataclass
class _Thread:
    cursor: int | None = None
    #: Its next call is the same one again, unless a handler has made that fail.
    may_restart: str = ""
    last_call: str = ""
    #: The three above, for each handler that it is in.
    interrupted: list[tuple[int | None, str, str]] = field(default_factory=list)
    program: str = ""


class Replay:
    def __init__(self, machines: Mapping[str, Machine]) -> None:
        self._machines = machines
        self._threads: dict[str, _Thread] = {}
        self._early: dict[str, list[str]] = defaultdict(list)
        #: By program, how often a call led to each cursor.
        self.visits: dict[str, Counter[int]] = defaultdict(Counter)

    def _call(self, thread: _Thread, words: str) -> None:
        site, number, thread.program = words.split(maxsplit=2)
        if not (machine := self._machines.get(thread.program)):
            return
        restarts, thread.may_restart, thread.last_call = thread.may_restart == words, "", words
        if not restarts:
            before = machine.start if thread.cursor is None else thread.cursor
            thread.cursor = machine.after_call(before, int(site), int(number))
            self.visits[thread.program][thread.cursor] += 1

    def _step(self, task: str, line: str) -> None:
        thread = self._threads[task]
        event, _, words = line.partition(" ")
        if event == "call":
            self._call(thread, words)
        elif event == "restart":
            thread.may_restart = thread.last_call
        elif event == "resume":
            thread.may_restart = ""
        elif event == "signal" and thread.cursor is not None:
            thread.interrupted.append((thread.cursor, thread.may_restart, thread.last_call))
            thread.cursor = self._machines[thread.program].after_signal(thread.cursor)
            thread.may_restart = ""
        elif event == "sigreturn" and thread.interrupted:
            thread.cursor, thread.may_restart, thread.last_call = thread.interrupted.pop()
        elif event == "exec":
            self._threads[task] = _Thread()
        elif event == "child":
            self._threads[words] = replace(thread, interrupted=list(thread.interrupted))
            for earlier in self._early.pop(words, ()):
                self._step(words, earlier)

    def run(self, lines: Iterable[str]) -> dict[str, Counter[int]]:
        for line in lines:
            task, _, rest = line.partition(" ")
            if not self._threads:
                self._threads[task] = _Thread()
            # A child may be seen before its parent has told of it.
            if task in self._threads:
                self._step(task, rest)
            else:
                self._early[task].append(rest)
        return self.visits
