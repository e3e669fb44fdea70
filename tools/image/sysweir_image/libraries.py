# SPDX-License-Identifier: MIT
"""The shared libraries of programs that sysweir-cc has linked: the toolchain's, and their facts."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from .host import LLVM, ImageError, Installation, run
from .tree import Entry, Tree

PACKAGE = "toolchain"
_RUNTIMES = ("libc++.so.1", "libunwind.so.1")
#: Where sysembed looks for the facts of a stripped library.
_BY_BUILD_ID = "/usr/lib/debug/.build-id"


def _headers(file: Path) -> str:
    """Empty if they are damaged, which extraction will report."""
    with contextlib.suppress(ImageError):
        return run(LLVM / "llvm-readelf", "--program-headers", "--dynamic", "--notes", file)
    return ""


def add_runtimes(tree: Tree, paths: list[str], arch: str, here: Installation) -> None:
    """A program names the loader where it was built, in a field with room for the usual one."""
    shared, loader = here.lib / arch / "shared", f"/lib/ld-musl-{arch}.so.1"
    needed: dict[str, str] = {}
    for path in filter(tree.is_elf, paths):
        file = tree.on_host(path)
        headers = _headers(file)
        if built := re.search(rf"interpreter: (.*/sysweir/{arch}/shared/libc\.so)\]", headers):
            old = os.fsencode(built[1])
            file.write_bytes(
                file.read_bytes().replace(old, loader.encode().ljust(len(old), b"\0"), 1)
            )
            needed[loader] = "libc.so"
        if "[libc.so]" in headers:
            needed |= {f"/lib/{name}": name for name in _RUNTIMES if f"[{name}]" in headers}
    if "/lib/libc++.so.1" in needed:
        needed["/lib/libunwind.so.1"] = "libunwind.so.1"
        # In a build tree the first use makes it, and the cache may have spared that.
        run(here.bin / "sysweir-c++", f"--target={arch}-linux-musl", "-E", "-xc++", os.devnull)
    for path, name in needed.items():
        tree.add_copy(path, shared / name, Entry(0o755, package=PACKAGE))


@contextlib.contextmanager
def facts_in_reach(tree: Tree, debug_files: list[Path]) -> Iterator[None]:
    """Meanwhile the root has the debug files of its stripped libraries."""
    added: list[Path] = []
    for file in debug_files:
        if found := re.search(r"Build ID: (\w\w)(\w+)", _headers(file)):
            copy = tree.on_host(tree.resolve(f"{_BY_BUILD_ID}/{found[1]}/{found[2]}.debug"))
            added += [path for path in (*reversed(copy.parents), copy) if not path.exists()]
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    yield
    for path in reversed(added):
        if path.is_dir():
            path.rmdir()
        else:
            path.unlink()
