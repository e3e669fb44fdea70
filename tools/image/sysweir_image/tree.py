# SPDX-License-Identifier: MIT
"""The image's files, in a directory. Owners and modes are kept aside, so that no root is needed."""

import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from .host import ImageError

_MOST_LINKS = 40


@dataclass(frozen=True)
class Entry:
    mode: int
    uid: int = 0
    gid: int = 0
    #: The package that it came from.
    package: str = ""
    #: The attribute security.capability.
    capabilities: bytes = b""


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        #: By path in the image, with no link in it.
        self.entries = {"/": Entry(0o755)}
        root.mkdir()

    def on_host(self, real: str) -> Path:
        return self.root / real.lstrip("/")

    def resolve(self, path: str, follow_last: bool = True) -> str:
        """Follows links as the booted image would: never out of it."""
        done: list[str] = []
        left, links = path.split("/")[::-1], 0
        while left:
            part = left.pop()
            here = self.root.joinpath(*done, part)
            if part in ("", ".", ".."):
                done = done[:-1] if part == ".." else done
            elif here.is_symlink() and (left or follow_last):
                if (links := links + 1) > _MOST_LINKS:
                    raise ImageError(f"{path}: its links go round in a circle")
                target = os.readlink(here)
                done = [] if target.startswith("/") else done
                left += target.split("/")[::-1]
            else:
                done.append(part)
        return "/" + "/".join(done)

    def has(self, path: str) -> bool:
        return self.resolve(path) in self.entries

    def add_directory(self, path: str, entry: Entry | None = None) -> None:
        """Without an entry, one that is there stays as it is."""
        real = self.resolve(path)
        if real not in self.entries:
            self.add_directory(os.path.dirname(real))
            self.on_host(real).mkdir()
        elif not self.on_host(real).is_dir():
            raise ImageError(f"{path} is a file in the image, and cannot be a directory too")
        if entry or real not in self.entries:
            self.entries[real] = entry or Entry(0o755)

    def _make_room(self, path: str, entry: Entry) -> Path:
        real = self.resolve(path, follow_last=False)
        self.add_directory(os.path.dirname(real))
        place = self.on_host(real)
        if place.is_dir() and not place.is_symlink():
            raise ImageError(f"{path} is a directory in the image, and cannot be a file too")
        place.unlink(missing_ok=True)
        self.entries[real] = entry
        return place

    def add_file(self, path: str, data: bytes, entry: Entry) -> None:
        place = self._make_room(path, entry)
        place.write_bytes(data)
        place.chmod(entry.mode & 0o755 | 0o600)

    def add_link(self, path: str, target: str, package: str = "") -> None:
        self._make_room(path, Entry(0o777, package=package)).symlink_to(target)

    def add_copy(self, path: str, source: Path, entry: Entry) -> None:
        """One file, link or directory. A directory that is there already stays as it is."""
        if source.is_symlink():
            self.add_link(path, os.readlink(source), entry.package)
        elif source.is_dir():
            self.add_directory(path, None if self.has(path) else entry)
        elif source.is_file():
            self.add_file(path, source.read_bytes(), entry)
        else:
            raise ImageError(f"{source} is neither a file, a link nor a directory")

    def regular_files(self) -> list[str]:
        return [p for p in sorted(self.entries) if stat.S_ISREG(self.on_host(p).lstat().st_mode)]

    def is_elf(self, real: str) -> bool:
        with self.on_host(real).open("rb") as file:
            return file.read(4) == b"\x7fELF"

    def replace(self, real: str, source: Path) -> None:
        shutil.copyfile(source, self.on_host(real))
