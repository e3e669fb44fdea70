#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""argument-widths.py LINUX ARCH: print how many bytes each system call reads of each argument.

A line has an entry point and a character for each argument: its width, or a hyphen for a pointer.
Where the kernel's configuration chooses among definitions that differ, it is a hyphen too.
"""

import re
import sys
from collections import defaultdict
from itertools import zip_longest
from pathlib import Path

GENERIC = "block drivers/char drivers/pci fs io_uring ipc kernel mm net security"
DEFINITION = re.compile(r"^SYSCALL_DEFINE[0-6]\(([^)]*)\)", re.MULTILINE)
TYPES = {
    "2": "umode_t",
    "4": "clockid_t enum gid_t int key_serial_t key_t mqd_t pid_t qid_t rwf_t s32 timer_t u32 "
    "uid_t uint32_t unsigned",
    "8": "aio_context_t loff_t long off_t size_t u64",
}
WIDTHS = {name: width for width, names in TYPES.items() for name in names.split()}


def width_of(declared: str) -> str:
    known = [WIDTHS.get(word.lstrip("_"), "") for word in declared.split()]
    return "-" if "*" in declared else max(known) or "-"


def main(linux: str, arch: str) -> None:
    found = defaultdict(list)
    for directory in (*GENERIC.split(), f"arch/{arch}"):
        for source in Path(linux, directory).rglob("*.c"):
            if "um" in source.relative_to(linux).parts:
                continue
            for fields in DEFINITION.findall(source.read_text(errors="replace")):
                name, *parameters = fields.split(",")
                found[name].append([width_of(declared) for declared in parameters[::2]])
    for name, definitions in sorted(found.items()):
        columns = (set(column) for column in zip_longest(*definitions, fillvalue="-"))
        print(f"sys_{name}", "".join(c.pop() if len(c) == 1 else "-" for c in columns))


if __name__ == "__main__":
    main(*sys.argv[1:])
