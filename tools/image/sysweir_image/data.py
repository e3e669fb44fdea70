# SPDX-License-Identifier: MIT
"""The paths that the booted image can write to. guest/data.c puts them on the data partition."""

from pathlib import Path, PurePosixPath

from sysweir_common.job import Job

from .host import warn
from .spec import Spec
from .system import interpreters_of, program_of
from .tree import Entry, Tree

_USUAL = ("/home", "/root", "/var")
#: With one of these, root could change what the system runs, or a mount would hide the data.
_FIXED = "/etc/sysweir /usr/lib/sysweir /usr/bin /usr/sbin /dev /mnt /proc /run /sys /tmp".split()


def is_under(path: str, directories: list[str]) -> bool:
    return any(PurePosixPath(path).is_relative_to(directory) for directory in directories)


def outermost(paths: list[str]) -> list[str]:
    return [path for path in paths if not is_under(path, [p for p in paths if p != path])]


def choose_data_paths(tree: Tree, spec: Spec) -> list[str]:
    """Sorted, and without links. One that the image lacks is made."""
    named = {path: spec.node["data"]["paths"] for path in spec.data_paths}
    for path, file in spec.files.items():
        if file.owner != "root" and file.link is None and tree.on_host(tree.resolve(path)).is_dir():
            named[path] = file.node
    for path, node in named.items():
        real = tree.resolve(path)
        if clash := [p for p in _FIXED if is_under(p, [real]) or is_under(real, [p])]:
            node.refuse(f"{path} cannot be writable, as {clash[0]} must stay as it is")
        if tree.on_host(real).is_file():
            node.refuse(f"{path} is a file: name its directory, or make it a link into /var")
    for path in (*_USUAL, *named):
        tree.add_directory(path)
    return sorted({tree.resolve(path) for path in (*_USUAL, *named)})


def check_no_code_in(paths: list[str], tree: Tree, spec: Spec, given: list[str]) -> None:
    advice = "nothing can be executed in a data path: move it, to /usr or /opt for example"
    for service in spec.services.values():
        own = program_of(tree, service)
        for path in (p for p in (own, *interpreters_of(tree, own)) if is_under(p, paths)):
            service.node["command"].refuse(f"{path}: {advice}")
    for path in (p for p in given if is_under(p, paths) and tree.on_host(p).is_file()):
        if tree.entries[path].mode & 0o111 and not tree.on_host(path).is_symlink():
            warn(f"{path}: {advice}")


def write_data_paths(tree: Tree, paths: list[str]) -> None:
    job = Job(paths, "/", writable=[Path(path) for path in outermost(paths)])
    tree.add_file("/etc/sysweir/data", job.encode(), Entry(0o644))
