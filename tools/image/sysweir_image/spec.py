# SPDX-License-Identifier: MIT
"""An image's spec, read and checked whole before anything is built. docs/images.md has the keys."""

import graphlib
import json
import os
import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path

from sysweir_common.architectures import ARCHITECTURES

from .host import ImageError, Installation, run
from .network import Network, read_hostname, read_network
from .recipe import Recipe, load_recipes
from .source import REVISION, Source, held_by_environment
from .toml import Node

VERSION = 1
#: Each includes those before it.
LAYERS = ("set", "origin", "flow", "cfi")
#: The sources that `make` has already built into the kernel and the sysroots.
BUILT_IN = ("linux", "llvm", "musl")
ANY = "any"
BOOT_LOADER = "systemd-boot"
_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


@dataclass(frozen=True)
class File:
    node: Node
    source: Path | None = None
    text: str | None = None
    link: str | None = None
    mode: int | None = None
    owner: str = "root"


@dataclass(frozen=True)
class Service:
    node: Node
    command: list[str]
    user: str
    directory: str
    environment: dict[str, str]
    port: int | None
    console: bool
    #: What it may start besides what its code names, or ANY. None if the spec does not say.
    runs: list[str] | str | None
    deny: list[str]
    socket_families: list[str] | str | None


@dataclass(frozen=True)
class Override:
    node: Node
    layers: str | None = None
    log: frozenset[str] = frozenset()
    syscalls: list[str] | None = None
    dlopen: list[str] | None = None
    deny: tuple[str, ...] = ()


@dataclass(frozen=True)
class Spec:
    node: Node
    arch: str
    layers: str
    #: Every recipe, and the user's sources.
    recipes: dict[str, Recipe]
    packages: list[str]
    #: None for an image that is not based on Debian.
    debian: list[str] | None
    files: dict[str, File] = field(default_factory=dict)
    services: dict[str, Service] = field(default_factory=dict)
    programs: dict[str, Override] = field(default_factory=dict)
    size: int | None = None
    key: Path | None = None
    kernel_config: Path | None = None
    kernel_source: Path | None = None
    cmdline: str = ""
    #: The sources that are held to a revision.
    revisions: dict[str, str] = field(default_factory=dict)
    #: An image takes only an update of the same name, and of a higher release.
    name: str = "sysweir"
    release: int = 1
    hostname: str = "sysweir"
    network: Network | None = None
    data_paths: tuple[str, ...] = ()
    data_size: int | None = None
    #: Of each file.
    log_size: int = 1 << 20

    def names_layers(self) -> bool:
        """For this architecture, and so does not take the default."""
        node = self.node["layers"]
        return bool(node[self.arch] if isinstance(node.value, dict) else node)


def _name(node: Node, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*", name):
        node.refuse(f"{name!r} is no name: use letters, digits and _ . + -")
    return name


def _image_path(node: Node, path: str) -> str:
    if not path.startswith("/") or ".." in path.split("/") or "\0" in path:
        node.refuse(f"'{path}' must be an absolute path in the image, without '..'")
    if path != path.rstrip():
        node.refuse(f"{path!r} ends with a space: take it out")
    return "/" + posixpath.normpath(path).lstrip("/")


def _layers(node: Node, arch: str, default: str) -> str:
    """One for all architectures, or a table by architecture."""
    if isinstance(node.value, dict):
        for _, member in node.only(*ARCHITECTURES).members():
            member.choice("layer", LAYERS)
        node = node[arch]
    layers = node.choice("layer", LAYERS, default)
    if layers == "cfi" and arch != "aarch64":
        node.refuse('cfi is for aarch64; for both, write { x86_64 = "flow", aarch64 = "cfi" }')
    return layers


def _file_path(node: Node, path: str) -> str:
    path = _image_path(node, path)
    if re.match("/(dev|proc|run|sys|tmp|var/lock|var/run)/", path):
        node.refuse("another file system is mounted there, and would hide it")
    if re.match("(/usr)?/lib/sysweir(/|$)|/etc/sysweir(/|$)|(/usr)?/sbin/sysweir-update$", path):
        node.refuse("that place is init's own")
    return path


def _file(node: Node) -> File:
    if isinstance(node.value, str):
        return File(node, source=node.path())
    node.only("source", "text", "link", "directory", "mode", "owner")
    kinds = [node[key] for key in ("source", "text", "link") if node[key]]
    if len(kinds) + node["directory"].get(bool, False) != 1:
        node.refuse("give exactly one of source, text, link and directory = true")
    if node["link"].value == "":
        node["link"].refuse("must not be empty")
    if (link := node["link"].get(str, "")) != link.strip():
        node["link"].refuse(f"{link!r} begins or ends with a space: take it out")
    if not re.fullmatch(r"[0-7]{3,4}", node["mode"].get(str, "644")):
        node["mode"].refuse('must be octal, like "0644"')
    return File(
        node,
        node["source"].path() if node["source"] else None,
        node["text"].get(str) if node["text"] else None,
        node["link"].get(str) if node["link"] else None,
        int(node["mode"].value, 8) if node["mode"] else None,
        _name(node["owner"], node["owner"].get(str, "root")),
    )


def _ask_sysembed(node: Node, calls: list[str], arch: str, here: Installation, *more: str) -> None:
    """Only sysembed knows the names of calls and powers."""
    try:
        options = ("--format", "sysfilter", "--arch", arch, *more)
        run(here.sysembed, "export", "-", *options, stdin=json.dumps(calls))
    except ImageError as error:
        node.refuse(str(error).removeprefix("sysembed: error: ").removeprefix("'-': "))


def _deny(node: Node, arch: str, here: Installation) -> list[str]:
    names = sorted({name.strip().lower() for name in node.strings()})
    if any(not name or "," in name for name in names):
        node.refuse('give each call or power a string of its own, like ["exec", "connect"]')
    if names:
        _ask_sysembed(node, [], arch, here, f"--deny={','.join(names)}")
    return names


def _list_or_any(node: Node) -> list[str] | str | None:
    if isinstance(node.value, str):
        if node.value.strip().lower() != ANY:
            node.refuse(f'must be a list, like ["{node.value}"], or "{ANY}"')
        return ANY
    return node.strings() if node else None


def _families(node: Node, arch: str, here: Installation) -> list[str] | str | None:
    if not isinstance(names := _list_or_any(node), list):
        return names
    if not names:
        node.refuse('to allow none, write deny = ["socket"]')
    _ask_sysembed(node, [], arch, here, f"--socket-families={','.join(names)}")
    return sorted({part.strip().upper() for name in names for part in name.split(",")})


def _service(node: Node, arch: str, here: Installation) -> Service:
    limits = ("runs", "deny", "socket_families")
    node.only("command", "user", "directory", "environment", "port", "console", *limits)
    if not node["command"].get(list):
        node["command"].refuse("name a program, and then its arguments")
    if not 0 < node["port"].get(int, 1) < 1 << 16:
        node["port"].refuse("must be from 1 to 65535")
    return Service(
        node,
        node["command"].strings(),
        _name(node["user"], node["user"].get(str, "root")),
        _image_path(node["directory"], node["directory"].get(str, "/")),
        {_name(value, name): value.get(str) for name, value in node["environment"].members()},
        node["port"].value,
        node["console"].get(bool, False),
        _list_or_any(node["runs"]),
        _deny(node["deny"], arch, here),
        _families(node["socket_families"], arch, here),
    )


def _override(node: Node, arch: str, layers: str, here: Installation) -> Override:
    node.only("layers", "log", "syscalls", "dlopen", "deny")
    if isinstance(node["log"].value, bool):
        log = set(LAYERS if node["log"].value else ())
    else:
        log = {item.choice("layer", LAYERS) for item in node["log"].items()}
    syscalls = [name.strip().lower() for name in node["syscalls"].strings()]
    if syscalls:
        _ask_sysembed(node["syscalls"], syscalls, arch, here)
    return Override(
        node,
        _layers(node["layers"], arch, layers) if node["layers"] else None,
        frozenset(log),
        syscalls if node["syscalls"] else None,
        node["dlopen"].strings() if node["dlopen"] else None,
        tuple(_deny(node["deny"], arch, here)),
    )


def _recipes(sources: Node, here: Installation) -> dict[str, Recipe]:
    recipes = load_recipes(here.sources / "recipes")
    for name, node in sources.members():
        recipes[name] = Recipe.of_directory(_name(node, name), node)
    for _, node in sources.members():
        for item in node["depends"].items():
            if item.choice("package", recipes) != item.value:
                item.refuse(f"write '{item.value}' as its package is named")
    try:
        graphlib.TopologicalSorter({name: r.depends for name, r in recipes.items()}).prepare()
    except graphlib.CycleError as error:
        sources.refuse(f"these depend on each other: {', '.join(error.args[1][1:])}")
    return recipes


def _debian(node: Node) -> list[str] | None:
    items = node.only("packages")["packages"].items()
    return [_name(item, item.get(str).strip().lower()) for item in items] if node else None


def _revisions(node: Node, recipes: dict[str, Recipe]) -> dict[str, str]:
    node.only(
        *BUILT_IN,
        BOOT_LOADER,
        *(name for name, r in recipes.items() if isinstance(r.source, Source)),
    )
    for _, revision in node.members():
        if not REVISION.fullmatch(revision.get(str).strip()):
            revision.refuse('must be a revision as a report gives it, like "1.26.3-3+deb13u1"')
    return {name: revision.get(str).strip() for name, revision in node.members()}


def _size(node: Node, least: str = "1M") -> int | None:
    match = re.fullmatch(r"([1-9][0-9]{0,8}) ?([KMG])", node.get(str, "1M").strip().upper())
    if not match:
        node.refuse('must be like "512M" or "2G"')
    size = int(match[1]) * _UNITS[match[2]]
    if node and not int(least[:-1]) * _UNITS[least[-1]] <= size <= 1 << 40:
        node.refuse(f"must be from {least} to 1024G")
    return size if node else None


def _release(node: Node) -> int:
    if not 0 < node.get(int, 1) < 1 << 32:
        node.refuse(f"must be from 1 to {(1 << 32) - 1}")
    return node.get(int, 1)


def _product(node: Node) -> str:
    name = node.get(str, "sysweir").strip().lower()
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
        node.refuse(f"{name!r} is no name: use at most 63 letters, digits and hyphens")
    return name


def read_spec(file: Path, arch: str | None, here: Installation) -> Spec:
    top = Node.load(file)
    if top["version"].get(int, VERSION) != VERSION:
        top["version"].refuse(f"this Sysweir reads version {VERSION}")
    top.only(
        *("version", "arch", "layers", "packages", "size", "key", "name", "release"),
        *("data", "network"),
        *("sources", "debian", "files", "services", "programs", "kernel", "revisions"),
    )
    named = top["arch"].choice("architecture", ARCHITECTURES, os.uname().machine)
    arch = arch or named
    layers = _layers(top["layers"], arch, "flow")
    recipes = _recipes(top["sources"], here)
    packages = [item.choice("package", recipes) for item in top["packages"].items()]
    kernel = top["kernel"].only("config", "source", "cmdline")
    data, name = top["data"].only("paths", "size", "log_size"), _product(top["name"])
    return Spec(
        top,
        arch,
        layers,
        recipes,
        list(dict.fromkeys([*packages, *top["sources"].get(dict, {})])),
        _debian(top["debian"]),
        {_file_path(node, path): _file(node) for path, node in top["files"].members()},
        {_name(node, name): _service(node, arch, here) for name, node in top["services"].members()},
        {
            _image_path(node, path): _override(node, arch, layers, here)
            for path, node in top["programs"].members()
        },
        _size(top["size"]),
        top["key"].path() if top["key"] else None,
        kernel["config"].path() if kernel["config"] else None,
        kernel["source"].path() if kernel["source"] else None,
        " ".join(kernel["cmdline"].get(str, "").split()),
        held_by_environment() | _revisions(top["revisions"], recipes),
        name,
        _release(top["release"]),
        read_hostname(top["network"]["hostname"], name),
        read_network(top["network"]),
        tuple(_image_path(item, item.get(str)) for item in data["paths"].items()),
        _size(data["size"], "32M"),
        _size(data["log_size"], "16K") or Spec.log_size,
    )
