#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Fetch the source of a recipe or of an entry in sources.toml, and print its revision as JSON."""

import argparse
import json
import sys
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(TOP / "tools/image"), str(TOP / "tools/common")]

from sysweir_image.archive import mirrors  # noqa: E402
from sysweir_image.host import ImageError  # noqa: E402
from sysweir_image.recipe import load_recipes  # noqa: E402
from sysweir_image.source import KEYS, Source, held_by_environment  # noqa: E402
from sysweir_image.toml import Node, suggestion  # noqa: E402


def all_sources() -> dict[str, Source]:
    table = Node.load(TOP / "scripts/sources.toml")
    sources = {name: Source.read(name, node.only(*KEYS)) for name, node in table.members()}
    recipes = load_recipes(TOP / "recipes").values()
    return sources | {r.name: r.source for r in recipes if isinstance(r.source, Source)}


def fetch(options: argparse.Namespace) -> None:
    sources, held = all_sources(), held_by_environment()
    for name in {options.name, *held} - sources.keys():
        raise ImageError(f"there is no source called {name!r}; {suggestion(name, sources)}")
    source = sources[options.name]
    revision = source.fetch(held.get(source.name))
    if options.unpack:
        source.unpack(revision, options.unpack)
    print(source.files(revision) if options.files else json.dumps(source.provenance(revision)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--unpack", type=Path, metavar="DIR", help="replace DIR by the patched tree")
    how.add_argument("--files", action="store_true", help="print where its files are instead")
    how.add_argument(
        "--mirrors", action="store_true", help="NAME is a suite: print its apt sources"
    )
    options = parser.parse_args()
    try:
        if options.mirrors:
            print(mirrors(options.name, "deb"), end="")
        else:
            fetch(options)
    except ImageError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
