# SPDX-License-Identifier: MIT
"""The directory that sysweir-image makes, and that --image boots."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from .job import RunnerError

VERSION = 1
MANIFEST, KERNEL, INITRD, DISK, CMDLINE = FILES = (
    "image.json",
    "kernel",
    "initrd",
    "disk.ext4",
    "cmdline",
)
WHOLE_DISK, UPDATE, CERTIFICATE = "disk.img", "update", "certificate.der"
#: Holds the unstripped programs, under their paths in the image.
DEBUG = "debug"
SHELL = "/bin/sh"
SEARCH_PATH = "/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin"


@dataclass(frozen=True)
class User:
    uid: int
    gid: int
    home: str

    def environment(self, name: str) -> dict[str, str]:
        return {"PATH": SEARCH_PATH, "HOME": self.home, "USER": name, "LOGNAME": name}


@dataclass(frozen=True)
class Image:
    directory: Path
    arch: str
    users: dict[str, User]
    has_shell: bool
    #: As under [network]. Empty without that table.
    ipv4: str = ""

    def save(self) -> None:
        fields = {"version": VERSION, **asdict(self)}
        del fields["directory"]
        (self.directory / MANIFEST).write_text(json.dumps(fields, indent=2) + "\n")

    @classmethod
    def load(cls, directory: Path) -> "Image":
        for name in FILES:
            if not (directory / name).is_file():
                raise RunnerError(
                    f"--image: '{directory}' has no {name}: see 'sysweir-image build'"
                )
        try:
            fields = json.loads((directory / MANIFEST).read_text())
            if fields["version"] != VERSION:
                raise RunnerError(f"--image: '{directory}' needs a newer Sysweir")
            users = {name: User(**user) for name, user in fields["users"].items()}
            ipv4 = fields.get("ipv4", "")
            return cls(directory.absolute(), fields["arch"], users, fields["has_shell"], ipv4)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise RunnerError(
                f"--image: '{directory / MANIFEST}' is damaged: build the image again"
            ) from None
