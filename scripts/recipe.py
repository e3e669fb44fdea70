#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Build an application from its recipe, into build/apps/ARCH-LEVEL/prefix."""

import argparse
import os
import subprocess
import sys
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
LLVM = Path("/usr/lib/llvm-19/bin")
CACHE_VARIABLES = ("HOME", "XDG_CACHE_HOME", "SYSWEIR_CACHE")


@dataclass(frozen=True)
class Recipe:
    """docs/recipes.md describes the keys."""

    name: str
    version: str
    license: str
    build: list[str]
    configure: list[str] = field(default_factory=list)
    install: list[str] = field(default_factory=list)
    depends: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, name: str) -> "Recipe":
        path = TOP / "recipes" / f"{name}.toml"
        try:
            return cls(name, **tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except (OSError, TypeError, ValueError) as error:
            sys.exit(f"error: {path}: {error}")


def environment(compiler: str, arch: str, level: str, prefix: Path) -> dict[str, str]:
    return {
        "PATH": f"{TOP}/build/bin:/usr/bin:/bin",
        **{name: os.environ[name] for name in CACHE_VARIABLES if name in os.environ},
        "LC_ALL": "C",
        "SOURCE_DATE_EPOCH": "0",
        "MAKEFLAGS": f"-j{os.environ.get('JOBS') or len(os.sched_getaffinity(0))}",
        "CC": f"{compiler} --target={arch}-linux-musl -fsysweir={level}",
        "AR": str(LLVM / "llvm-ar"),
        "NM": str(LLVM / "llvm-nm"),
        "RANLIB": str(LLVM / "llvm-ranlib"),
        "STRIP": str(LLVM / "llvm-strip"),
        "HOST": f"{arch}-linux-musl",
        # The same as HOST where the programs run here, so that configure may run its probes.
        "BUILD": f"{os.uname().machine}-linux-musl",
        "PREFIX": str(prefix),
        "PKG_CONFIG_LIBDIR": f"{prefix}/lib/pkgconfig",
        "CMAKE_PREFIX_PATH": str(prefix),
    }


def processor_seconds() -> float:
    """Unlike the clock, this says little about what else the machine was doing."""
    return os.times().children_user + os.times().children_system


def build(recipe: Recipe, compiler: str, arch: str, level: str) -> None:
    for dependency in recipe.depends:
        build(Recipe.load(dependency), compiler, arch, level)

    root = TOP / "build/apps" / f"{arch}-{level}"
    tree = root / recipe.name
    (root / "prefix/bin").mkdir(parents=True, exist_ok=True)
    subprocess.run([TOP / "scripts/unpack.sh", recipe.name, tree], check=True)

    variables = environment(compiler, arch, level, root / "prefix")
    started = processor_seconds()
    for command in (*recipe.configure, *recipe.build, *recipe.install):
        print(f"$ {command}", flush=True)
        subprocess.run(["sh", "-ec", command], cwd=tree, env=variables, check=True)
    (root / f"{recipe.name}.cpu-seconds").write_text(f"{processor_seconds() - started:.1f}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("arch")
    parser.add_argument("level")
    parser.add_argument("--cc", default="sysweir-cc", help="a wrapper around sysweir-cc")
    options = parser.parse_args()
    try:
        build(Recipe.load(options.name), options.cc, options.arch, options.level)
    except subprocess.CalledProcessError as error:
        sys.exit(f"error: {error.cmd[-1]}: exit status {error.returncode}")


if __name__ == "__main__":
    main()
