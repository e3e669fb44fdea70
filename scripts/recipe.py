#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Build an application from its recipe, into build/apps/ARCH-LEVEL/prefix."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TOP / "tools/image"))

from sysweir_image.host import ImageError  # noqa: E402
from sysweir_image.recipe import Recipe, environment  # noqa: E402


def processor_seconds() -> float:
    """Unlike the clock, this says little about what else the machine was doing."""
    return os.times().children_user + os.times().children_system


def build(name: str, compiler: str, arch: str, level: str) -> None:
    recipe = Recipe.load(TOP / "recipes" / f"{name}.toml")
    for dependency in recipe.depends:
        build(dependency, compiler, arch, level)

    root = TOP / "build/apps" / f"{arch}-{level}"
    if subprocess.call([TOP / "scripts/unpack.sh", name, root / name]):
        raise ImageError(f"there is no source for {name}")
    command = f"{compiler} --target={arch}-linux-musl -fsysweir={level}"
    started = processor_seconds()
    recipe.run(root / name, environment(command, f"{TOP}/build/bin", arch, level, f"{root}/prefix"))
    (root / f"{name}.cpu-seconds").write_text(f"{processor_seconds() - started:.1f}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("arch")
    parser.add_argument("level")
    parser.add_argument("--cc", default="sysweir-cc", help="a wrapper around sysweir-cc")
    options = parser.parse_args()
    try:
        build(options.name, options.cc, options.arch, options.level)
    except ImageError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
