# SPDX-License-Identifier: MIT
"""Fills the tree: the skeleton, packages, users, the spec's files, and init."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sysweir_common.image import SEARCH_PATH, User
from sysweir_common.job import Job

from .files import files_under, is_output
from .host import LLVM, ImageError, Installation, run
from .packages import Builder, Flavour
from .spec import File, Service, Spec
from .toml import Node
from .tree import Entry, Tree

OWN_PACKAGE = "sysweir"
INIT, AGENT = "/usr/lib/sysweir/init", "/usr/lib/sysweir/agent"
LOG, NETWORK = "/usr/lib/sysweir/log", "/usr/lib/sysweir/network"
UPDATE = "/usr/sbin/sysweir-update"
SERVICES = "/etc/sysweir/services"

_DIRECTORIES = (
    "/dev /etc /mnt /proc /run /sys /usr/bin /usr/lib /usr/sbin "
    "/var/cache /var/lib/misc /var/log /var/spool"
)
_LINKS = {
    **{f"/{name}": f"usr/{name}" for name in ("bin", "lib", "sbin")},
    "/var/run": "/run",
    "/var/lock": "/run/lock",
    # The kernel lists there the name servers that it got through ip= or by DHCP.
    "/etc/resolv.conf": "/proc/net/pnp",
}
_ACCOUNTS = {
    "/etc/passwd": "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n",
    "/etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "/etc/hosts": "127.0.0.1 localhost {hostname}\n::1 localhost\n",
}
_FIRST_SYSTEM_ID = 200
#: Of a package's files, those that only a compiler or a reader wants.
_NOT_FOR_RUNNING = re.compile(
    r"usr/(include|lib/(pkgconfig|cmake)|share/(doc|info|man))(/.*)?|.*\.(a|la|o)"
)
#: Beside each program's own, under tools/image/guest or else tools/run/guest.
_MORE_SOURCES = {
    "agent": "job relay",
    "boot": "data disk job say system",
    "init": "fail job say system",
    "log": "fail job say",
    "network": "dhcp fail interface job say",
    "sysweir-update": "entries job say sha256",
}


def add_skeleton(tree: Tree, hostname: str) -> None:
    for path in _DIRECTORIES.split():
        tree.add_directory(path)
    for path, mode in {"/tmp": 0o1777, "/var/tmp": 0o1777, "/root": 0o700}.items():
        tree.add_directory(path, Entry(mode))
    for path, target in _LINKS.items():
        if not tree.has(path):
            tree.add_link(path, target)
    for path, text in {**_ACCOUNTS, "/etc/hostname": "{hostname}\n"}.items():
        if not tree.has(path):
            tree.add_file(path, text.format(hostname=hostname).encode(), Entry(0o644))


def own_programs(spec: Spec) -> list[str]:
    """All but the first are started by it."""
    return [INIT, AGENT, LOG, UPDATE, *[NETWORK] * bool(spec.network)]


def add_settings(tree: Tree, spec: Spec, certificate: bytes) -> None:
    """What sysweir-update and the logger read."""
    files = {
        "certificate": certificate,
        "release": Job([spec.name, spec.arch, str(spec.release)], "/").encode(),
        "log": Job([str(spec.log_size), str(spec.release)], "/").encode(),
    }
    for name, data in files.items():
        tree.add_file(f"/etc/sysweir/{name}", data, Entry(0o644))


def add_packages(tree: Tree, spec: Spec, builder: Builder) -> None:
    for name in spec.packages:
        root = builder.build(name, Flavour(spec.arch, spec.layers))
        for source in files_under(root):
            if not _NOT_FOR_RUNNING.fullmatch(inner := str(source.relative_to(root))):
                tree.add_copy(
                    f"/{inner}", source, Entry(stat.S_IMODE(source.lstat().st_mode), package=name)
                )
    for name in spec.packages:
        if not (applets := spec.recipes[name].applets):
            continue
        for applet in sorted(tree.on_host(tree.resolve(f"/usr/{applets}")).iterdir()):
            if not any(tree.has(f"{place}/{applet.name}") for place in SEARCH_PATH.split(":")):
                tree.add_link(f"/usr/bin/{applet.name}", f"/usr/{applets}/{applet.name}", name)


def read_users(tree: Tree) -> dict[str, User]:
    text = tree.on_host(tree.resolve("/etc/passwd")).read_text(errors="replace")
    rows = [line.split(":") for line in text.splitlines()]
    return {
        row[0]: User(int(row[2]), int(row[3]), row[5])
        for row in rows
        if len(row) == 7 and row[2].isdecimal() and row[3].isdecimal()
    }


def _user(tree: Tree, name: str, asked: Node) -> User:
    """One that the image lacks is made, with a group of its own."""
    if name not in read_users(tree):
        for known in read_users(tree):
            if known.lower() == name.lower():
                asked.refuse(f"'{name}' would be a second user beside '{known}': write '{known}'")
        files = {path: tree.on_host(tree.resolve(path)) for path in ("/etc/passwd", "/etc/group")}
        texts = {path: file.read_text(errors="surrogateescape") for path, file in files.items()}
        taken = set(re.findall(r":(\d+)(?=:)", "".join(texts.values())))
        number = next(n for n in range(_FIRST_SYSTEM_ID, 1 << 16) if str(n) not in taken)
        lines = (f"{name}:x:{number}:{number}::/:/bin/false\n", f"{name}:x:{number}:\n")
        for (path, file), line in zip(files.items(), lines, strict=True):
            file.write_text(texts[path].rstrip("\n") + "\n" + line, errors="surrogateescape")
    return read_users(tree)[name]


def _plain_mode(source: Path | None) -> int:
    """Others may do no more than with the source. Its group is nobody's in the image."""
    if not source:
        return 0o755
    own = source.lstat().st_mode
    usual = 0o755 if source.is_dir() or own & 0o111 else 0o644
    return usual & (stat.S_IRWXU | (own & stat.S_IRWXO) * 0o11)


def _add_contents(tree: Tree, path: str, directory: Path, is_exposed: bool) -> Iterator[str]:
    """A directory that is there already keeps its mode, and may hide less than its source did."""
    for source in sorted(p for p in directory.iterdir() if not is_output(p)):
        inner, mode = f"{path}/{source.name}", _plain_mode(source)
        mode &= stat.S_IRWXU if is_exposed else 0o777
        was_there = tree.has(inner)
        tree.add_copy(inner, source, Entry(mode))
        yield inner
        if source.is_dir() and not source.is_symlink():
            yield from _add_contents(tree, inner, source, was_there and not mode & stat.S_IXOTH)


def _add_file(tree: Tree, path: str, file: File) -> Iterator[str]:
    """Yields the paths that it has added."""
    usual = 0o644 if file.text is not None else _plain_mode(file.source)
    entry = Entry(usual if file.mode is None else file.mode)
    stays = tree.has(path) and file.mode is None
    if file.link is not None:
        tree.add_link(path, file.link)
    elif file.text is not None:
        tree.add_file(path, file.text.encode(), entry)
    elif file.source and not file.source.is_dir():
        tree.add_copy(path, file.source, entry)
    else:
        tree.add_directory(path, None if stays else entry)
    yield path
    if file.source and file.source.is_dir():
        yield from _add_contents(tree, path, file.source, stays and not usual & stat.S_IXOTH)


def add_files(tree: Tree, spec: Spec) -> list[str]:
    """Returns the paths that it has added."""
    given_by = {}
    for path, file in spec.files.items():
        try:
            for added in _add_file(tree, path, file):
                given_by[tree.resolve(added, follow_last=False)] = file
        except ImageError as error:
            file.node.refuse(str(error))
    # Last, as the files may include the list of users.
    for path in _ACCOUNTS:
        if not tree.on_host(tree.resolve(path)).is_file():
            raise ImageError(f"{path} must be a file")
    for real, file in given_by.items():
        if file.owner != "root":
            user = _user(tree, file.owner, file.node["owner"])
            tree.entries[real] = replace(tree.entries[real], uid=user.uid, gid=user.gid)
    return list(given_by)


def find_program(tree: Tree, places: list[str]) -> str | None:
    found = (tree.resolve(place) for place in places if tree.has(place))
    return next(
        (p for p in found if tree.on_host(p).is_file() and tree.entries[p].mode & 0o111), None
    )


def find_command(tree: Tree, service: Service, name: str) -> str | None:
    """As execvp will find it."""
    search = [""] if "/" in name else service.environment.get("PATH", SEARCH_PATH).split(":")
    return find_program(tree, [posixpath.join(service.directory, d, name) for d in search])


def _interpreter_named_by(tree: Tree, real: str) -> str | None:
    with tree.on_host(real).open("rb") as file:
        start = file.read(256)
    if script := re.match(rb"#!\s*(/\S+)", start):
        return os.fsdecode(script[1])
    headers = run(LLVM / "llvm-readelf", "-l", tree.on_host(real)) if tree.is_elf(real) else ""
    loader = re.search(r"program interpreter: (.*)\]", headers)
    return loader[1] if loader else None


def interpreters_of(tree: Tree, real: str) -> list[str]:
    """What the kernel runs on its behalf: the interpreters of scripts, then a dynamic loader."""
    chain = [real]
    while name := _interpreter_named_by(tree, chain[-1]):
        if (found := find_program(tree, [name])) is None or found in chain:
            break
        chain.append(found)
    return chain[1:]


def program_of(tree: Tree, service: Service) -> str:
    found = find_command(tree, service, service.command[0])
    if not found:
        service.node["command"].refuse(f"the image has no program '{service.command[0]}'")
    return found


def prepare_services(tree: Tree, spec: Spec) -> None:
    """Checks them, and makes their users."""
    for service in spec.services.values():
        interpreter = _interpreter_named_by(tree, program_of(tree, service))
        if interpreter and not find_program(tree, [interpreter]):
            service.node["command"].refuse(f"the image lacks its interpreter, {interpreter}")
        # init makes one there.
        is_in_memory = posixpath.dirname(tree.resolve(service.directory)) in ("/run", "/tmp")
        if not is_in_memory and not tree.has(service.directory):
            service.node["directory"].refuse("the image has no such directory")
        _user(tree, service.user, service.node["user"])


def compile_guest(
    name: str, flavour: Flavour, builder: Builder, here: Installation, work: Path
) -> Path:
    """One of the programs in tools/image/guest."""
    sources = [f"tools/image/guest/{name}.c"]
    for more in _MORE_SOURCES[name].split():
        own = f"tools/image/guest/{more}.c"
        sources.append(own if (here.sources / own).exists() else f"tools/run/guest/{more}.c")
    compiler = builder.compiler(flavour, work)
    run(*compiler, "-O2", "-Wl,--gc-sections", *sources, "-o", work / name, cwd=here.sources)
    return work / name
