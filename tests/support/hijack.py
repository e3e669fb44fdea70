"""Builds tests/programs/hijacked.c, and writes its attacker's requests."""

import re
import struct

from .batch import shell_words
from .segments import PT_FLOW, Segments, sealed
from .tools import LLVM, TOP, call, cc

SOURCE = TOP / "tests/programs/hijacked.c"
# Probes would write over the frames that start-up has left.
FLAGS = ("-O2", "-g", "-fno-pie", "-no-pie", "-fno-stack-clash-protection")
HONEST = ["m", "s", "r", "u", "i", "?", "r"]
_RULE_SIZE, _HEADER_SIZE = 24, 64


def build(arch, output, *flags):
    cc(arch, *FLAGS, "-static", *flags, SOURCE, "-o", output)
    return output


def addresses_in(program):
    """A dynamic program's library functions are at their PLT entries."""
    symbols = call(LLVM / "llvm-nm", "--defined-only", program).stdout
    code = call(LLVM / "llvm-objdump", "-d", "--section=.plt", program, status=None).stdout
    found = re.findall(r"^(\w+) . (\w+)$", symbols, re.MULTILINE)
    found += re.findall(r"^(\w+) <(\w+)@plt>:", code, re.MULTILINE)
    return {name: int(address, 16) for address, name in found}


def requests_for(program, lines):
    """Each {symbol} or {symbol+offset} becomes its address."""
    addresses = addresses_in(program)
    text = "".join(f"{line}\n" for line in lines)
    return re.sub(r"{(\w+)(\+\d+)?}", lambda m: str(addresses[m[1]] + int(m[2] or 0)), text)


def command_for(program, lines, symbols=None):
    text = requests_for(symbols or program, lines)
    return f"{shell_words('printf', '%s', text)} >/dev/shm/in; exec {program} </dev/shm/in"


def weakened(program, output, *, keeps_rules):
    """Without splits, and so without phases; and unless it keeps them, without rules."""
    file = Segments(program)
    section = file.contents(PT_FLOW)
    states, landings, rows, rules = struct.unpack_from("<3I8xI", section, 36)
    size = _HEADER_SIZE + 16 * states + 8 * landings + rows * ((states + 63) // 64 * 8)
    lists = (struct.unpack_from("<I", section, size + n * _RULE_SIZE)[0] for n in range(rules))
    rules = sum(number < states for number in lists) * keeps_rules
    struct.pack_into("<I4x", section, 56, rules)
    section = sealed(section[: size + rules * _RULE_SIZE])
    offset = file.header(PT_FLOW).offset
    file.file[offset : offset + len(section)] = section
    return file.change(PT_FLOW, size=len(section), memory_size=len(section)).save(output)
