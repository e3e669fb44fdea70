"""How to build programs/every_number.c, and how it answers."""

import random
import signal

from .tools import TOP

MARK = 0x5EED
AGREES = {"x86_64": 128 + signal.SIGILL, "aarch64": 128 + signal.SIGTRAP}
DISAGREES = 128 + signal.SIGSEGV
# By size. A jump in BPF spans at most 255 instructions.
RANDOM_SETS = {
    size: sorted(random.Random(size).sample(range(1024), size)) for size in (0, 1, 255, 256, 257)
}


def compiler_arguments(numbers):
    """The numbers must be in order."""
    allowed = "-DALLOWED=" + "".join(f"{number}," for number in numbers)
    return TOP / "tests/programs/every_number.c", "-static", "-nostdlib", f"-DMARK={MARK}", allowed
