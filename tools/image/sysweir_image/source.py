# SPDX-License-Identifier: MIT
"""A Debian source package: which revision a build uses, and its tree with Debian's patches."""

import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from sysweir_common.host import cache_directory

from .archive import SUITES, Archive, UnavailableError
from .files import locked, scratch_directory
from .host import EPOCH, ImageError, run, warn
from .toml import Node

KEYS = ("suite", "package", "without")
REVISION = re.compile(r"[0-9][A-Za-z0-9.+:~-]*")


class Provenance(TypedDict):
    """What a report says of a source. `package` is Debian's name for it, if it is Debian's."""

    name: str
    package: str | None
    revision: str


def held_by_environment() -> dict[str, str]:
    """What `make REVISIONS='NAME=REVISION ...'` asks for."""
    held = {}
    for word in os.environ.get("SYSWEIR_REVISIONS", "").split():
        name, _, held[name] = word.partition("=")
        if not REVISION.fullmatch(held[name]):
            raise ImageError(f"REVISIONS: {word!r} must be like musl=1.2.5-3")
    return held


@dataclass(frozen=True)
class Source:
    name: str
    package: str
    suite: str
    #: Patches that only serve Debian's packaging, each with the reason.
    without: dict[str, str] = field(default_factory=dict)
    #: With one of Debian's, it is the package that Debian has built.
    architecture: str = ""

    @classmethod
    def read(cls, name: str, node: Node) -> "Source":
        without = {patch: reason.get(str) for patch, reason in node["without"].members()}
        return cls(
            name, node["package"].get(str, name), node["suite"].choice("suite", SUITES), without
        )

    @property
    def _store(self) -> Path:
        return cache_directory() / "sources" / self.package / self.architecture

    def files(self, revision: str) -> Path:
        """A directory that exists only once apt has verified all that is in it."""
        return self._store / revision

    def provenance(self, revision: str) -> Provenance:
        return {"name": self.name, "package": self.package, "revision": revision}

    def fetch(self, held: str | None) -> str:
        """Returns the revision: the one that is held, or else the newest that can be had."""
        archive = Archive(self.suite, "deb" if self.architecture else "deb-src", self.architecture)
        newest = self._store / f"newest-in-{self.suite}"
        with locked(self._store / "lock"):
            known = held or (archive.is_known_since(newest) and newest.read_text())
            if known and self.files(known).exists():
                return known
            # The mirror may have moved on since the indexes were fetched.
            wanted = self._listed(archive, held)[:1] if archive.is_fresh() else []
            if not self._download(archive, wanted)[0]:
                archive.update()
            listed = self._listed(archive, held)
            revision, failures = self._download(archive, listed)
            if not revision:
                raise ImageError("\n".join([self._absence(archive, held), *failures]))
            if revision != listed[0]:
                warn(
                    f"{self.name}: the mirror lacks {listed[0]}, so this is {revision}, "
                    f"which may lack fixes\n{failures[0]}"
                )
            elif not held:
                newest.write_text(revision)
            return revision

    def _listed(self, archive: Archive, held: str | None) -> list[str]:
        return [held] if held else archive.revisions(self.package)

    def _download(self, archive: Archive, revisions: list[str]) -> tuple[str | None, list[str]]:
        """The first that can be had, and why those before it could not."""
        failures: list[str] = []
        for revision in revisions:
            try:
                if not self.files(revision).exists():
                    with scratch_directory(self._store, "download") as scratch:
                        (fresh := scratch / "files").mkdir()
                        archive.download(self.package, revision, fresh)
                        fresh.rename(self.files(revision))
                return revision, failures
            except UnavailableError as error:
                failures.append(str(error))
        return None, failures

    def _absence(self, archive: Archive, held: str | None) -> str:
        listed = ", ".join(archive.revisions(self.package)) or "none"
        wanted = f"is held to {held}, which is" if held else "is"
        return (
            f"{self.name} {wanted} neither on the mirror nor in {self._store}. "
            f"Of {self.package}, {self.suite} lists: {listed}"
        )

    def unpack(self, revision: str, tree: Path) -> None:
        shutil.rmtree(tree, ignore_errors=True)
        tree.parent.mkdir(parents=True, exist_ok=True)
        (description,) = self.files(revision).glob("*.dsc")
        run("dpkg-source", "--extract", "--no-copy", "--skip-patches", description, tree)
        # A package of the older format has none, and comes patched.
        if (series := tree / "debian/patches/series").exists():
            lines = series.read_text().splitlines(keepends=True)
            series.write_text(
                "".join(n for n in lines if self.without.keys().isdisjoint(n.split()[:1]))
            )
        run("dpkg-source", "--before-build", tree)
        # Or make would run autotools for a patched file, and the dates would get into programs.
        run("find", tree, "-exec", "touch", "--no-dereference", f"--date=@{EPOCH}", "{}", "+")
