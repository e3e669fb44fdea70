# SPDX-License-Identifier: MIT
"""How to build a package. docs/recipes.md describes the keys and the environment."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .host import LLVM, ImageError
from .source import KEYS as SOURCE_KEYS
from .source import Source
from .toml import Node

STAGES = ("configure", "build", "install")
_LIMITS = ("runs", "socket_families")
#: Build systems copy these into programs, so each is a script with a fixed name.
COMPILERS = {"CC": "sysweir-image-cc", "CXX": "sysweir-image-c++"}
CACHE_VARIABLES = ("HOME", "XDG_CACHE_HOME", "SYSWEIR_CACHE")

#: The commands for a directory that has none of its own, by the file that it holds.
BUILD_SYSTEMS = {
    "meson.build": (
        'meson setup sysweir-build --cross-file "$MESON_CROSS_FILE" --prefix="$PREFIX" '
        "--libdir=lib --buildtype=debugoptimized",
        "meson install -C sysweir-build",
    ),
    "CMakeLists.txt": (
        'cmake -B sysweir-build -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_INSTALL_LIBDIR=lib '
        "-DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_SYSTEM_NAME=Linux "
        '-DCMAKE_SYSTEM_PROCESSOR="$ARCH_NAME"',
        "cmake --build sysweir-build --target install",
    ),
    "configure": (
        './configure --build="$BUILD" --host="$HOST" --prefix="$PREFIX" --enable-shared="$SHARED"',
        "make",
        "make install",
    ),
    **dict.fromkeys(
        ("GNUmakefile", "makefile", "Makefile"),
        (
            'make CC="$CC" CXX="$CXX" PREFIX="$PREFIX"',
            'make CC="$CC" CXX="$CXX" PREFIX="$PREFIX" DESTDIR="$DESTDIR" install',
        ),
    ),
}


@dataclass(frozen=True)
class Recipe:
    name: str
    commands: tuple[str, ...]
    depends: tuple[str, ...]
    #: Debian's package, or the user's own directory.
    source: Source | Path
    #: Those of the commands that link a configured tree again.
    after_configure: tuple[str, ...] = ()
    #: Under the prefix: more commands, which give way to other packages' of the same names.
    applets: str = ""
    #: All that its programs start, where their code does not name it. None if it does not say.
    runs: tuple[str, ...] | None = None
    #: Likewise all that they open, where their code takes the family from an address.
    socket_families: tuple[str, ...] | None = None
    #: Its programs are linked with -dynamic, and so cannot have cfi.
    is_dynamic: bool = False
    #: As SPDX names it. Empty if it does not say.
    license: str = ""

    @classmethod
    def load(cls, file: Path) -> "Recipe":
        node = Node.load(file).only(
            "license", "depends", "applets", "dynamic", *_LIMITS, *SOURCE_KEYS, *STAGES
        )
        node["build"].get(list)
        runs, families = ((*node[key].strings(),) if node[key] else None for key in _LIMITS)
        return cls(
            file.stem,
            _commands(node),
            (*node["depends"].strings(),),
            Source.read(file.stem, node),
            _commands(node, STAGES[1:]),
            node["applets"].get(str, ""),
            runs,
            families,
            node["dynamic"].get(bool, False),
            node["license"].get(str, ""),
        )

    @classmethod
    def of_directory(cls, name: str, node: Node) -> "Recipe":
        directory = node.only("path", "depends", "dynamic", "license", *STAGES)["path"].path()
        if not directory.is_dir():
            node["path"].refuse(f"'{directory}' is not a directory")
        is_dynamic = node["dynamic"].get(bool, False)
        found = (usual for file, usual in BUILD_SYSTEMS.items() if (directory / file).exists())
        commands = _commands(node) or next(found, ())
        if not commands:
            node["path"].refuse(f"it has none of {', '.join(BUILD_SYSTEMS)}: give 'build' commands")
        return cls(
            name,
            commands,
            (*node["depends"].strings(),),
            directory,
            is_dynamic=is_dynamic,
            license=node["license"].get(str, "").strip(),
        )

    def run(
        self, commands: tuple[str, ...], tree: Path, variables: Mapping[str, str], log: IO[bytes]
    ) -> None:
        (Path(variables["DESTDIR"] + variables["PREFIX"]) / "bin").mkdir(
            parents=True, exist_ok=True
        )
        for command in commands:
            # The shell prints the command too.
            status = subprocess.call(
                ["sh", "-exc", command],
                cwd=tree,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                umask=0o022,
            )
            if status:
                raise ImageError(f"{self.name}: exit status {status} from: {command}")


def load_recipes(directory: Path) -> dict[str, Recipe]:
    return {file.stem: Recipe.load(file) for file in directory.glob("*.toml")}


def _commands(node: Node, stages: tuple[str, ...] = STAGES) -> tuple[str, ...]:
    return tuple(command for stage in stages for command in node[stage].strings())


def environment(path: str, arch: str, level: str, staging: Path) -> dict[str, str]:
    """The programs will find themselves under /usr, and are put under `staging`/usr."""
    return {
        "PATH": f"{path}:/usr/bin:/bin",
        **{name: os.environ[name] for name in CACHE_VARIABLES if name in os.environ},
        "LC_ALL": "C",
        "SOURCE_DATE_EPOCH": "0",
        "MAKEFLAGS": f"-j{os.environ.get('JOBS') or len(os.sched_getaffinity(0))}",
        **COMPILERS,
        **{tool.upper(): str(LLVM / f"llvm-{tool}") for tool in ("ar", "nm", "ranlib", "strip")},
        "ARCH_NAME": arch,
        "LAYERS": level,
        "HOST": f"{arch}-linux-musl",
        # The same as HOST where the programs run here, so that configure may run its probes.
        "BUILD": f"{os.uname().machine}-linux-musl",
        "PREFIX": "/usr",
        "DESTDIR": str(staging),
        "PKG_CONFIG_SYSROOT_DIR": str(staging),
        "PKG_CONFIG_LIBDIR": f"{staging}/usr/lib/pkgconfig",
        "CMAKE_PREFIX_PATH": f"{staging}/usr",
    }
