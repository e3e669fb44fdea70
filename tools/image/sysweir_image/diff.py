# SPDX-License-Identifier: MIT
"""sysweir-image diff: what an update adds to what an image's programs may do."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from .host import ImageError
from .report import REPORT, VERSION
from .spec import LAYERS


def _read(named: Path) -> dict[str, set[tuple[str, str]]]:
    """For each program, and for the kernel: all that it may do, as a kind and a name."""
    file = named / REPORT if named.is_dir() else named
    try:
        report = json.loads(file.read_text("utf-8-sig"))
        if report["version"] != VERSION:
            raise ImageError(f"{file} is of version {report['version']}: use a newer Sysweir")
        rights = {"the kernel": {("now boots with", str(word)) for word in report["weakening"]}}
        for program in report["programs"]:
            enforced = set(program["layers"]) - set(program["log_layers"])
            rights[program["path"]] = {
                *(("may now call", str(name)) for name in program["syscalls"]),
                *(("now runs as", str(whom)) for whom in program["runs_as"]),
                *(("no longer enforces", layer) for layer in LAYERS if layer not in enforced),
                *[("no longer has", "a complete policy")] * (not program["complete"]),
            }
        return rights
    except OSError as error:
        raise ImageError(
            f"{file}: {error.strerror}: name an image's directory or its report"
        ) from None
    except (ValueError, KeyError, TypeError):
        raise ImageError(f"{file} is not the report of an image: name its {REPORT}") from None


def widenings(old_image: Path, new_image: Path) -> Iterator[tuple[str, str]]:
    """Each program that may do more, and how."""
    old, new = _read(old_image), _read(new_image)
    for path, rights in new.items():
        if path not in old:
            yield path, "is new"
            continue
        for kind, added in groupby(sorted(rights - old[path]), lambda right: right[0]):
            yield path, " ".join((kind, *(name for _, name in added)))
