"""Reads the log of strace."""

import re
from collections import defaultdict


def read_trace(path):
    """The calls that `strace -f` saw, by program. An exec belongs to its caller."""
    running, starting, early, seen = {}, {}, defaultdict(list), defaultdict(set)

    def handle(pid, line):
        match = re.match(r"(?:<\.\.\. )?(\w+)(?:\(| resumed>)", line)
        if not match:
            return
        name, result = match[1], re.search(r"\) += (\d+)$", line)
        seen[running[pid]].add(name)
        if program := re.match(r'execve\("([^"]*)"', line):
            starting[pid] = program[1]
        if name == "execve" and result:
            running[pid] = starting[pid]
        elif name in ("clone", "clone3", "fork", "vfork") and result:
            running[result[1]] = running[pid]
            for earlier in early.pop(result[1], ()):
                handle(result[1], earlier)

    with path.open(errors="replace") as lines:
        for line in lines:
            pid, text = line.rstrip("\n").split(None, 1)
            if not running:
                running[pid] = None
            # A child may be seen before its parent's call has returned.
            handle(pid, text) if pid in running else early[pid].append(text)
    del seen[None]
    return dict(seen)
