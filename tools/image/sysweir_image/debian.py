# SPDX-License-Identifier: MIT
"""A minimal Debian 12 from this machine's own mirror, through mmdebstrap."""

import os
import re
import tarfile
from pathlib import Path

from .host import EPOCH, ImageError, Installation, run
from .spec import Spec
from .tree import Entry, Tree

PACKAGE = "debian"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
#: What mmdebstrap copies in from this machine, and what would differ between two builds.
_LEFT_OUT = re.compile(
    r"/etc/(hostname|resolv\.conf|machine-id|apt/(sources\.list.*|apt\.conf\.d/99mmdebstrap))"
    r"|/(dev|run|tmp)/.+|/var/cache/ldconfig/.+"
)


def _mirrors(here: Installation) -> str:
    try:
        return run(here.sources / "scripts/debian-mirrors.sh", "deb")
    except ImageError as error:
        raise ImageError(str(error).removeprefix("error: ")) from None


def check_packages(spec: Spec, here: Installation) -> None:
    # So that a machine without one is refused before anything is built.
    _mirrors(here)
    known = set(run("apt-cache", "--all-names", "pkgnames").split())
    packages = spec.node["debian"]["packages"]
    for name in spec.debian or []:
        if name in known:
            continue
        # Without lists apt knows only the installed packages.
        if not run("apt-get", "indextargets", "Created-By: Packages").strip():
            packages.refuse(f"apt has no lists in which to find '{name}': run 'apt-get update'")
        packages.refuse(f"Debian has no package '{name}'")


def add_debian(tree: Tree, spec: Spec, here: Installation, work: Path) -> None:
    archive = work / "debian.tar"
    packages = [*(spec.debian or [])]
    # Packages' own scripts can run only on their own architecture.
    if spec.arch == os.uname().machine:
        options = ["--variant=minbase"]
    else:
        options = ["--variant=extract", "--skip=check/qemu"]
        packages += ["base-files", "coreutils", "dash"]
    run(
        *("mmdebstrap", "--quiet", f"--arch={_ARCHITECTURES[spec.arch]}", *options),
        *(f"--include={package}" for package in packages),
        *('--aptopt=APT::Sandbox::User "root"', "bookworm", archive, "-"),
        stdin=_mirrors(here),
        variables={"SOURCE_DATE_EPOCH": str(EPOCH)},
    )
    with tarfile.open(archive) as members:
        for member in members:
            path = os.path.normpath("/" + member.name)
            entry = Entry(member.mode, member.uid, member.gid, PACKAGE)
            if _LEFT_OUT.fullmatch(path):
                continue
            if member.isdir():
                tree.add_directory(path, entry)
            elif member.issym():
                tree.add_link(path, member.linkname, PACKAGE)
            elif contents := members.extractfile(member):
                tree.add_file(path, contents.read(), entry)
    archive.unlink()
