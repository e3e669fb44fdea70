"""Programs whose policies are as large as the kernel allows, and as slow to load."""

import struct

from support.filters import ALLOW, FIRST_ARGUMENT, LOAD, NUMBER, RETURN, encode_bpf
from support.segments import PT_CFI, PT_FLOW, Segments, sealed
from support.sfp import HEADER_SIZE, RECORD_SIZES, Sfp, table_size
from support.tools import SYSEMBED, call

MIB = 1 << 20
FLOW_SIZE, FLOW_STATES, FLOW_NUMBERS = 16 * MIB, 16384, 2048
SFP_SIZE, SFP_RECORDS = 128 * MIB, 4 * MIB
PROGRAMS, PROGRAM_LENGTH, SECTIONS = 8, 4096, MIB
FAR = 1 << 30
SALTED = 1


def grow_flow(program, output, size=FLOW_SIZE, count=FLOW_STATES):
    """It keeps its own states, gets more, and may make them in any order."""
    edited = Segments(program)
    old = edited.contents(PT_FLOW)
    (own,) = struct.unpack_from("<I", old, 36)
    states = [state[:3] for state in struct.iter_unpack("<4I", old[64 : 64 + 16 * own])]
    states += [(FAR + 4 * n, n % (FLOW_NUMBERS - 1), 0) for n in range(count - own)]
    rows = (size - 64 - 16 * count) // (count // 8)
    section = sealed(
        old[:36]
        + struct.pack("<7I", count, 0, rows, 0, 0, 0, 0)
        + b"".join(struct.pack("<4I", *state, n % rows) for n, state in enumerate(states))
        + b"\xff" * (rows * count // 8)
    )
    return edited.change(PT_FLOW, offset=edited.append(section), size=len(section)).save(output)


def grow_sfp(program, output, size=SFP_SIZE):
    """The kernel loads it and starts it. Then it dies, as its table is elsewhere."""
    edited = Sfp(program)
    tables = {name: edited.records(name) for name in RECORD_SIZES}
    for name in ("states", "patches", "links"):
        room = (size - HEADER_SIZE - sum(map(len, tables.values()))) // RECORD_SIZES[name]
        more = min(SFP_RECORDS * size // SFP_SIZE - edited.counts[name], room)
        if name == "states":
            # One chain, which is the most that deriving them can cost.
            parents = range(edited.counts[name] - 1, edited.counts[name] - 1 + more)
            tables[name] += b"".join(struct.pack("<IHH", parent, SALTED, 0) for parent in parents)
        else:
            tables[name] += bytes(more * RECORD_SIZES[name])
    counts = {name: len(tables[name]) // RECORD_SIZES[name] for name in tables}
    header = edited.contents(PT_CFI)[:HEADER_SIZE]
    struct.pack_into("<6I", header, 32, *counts.values())
    section = sealed(header + b"".join(tables.values()))
    offset = edited.append(section)
    edited.change(PT_CFI, offset=offset, size=len(section))
    return edited.move_table(FAR, offset, table_size(counts)).save(output)


def grow_filter(program, output):
    """No two programs are alike, and each runs to its end for every number."""
    options = []
    for n in range(PROGRAMS):
        code = [(LOAD, 0, 0, NUMBER)] * (PROGRAM_LENGTH - 2)
        code += [(LOAD, 0, 0, FIRST_ARGUMENT + 4 * n), (RETURN, 0, 0, ALLOW)]
        file = output.with_suffix(f".{n}.bpf")
        file.write_bytes(encode_bpf(code))
        options += ["--bpf", file]
    call(SYSEMBED, "embed", program, *options, "--signed-children", "-o", output)
    return output


def grow_sections(program, output):
    """Each has the filter's name, and must be read to tell that it is none."""
    edited = Segments(program)
    names = edited.append(b"\0.filter\0")
    section = struct.Struct("<IIQQQQIIQQ").pack
    table = edited.append(
        section(0, 0, 0, 0, 0, SECTIONS, 0, 0, 0, 0)
        + section(0, 3, 0, 0, names, 9, 0, 0, 0, 0)
        + section(1, 1, 2, 0, 0, 4, 0, 0, 0, 0) * (SECTIONS - 2)
    )
    struct.pack_into("<Q", edited.file, 40, table)
    struct.pack_into("<HH", edited.file, 60, 0, 1)
    return edited.save(output)
