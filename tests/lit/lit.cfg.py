import os
from pathlib import Path

import lit.formats

top = Path(__file__).resolve().parents[2]
arch = lit_config.params["arch"]

config.name = "Sysweir"
config.test_format = lit.formats.ShTest()
config.suffixes = [".c", ".s"]
config.test_exec_root = lit_config.params["output"]
config.environment["PATH"] = os.pathsep.join(
    [str(top / "build/bin"), "/usr/lib/llvm-19/bin", "/usr/bin", "/bin"]
)
config.substitutions += [
    ("%cc", f"sysweir-cc --target={arch}-linux-musl"),
    # One line for each system call: its name, a colon, and those that may follow.
    ("%next", f"/usr/bin/python3 {Path(__file__).with_name('next.py')}"),
]
