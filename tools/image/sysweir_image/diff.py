# SPDX-License-Identifier: MIT
"""sysweir-image diff: what an update adds to what an image may do."""

import json
import stat
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from .confine import Json
from .host import ImageError, warn
from .report import REPORT, VERSION
from .spec import LAYERS
from .text import read_text

#: All that one thing may do, each as a kind and a name.
Rights = set[tuple[str, str]]

_OPENINGS = {
    stat.S_IROTH: "read",
    stat.S_IWOTH: "write",
    stat.S_IXOTH: "run or enter",
}


def _of_program(program: Json) -> Rights:
    enforced = set(program["layers"]) - set(program["log_layers"])
    return {
        *(("may now call", str(name)) for name in program["syscalls"]),
        *(("now runs as", str(whom)) for whom in program["runs_as"]),
        *(("now has the capability", str(number)) for number in program.get("capabilities", ())),
        *(("no longer enforces", layer) for layer in LAYERS if layer not in enforced),
        *[("no longer has", "a complete policy")] * (not program["complete"]),
    }


def _of_service(service: Json) -> Rights:
    return {
        ("now runs", f"{service['command']} ({service['program']})"),
        ("now runs as", str(service["user"])),
        ("now has other arguments or variables, by their digest", str(service["settings"])),
        *[("now runs on", "the console")] * service["console"],
    }


def _of_file(file: Json) -> Rights:
    mode = int(file["mode"], 8)
    return {
        ("now belongs to", str(file["owner"])),
        *(("now lets anybody", what) for bit, what in _OPENINGS.items() if mode & bit),
        *[("is now", "a signed script")] * file["script"],
    }


def _read(named: Path) -> dict[str, dict[str, Rights]]:
    """By the report's key, and then by the name of what has them."""
    file = named / REPORT if named.is_dir() else named
    try:
        report = json.loads(read_text(file))
        if report["version"] != VERSION:
            raise ImageError(f"{file} is of version {report['version']}: use a newer Sysweir")
        booted = {("now boots with", str(word)) for word in report["weakening"]}
        programs = {program["path"]: _of_program(program) for program in report["programs"]}
        parts = {"programs": {"the kernel": booted, **programs}}
        if "services" not in report:
            warn(f"{file} lists no services or files, so those are not compared")
            return parts
        services = {f"the service {s['name']}": _of_service(s) for s in report["services"]}
        files = {each["path"]: _of_file(each) for each in report["files"]}
        return {**parts, "services": services, "files": files}
    except OSError as error:
        raise ImageError(
            f"{file}: {error.strerror}: name an image's directory or its report"
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ImageError(f"{file} is not the report of an image: name its {REPORT}") from None


def widenings(old_image: Path, new_image: Path) -> Iterator[tuple[str, str]]:
    """Each program, service or file that allows more, and how."""
    old, new = _read(old_image), _read(new_image)
    for part in (part for part in new if part in old):
        for name, rights in new[part].items():
            # New data gives nobody a power.
            is_data = part == "files" and ("is now", "a signed script") not in rights
            if name not in old[part]:
                yield from [(name, "is new")] * (not is_data)
                continue
            more = rights - old[part][name]
            if part == "services" and ("now runs as", "root") in old[part][name]:
                more = {right for right in more if right[0] != "now runs as"}
            for kind, added in groupby(sorted(more), lambda right: right[0]):
                yield name, " ".join((kind, *(what for _, what in added)))
