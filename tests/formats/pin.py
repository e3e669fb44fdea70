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
sys.path[:0] = [str(HERE.parents[1] / part) for part in ("tests", "tools/common", "tools/image")]

from support.filters import NUMBER, bpf_refusing  # noqa: E402
from support.formats import LOADER, signed_part_of_update  # noqa: E402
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
    call(SYSEMBED, "embed", "stock", "--root", ".", "--deny", "exec", "-o", "denying")
    yield "denying"

    loader = Path(LOADER.lstrip("/"))
    loader.parent.mkdir(parents=True)
    plain = ("-O2", "-fsysweir=none", "-nostdlib")
    cc(arch, *plain, "-shared", f"-Wl,-e,_start,-soname,{LOADER}", HERE / "loader.c", "-o", loader)
    fixed = ("-dynamic", "-no-pie", "-fno-pic", f"-Wl,--dynamic-linker={LOADER}")
    cc(arch, *plain, *fixed, HERE / "program.c", loader, "-o", "dynamic")
    call(SYSEMBED, "embed", "dynamic", "--root", ".", "--layers", "origin,flow", "-o", "dynamic")
    yield from (loader, "dynamic")


def main(version):
    folder = HERE / version
    folder.mkdir()
    shutil.copy(HERE / "spec.toml", folder)
    with tempfile.TemporaryDirectory() as scratch:
        signed = signed_part_of_update(folder / "spec.toml", Path(scratch))
    (folder / "update.hex").write_text(to_listing(signed))
    for arch in LEVELS:
        (folder / arch).mkdir()
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            for file in map(Path, make(arch)):
                if file.suffix == ".json":
                    shutil.copy(file, folder / arch)
                else:
                    (folder / arch / f"{file.name}.hex").write_text(to_listing(file.read_bytes()))


if __name__ == "__main__":
    main(*sys.argv[1:])
