# SPDX-License-Identifier: MIT
"""Debian's archive, through this machine's own mirrors and an apt state of ours in the cache.

Only Debian's keys are trusted, so apt takes no index that they have not signed, and no file whose
hash is not in such an index.
"""

import functools
import os
import pwd
import re
import subprocess
import time
from pathlib import Path

from sysweir_common.host import cache_directory

from .files import locked
from .host import ImageError, run, warn

SUITES = ("bookworm", "trixie")
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
#: After this long the indexes are fetched again, so that a new fix is not missed.
FRESH_SECONDS = 24 * 3600


class UnavailableError(ImageError):
    """The mirror does not have a revision, or does not answer."""


def mirrors(suite: str, kind: str) -> str:
    """A sources.list for the suite, whichever of the suites this machine itself follows."""
    targets = ("Created-By: Packages", "Component: main")
    listed = run(
        "apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI) $(RELEASE)", *targets
    )
    names = "|".join((*SUITES, "stable", "oldstable"))
    found = set(re.findall(rf"(?m)^(\S+?)/? (?:{names})(-updates|-security|)$", listed))
    if not any(part == "" for _, part in found):
        raise ImageError(
            f"this machine has no apt source for Debian: add one for {' or '.join(SUITES)}"
        )
    # A bare root names no security archive. Mirrors keep it beside the main one.
    if not any(part == "-security" for _, part in found):
        found |= {(f"{uri}-security", "-security") for uri, part in found if not part}
    return "".join(
        f"{kind} [signed-by={KEYRING}] {uri} {suite}{part} main\n" for uri, part in sorted(found)
    )


def _compare_revisions(one: str, other: str) -> int:
    return -1 if subprocess.call(["dpkg", "--compare-versions", one, "lt", other]) == 0 else 1


class Archive:
    """One suite with its updates and security fixes. `kind` is deb or deb-src."""

    def __init__(self, suite: str, kind: str, architecture: str = "") -> None:
        """Without one of Debian's architectures, it is this machine's."""
        self.suite, self._kind, self._architecture = suite, kind, architecture
        self._state = cache_directory() / "apt" / f"{suite}-{kind}{architecture}"
        self._updated = self._state / "updated"

    def _apt(self, tool: str, *words: str, cwd: Path | None = None) -> str:
        options = {
            "Dir::State::Lists": self._state / "lists",
            "Dir::State::status": os.devnull,
            "Dir::Cache": self._state,
            "Dir::Etc::SourceList": self._state / "sources.list",
            "Dir::Etc::SourceParts": os.devnull,
            "APT::Sandbox::User": pwd.getpwuid(os.geteuid()).pw_name,
            "Acquire::Source-Symlinks": "false",
            # Whatever this machine allows for its own packages.
            "Acquire::AllowInsecureRepositories": "false",
            "APT::Get::AllowUnauthenticated": "false",
        }
        if self._architecture:
            options |= dict.fromkeys(
                ("APT::Architecture", "APT::Architectures"), self._architecture
            )
        settings = (f"--option={name}={value}" for name, value in options.items())
        with locked(self._state / "lock"):
            return run(f"apt-{tool}", *settings, *words, cwd=cwd)

    def is_fresh(self) -> bool:
        return (
            self._updated.exists() and time.time() - self._updated.stat().st_mtime < FRESH_SECONDS
        )

    def is_known_since(self, file: Path) -> bool:
        """The indexes are fresh, and are those from which the file was made."""
        return (
            self.is_fresh()
            and file.exists()
            and file.stat().st_mtime_ns >= self._updated.stat().st_mtime_ns
        )

    def update(self) -> None:
        (self._state / "lists/partial").mkdir(parents=True, exist_ok=True)
        listed = mirrors(self.suite, self._kind)
        with locked(self._state / "lock"):
            (self._state / "sources.list").write_text(listed)
        trouble = ""
        try:
            self._apt("get", "update", "--quiet=2", "--error-on=any")
        except ImageError as error:
            trouble = f"\n{error}"
        have = self._apt("get", "indextargets", "--format=$(RELEASE)", "Component: main").split()
        for needed in (self.suite, f"{self.suite}-security"):
            if needed not in have:
                raise ImageError(
                    f"no mirror gave an index of {needed} that Debian has signed: "
                    f"check this machine's apt sources{trouble}"
                )
        if trouble:
            warn(f"the indexes of {self.suite} may be out of date, and lack fixes{trouble}")
        self._updated.touch()

    def package_names(self) -> set[str]:
        if not self.is_fresh():
            self.update()
        return set(self._apt("cache", "--all-names", "pkgnames").split())

    def revisions(self, package: str) -> list[str]:
        """The newest first."""
        show = ("showsrc", "--only-source") if self._kind == "deb-src" else ("show",)
        records = self._apt("cache", *show, package)
        found = set(re.findall(r"(?m)^Version: (\S+)$", records))
        return sorted(found, key=functools.cmp_to_key(_compare_revisions), reverse=True)

    def download(self, package: str, revision: str, directory: Path) -> None:
        of_source = ("source", "--only-source", "--download-only")
        words = (*(of_source if self._kind == "deb-src" else ("download",)), "--quiet=2")
        try:
            self._apt("get", *words, f"{package}={revision}", cwd=directory)
        except ImageError as error:
            if re.search("Hash Sum mismatch|unexpected size", str(error)):
                raise ImageError(
                    f"the mirror's {package} {revision} is not what Debian signed\n{error}"
                ) from None
            raise UnavailableError(error) from None
