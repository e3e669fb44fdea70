"""Small systems around this machine's own libc."""

import re
import shutil
from pathlib import Path

from .stock import gcc
from .tools import call

# Calls that nothing in libc makes, so that each marks the one file that has it.
MARKS = ("acct", "swapon", "swapoff", "syncfs", "vhangup", "mincore")


class System:
    def __init__(self, root):
        self.root = root
        self.copy("/bin/true")

    def path(self, inner):
        (path := self.root / inner.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        return path

    def copy(self, *programs):
        """With their libraries."""
        for program in programs:
            for file in (program, *re.findall(r"(/\S+) \(", call("ldd", program).stdout)):
                shutil.copy(file, self.path(str(file)))

    def write(self, inner, text, mode=0o644):
        self.path(inner).write_text(text)
        self.path(inner).chmod(mode)

    def program(self, inner, body, *flags, before=""):
        text = f"#include <dlfcn.h>\n{before}\nint main(int count, char **words) {{ {body} }}"
        return self._built(text, inner, *flags)

    def library(self, inner, text, *flags):
        flags += ("-shared", "-fPIC", f"-Wl,-soname={Path(inner).name}")
        return self._built(f"#include <dlfcn.h>\n{text}", inner, *flags)

    def plugin(self, inner, mark, more=""):
        return self.library(inner, f"int init(void) {{ {more} return {mark}(0, 0, 0); }}")

    def _built(self, text, inner, *flags):
        output = gcc("x86_64", text, self.path(inner), "-Wl,--no-as-needed", *flags)
        output.with_name(f"{output.name}.c").unlink()
        return output
