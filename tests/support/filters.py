"""Exec filters, as sysembed makes them."""

import json
import struct

from .tools import SYSEMBED, call

TYPES = ("xfilter", "seccomp")
ALLOW, ERRNO = 0x7FFF0000, 0x00050000
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
NUMBER, FIRST_ARGUMENT = 0, 16
GETSID = {"x86_64": 124, "aarch64": 156}


def embed(program, syscalls, output, *options):
    policy = output.with_name(f"{output.name}.json")
    policy.write_text(json.dumps(list(syscalls)))
    options += ("--policy", policy, "--signed-children")
    call(SYSEMBED, "embed", program, *options, "-o", output)
    return output


def encode_bpf(code):
    return b"".join(struct.pack("<HBBI", *instruction) for instruction in code)


def bpf_refusing(conditions, error):
    """A program that answers `error` if each word of seccomp_data has the given value."""
    code = []
    for left, (offset, value) in zip(
        range(len(conditions), 0, -1), conditions.items(), strict=True
    ):
        code += [(LOAD, 0, 0, offset), (JUMP_IF_EQUAL, 0, 2 * left - 1, value)]
    code += [(RETURN, 0, 0, ERRNO | error), (RETURN, 0, 0, ALLOW)]
    return encode_bpf(code)
