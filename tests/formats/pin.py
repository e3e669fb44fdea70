#!/usr/bin/python3
"""pin.py VERSION: stores what today's tools make of program.c, in a new folder of that name.

Run it once, when a format gets a new version. The folders of earlier ones never change.
"""

import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from support.filters import NUMBER, bpf_refusing  # noqa: E402
from support.listing import to_listing  # noqa: E402
from support.tools import SYSEMBED, call, cc  # noqa: E402

LEVELS = {"x86_64": ["flow"], "aarch64": ["flow", "cfi"]}
LINK = ("-static", "-nostdlib")


def make(arch):
    """In the current directory, so that no path of this machine is stored."""
    Path("more.bpf").write_bytes(bpf_refusing({NUMBER: 500}, 1))
    for level in LEVELS[arch]:
        cc(arch, "-O2", f"-fsysweir={level}", "-c", HERE / "program.c", "-o", f"{level}.o")
        cc(arch, f"-fsysweir={level}", *LINK, f"{level}.o", "-o", level)
        yield from (f"{level}.o", level)
    cc(arch, "-O2", "-fsysweir=none", *LINK, HERE / "program.c", "-o", "stock")
    call(SYSEMBED, "extract", "--root", ".", "/stock", "-o", "policy.json")
    call(SYSEMBED, "inject", "stock", "-o", "injected")
    Path("open.json").write_text('{"syscalls": [], "complete": false, "gaps": ["on purpose"]}')
    policies = ("--policy", "policy.json", "--policy", "open.json", "--allow-incomplete")
    call(SYSEMBED, "embed", "stock", "--root", ".", *policies, "--bpf", "more.bpf", "-o", "set")
    yield from ("policy.json", "injected", "set")


def main(version):
    folder = HERE / version
    folder.mkdir()
    shutil.copy(HERE / "spec.toml", folder)
    for arch in LEVELS:
        (folder / arch).mkdir()
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            for file in map(Path, make(arch)):
                if file.suffix == ".json":
                    shutil.copy(file, folder / arch)
                else:
                    (folder / arch / f"{file}.hex").write_text(to_listing(file.read_bytes()))


if __name__ == "__main__":
    main(*sys.argv[1:])
