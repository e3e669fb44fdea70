# SPDX-License-Identifier: MIT
"""Walks, digests and locks directories of this machine, leaving out the images that lie in them."""

import contextlib
import fcntl
import glob
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from sysweir_common.image import FILES

#: Of a directory in which something is being built.
SCRATCH_SUFFIX = ".sysweir-partial"


def is_output(path: Path) -> bool:
    """A user may well build an image inside a directory that goes into it."""
    return path.name.endswith(SCRATCH_SUFFIX) or all((path / name).exists() for name in FILES)


def files_under(root: Path) -> Iterator[Path]:
    """Directories too, each before its contents, and in a fixed order."""
    for path in sorted(path for path in root.iterdir() if not is_output(path)):
        yield path
        if path.is_dir() and not path.is_symlink():
            yield from files_under(path)


def digest_of(paths: Iterable[Path], root: Path) -> str:
    total = hashlib.sha256()
    for path in paths:
        data = os.fsencode(path.readlink()) if path.is_symlink() else b""
        data = path.read_bytes() if path.is_file() and not data else data
        total.update(repr((str(path.relative_to(root)), path.lstat().st_mode, len(data))).encode())
        total.update(data)
    return total.hexdigest()


@contextlib.contextmanager
def _holding(directory: Path, flags: int = 0) -> Iterator[None]:
    descriptor = os.open(directory, os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def scratch_directory(parent: Path, name: str) -> Iterator[Path]:
    """It is locked while in use, so one that is not was left by a killed build, and goes."""
    with contextlib.ExitStack() as stack:
        with _holding(parent):
            for old in parent.glob(f".{glob.escape(name)}.*{SCRATCH_SUFFIX}"):
                with contextlib.suppress(OSError), _holding(old, fcntl.LOCK_NB):
                    shutil.rmtree(old)
            scratch = tempfile.TemporaryDirectory(SCRATCH_SUFFIX, f".{name}.", parent)
            stack.enter_context(_holding(Path(scratch.name)))
        yield Path(stack.enter_context(scratch))


@contextlib.contextmanager
def locked(file: Path) -> Iterator[None]:
    """Two builds may share the cache."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
