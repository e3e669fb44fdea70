# SPDX-License-Identifier: MIT
"""sbom.json: what an image is made of, in CycloneDX 1.6."""

import re
from urllib.parse import quote

from .confine import Json
from .source import Provenance
from .spec import BOOT_LOADER, Spec
from .tree import Tree

_LICENSES = {
    "linux": "GPL-2.0-only WITH Linux-syscall-note",
    "llvm": "Apache-2.0 WITH LLVM-exception",
    "musl": "MIT",
    BOOT_LOADER: "LGPL-2.1-or-later",
}


def _debians_licenses(tree: Tree, name: str) -> list[Json]:
    """Those that its copyright file names. Debian's names are not SPDX's."""
    path = f"/usr/share/doc/{name}/copyright"
    file = tree.on_host(tree.resolve(path))
    text = file.read_text(errors="replace") if file.is_file() else ""
    names = re.findall(r"(?m)^License: *(\S.*?) *$", text)
    names = names or re.findall(r"/usr/share/common-licenses/([\w.+-]*\w)", text)
    return [{"license": {"name": each}} for each in sorted(set(names)) or [f"see {path}"]]


def _component(source: Provenance, licenses: list[Json]) -> Json:
    component = {"type": "library", "name": source["name"], "version": source["revision"]}
    if package := source["package"]:
        component["purl"] = (
            f"pkg:deb/debian/{quote(package)}@{quote(source['revision'], ':')}?arch=source"
        )
    return {**component, "licenses": licenses} if licenses else component


def make_sbom(
    spec: Spec, built: list[Provenance], stock: list[Provenance], tree: Tree, version: str
) -> Json:
    """It has no time and no serial number, so that two builds agree."""
    known = {name: recipe.license for name, recipe in spec.recipes.items()} | _LICENSES
    own = {"type": "application", "name": "sysweir", "version": version}
    components: list[Json] = [{**own, "licenses": [{"expression": "MIT"}]}]
    for source in built:
        expression = known[source["name"]]
        components.append(_component(source, [{"expression": expression}] * bool(expression)))
    components += [_component(source, _debians_licenses(tree, source["name"])) for source in stock]
    product = {"type": "operating-system", "name": spec.name, "version": str(spec.release)}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": product, "tools": {"components": [own]}},
        "components": sorted(components, key=lambda each: (each["name"], each["version"])),
    }
