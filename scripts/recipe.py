#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Build an application from its recipe, as an image would, into build/apps/ARCH-LEVEL/prefix."""

import argparse
import json
import os
import sys
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(TOP / "tools/image"), str(TOP / "tools/common")]

from sysweir_common.architectures import ARCHITECTURES  # noqa: E402
from sysweir_image.host import ImageError, Installation, run  # noqa: E402
from sysweir_image.packages import Builder, Flavour  # noqa: E402
from sysweir_image.recipe import load_recipes  # noqa: E402
from sysweir_image.source import held_by_environment  # noqa: E402

#: An image's name for each of the compiler's levels.
LAYERS = {"none": "set", "origin": "origin", "flow": "flow", "cfi": "cfi"}


def cover_plugins(own: Path, prefix: Path) -> None:
    """Its dynamic programs' links saw neither their plug-ins nor this place."""
    sysembed = TOP / "build/bin/sysembed"

    def installed(pattern: str) -> list[Path]:
        return [prefix / path.relative_to(own) for path in own.glob(pattern)]

    plugins = json.dumps([{"path": str(path)} for path in installed("lib/*/*.so")])
    for program in installed("*bin/*"):
        if program.read_bytes()[:4] != b"\x7fELF":
            continue
        policy = json.loads(run(sysembed, "inspect", "--json", program))
        if "modules" in policy:
            options = ("--dl-file=-", f"--library-path={prefix}/lib", "-o", program)
            layers = ",".join(policy["layers"])
            run(sysembed, "embed", program, "--layers", layers, *options, stdin=plugins)


def main() -> None:
    recipes = load_recipes(TOP / "recipes")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=sorted(recipes))
    parser.add_argument("arch", choices=ARCHITECTURES)
    parser.add_argument("level", choices=LAYERS)
    options = parser.parse_args()
    # As sysweir-image has it, since the two share their results.
    os.umask(0o022)
    try:
        builder = Builder(Installation(TOP / "build/lib/sysweir"), recipes, held_by_environment())
        directory = TOP / "build/apps" / f"{options.arch}-{options.level}"
        flavour = Flavour(options.arch, LAYERS[options.level])
        builder.export(options.name, flavour, directory)
        if recipes[options.name].is_dynamic and options.level != "none":
            cover_plugins(builder.build(options.name, flavour) / "usr", directory / "prefix")
    except ImageError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
