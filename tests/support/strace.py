"""Reads the log of strace."""

import re
from collections import defaultdict

# For strace: the calls that a filter has rules for, with their arguments as numbers.
RAW_ARGUMENTS = (
    "-eraw=clone,ioctl,mmap,mprotect,open,open_by_handle_at,openat,personality,pkey_mprotect,"
    "sendmmsg,sendmsg,sendto,shmat,socket,socketpair,unshare"
)


def read_trace(path):
    """The calls that `strace -f` saw, by program. An exec belongs to its caller."""
    return {program: {name for name, _ in calls} for program, calls in read_calls(path).items()}


def outside_rules(calls, policy):
    """Those of read_calls() that the policy's rules refuse."""

    def meets(value, rule):
        rule = rule if isinstance(rule, dict) else {"mask": 0xFFFFFFFF, "value": rule}
        return value & rule["mask"] == rule["value"]

    return [
        (name, values)
        for name, values in calls
        for index, rules in policy["arguments"].get(name, {}).items()
        if values and not any(meets(values[int(index)], rule) for rule in rules)
    ]


def read_calls(path):
    """The same, each with its arguments if strace has printed them raw."""
    running, starting, early, seen = {}, {}, defaultdict(list), defaultdict(set)

    def handle(pid, line):
        match = re.match(r"(?:<\.\.\. )?(\w+)(?:\(| resumed>)", line)
        if not match:
            return
        name, result = match[1], re.search(r"\) += (0x[\da-f]+|\d+)$", line)
        raw = re.match(r"\w+\(((?:(?:0x[\da-f]+|0)(?:, )?)+)(?:\)| <unf)", line)
        seen[running[pid]].add(
            (name, tuple(int(n, 0) for n in re.findall(r"\w+", raw[1] if raw else "")))
        )
        if program := re.match(r'execve\("([^"]*)"', line):
            starting[pid] = program[1]
        if name == "execve" and result:
            running[pid] = starting[pid]
        elif name in ("clone", "clone3", "fork", "vfork") and result:
            running[child := str(int(result[1], 0))] = running[pid]
            for earlier in early.pop(child, ()):
                handle(child, earlier)

    with path.open(errors="replace") as lines:
        for line in lines:
            pid, text = line.rstrip("\n").split(None, 1)
            if not running:
                running[pid] = None
            # A child may be seen before its parent's call has returned.
            handle(pid, text) if pid in running else early[pid].append(text)
    del seen[None]
    return dict(seen)
