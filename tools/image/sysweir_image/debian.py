# SPDX-License-Identifier: MIT
"""A minimal Debian 12 from this machine's own mirror, through mmdebstrap."""

import email
import os
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

from sysweir_common.architectures import ARCHITECTURES

from .archive import Archive, mirrors
from .host import EPOCH, run
from .source import Provenance
from .spec import Spec
from .tree import Entry, Tree

PACKAGE, SUITE = "debian", "bookworm"
#: What mmdebstrap copies in from this machine, and what would differ between two builds.
_LEFT_OUT = re.compile(
    r"/etc/(hostname|resolv\.conf|machine-id|apt/(sources\.list.*|apt\.conf\.d/99mmdebstrap))"
    r"|/(dev|run|tmp)/.+|/var/cache/ldconfig/.+"
)


_STATUS = "/var/lib/dpkg/status"
#: Unpacking alone leaves dpkg no record of the packages, so this hook writes one beside its place.
_UNPACKED = f"{_STATUS}-unpacked"
_RECORD_UNPACKED = (
    '--extract-hook=for deb in "$1"/var/cache/apt/archives/*.deb; do '
    f'dpkg-deb --field "$deb" Package Source Version; echo; done >"$1"{_UNPACKED}'
)


def _sources(records: str) -> Iterator[Provenance]:
    """Source is like "name" or "name (version)", and says only what differs from the package's."""
    for record in map(email.message_from_string, records.strip().split("\n\n")):
        package, _, revision = record.get("Source", record["Package"]).partition(" ")
        revision = revision.strip("()") or record["Version"]
        yield {"name": record["Package"], "package": package, "revision": revision}


def check_packages(spec: Spec) -> None:
    known = Archive(SUITE, "deb").package_names()
    for name in spec.debian or []:
        if name not in known:
            spec.node["debian"]["packages"].refuse(f"Debian has no package '{name}'")


def add_debian(tree: Tree, spec: Spec, work: Path) -> list[Provenance]:
    archive = work / "debian.tar"
    packages = [*(spec.debian or [])]
    # Packages' own scripts can run only on their own architecture.
    if spec.arch == os.uname().machine:
        options, records = ["--variant=minbase"], _STATUS
    else:
        options, records = ["--variant=extract", "--skip=check/qemu", _RECORD_UNPACKED], _UNPACKED
        packages += ["base-files", "coreutils", "dash"]
    run(
        *("mmdebstrap", "--quiet", f"--arch={ARCHITECTURES[spec.arch].debian}", *options),
        *(f"--include={package}" for package in packages),
        *('--aptopt=APT::Sandbox::User "root"', SUITE, archive, "-"),
        stdin=mirrors(SUITE, "deb"),
        variables={"SOURCE_DATE_EPOCH": str(EPOCH)},
    )
    with tarfile.open(archive) as members:
        for member in members:
            path = os.path.normpath("/" + member.name)
            # A second name of a file has no attributes of its own.
            file = members.getmember(member.linkname) if member.islnk() else member
            capabilities = file.pax_headers.get("SCHILY.xattr.security.capability", "")
            entry = Entry(member.mode, member.uid, member.gid, PACKAGE, os.fsencode(capabilities))
            if _LEFT_OUT.fullmatch(path):
                continue
            if member.isdir():
                tree.add_directory(path, entry)
            elif member.issym():
                tree.add_link(path, member.linkname, PACKAGE)
            elif contents := members.extractfile(member):
                tree.add_file(path, contents.read(), entry)
    archive.unlink()
    return list(_sources(tree.on_host(records).read_text(errors="replace")))
