# SPDX-License-Identifier: MIT
"""The output directory. A new image takes the old one's place whole, and nothing else is lost."""

import contextlib
import ctypes
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from sysweir_common import image

from .files import scratch_directory
from .host import ImageError, warn
from .report import REPORT

PAGE, SBOM = "report.html", "sbom.json"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def _own_files(directory: Path) -> set[Path]:
    """Those that a build put there, relative to it."""
    if not (directory / image.MANIFEST).exists():
        return set()
    later = (image.WHOLE_DISK, image.UPDATE, image.CERTIFICATE)
    own = {Path(name) for name in (*image.FILES, *later, REPORT, PAGE, SBOM)}
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        report = json.loads((directory / REPORT).read_bytes())
        paths = [*(each["path"] for each in report["programs"]), *report.get("debug_files", ())]
        own |= {Path(image.DEBUG + path) for path in paths}
    return own


def _strangers(directory: Path) -> list[Path]:
    """Each directory comes before its contents."""
    own = _own_files(directory)
    own |= {parent for path in own for parent in path.parents}
    return sorted({path.relative_to(directory) for path in directory.rglob("*")} - own)


def _carry_over(source: Path, target: Path) -> None:
    """By hard links, so that a build that is killed now leaves them in one place at least."""
    for name in _strangers(source):
        old, new = source / name, target / name
        if old.is_dir() and not old.is_symlink():
            new.mkdir(parents=True, exist_ok=True)
            continue
        new.parent.mkdir(parents=True, exist_ok=True)
        while os.path.lexists(new) and not os.path.samestat(new.lstat(), old.lstat()):
            new = new.with_name(f"{new.name}.kept")
        if not os.path.lexists(new):
            os.link(old, new, follow_symlinks=False)
            warn(f"'{new.relative_to(target)}' was saved in the output during the build, and stays")


def _check(output: Path) -> None:
    if output.exists() and not output.is_dir():
        raise ImageError(f"{output} is not a directory: name another with -o")
    if output.exists() and not subprocess.call(["mountpoint", "--quiet", output]):
        raise ImageError(
            f"{output} is a mount point, which cannot be replaced: name a directory in it"
        )
    if strangers := _strangers(output):
        raise ImageError(
            f"{output} holds '{strangers[0]}' of no image, which would be lost: "
            "name another directory"
        )


@contextlib.contextmanager
def replacing(output: Path) -> Iterator[tuple[Path, Path]]:
    """Yields the new output, and a directory to work in."""
    _check(output)
    output.parent.mkdir(parents=True, exist_ok=True)
    with scratch_directory(output.parent, output.name) as scratch:
        fresh = scratch / "image"
        fresh.mkdir()
        yield fresh, scratch

        _carry_over(output, fresh)
        earlier, exchange = fresh, ctypes.CDLL(None).renameat2
        if exchange(_AT_FDCWD, bytes(fresh), _AT_FDCWD, bytes(output), _RENAME_EXCHANGE):
            # There is no earlier image, or the file system cannot swap.
            earlier = scratch / "earlier"
            with contextlib.suppress(FileNotFoundError):
                output.rename(earlier)
            fresh.rename(output)
        _carry_over(earlier, output)
