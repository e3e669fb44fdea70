# SPDX-License-Identifier: MIT
"""sysweir-image diff: what an update changes, and what it adds to what an image may do."""

import json
import stat
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from .confine import Json
from .data import is_under
from .host import ImageError, warn
from .report import REPORT, VERSION
from .spec import ANY, LAYERS
from .text import read_text

#: All that one thing may do, each as a kind and a name.
Rights = set[tuple[str, str]]

_ANYTHING = "any program"
_WIDER = "may now pass more in"
_OPENINGS = {
    stat.S_IROTH: "read",
    stat.S_IWOTH: "write",
    stat.S_IXOTH: "run or enter",
}


#: The kinds of right that a report of an earlier Sysweir does not tell of, by the key that does.
_LATER = {"powers": "now has the power", "runs": "may now start"}


def _powers(owner: Json) -> Rights:
    return {(_LATER["powers"], str(name)) for name in owner.get("powers", ())}


def _wider_families(old: Json, new: Json) -> Rights:
    if (before := old.get("socket_families")) is None:
        return set()
    after = new.get("socket_families")
    names = ["any family"] if after is None else after
    return {("may now open sockets of", str(name)) for name in names if name not in before}


def _covers(wide: int | Json, narrow: int | Json) -> bool:
    outer, inner = ({"mask": -1, "value": r} if isinstance(r, int) else r for r in (wide, narrow))
    differing = (outer["value"] ^ inner["value"]) | ~inner["mask"]
    return not differing & outer["mask"]


def _wider_arguments(old: Json, new: Json) -> Rights:
    return {
        (_WIDER, f"{call}:{number}")
        for call, arguments in old.get("arguments", {}).items()
        for number, before in arguments.items()
        if call in new["syscalls"] and old["arch"] == new["arch"]
        for rule in new.get("arguments", {}).get(call, {}).get(number, [{"mask": 0, "value": 0}])
        if not any(_covers(earlier, rule) for earlier in before)
    }


def _of_program(program: Json) -> Rights:
    enforced = set(program["layers"]) - set(program["log_layers"])
    return {
        *(("may now call", str(name)) for name in program["syscalls"]),
        *_powers(program),
        *(("now runs as", str(whom)) for whom in program["runs_as"]),
        *(("now has the capability", str(number)) for number in program.get("capabilities", ())),
        *(("no longer enforces", layer) for layer in LAYERS if layer not in enforced),
        *[("no longer has", "a complete policy")] * (not program["complete"]),
    }


def _of_service(service: Json) -> Rights:
    runs = service.get("runs", ANY)
    return {
        *_powers(service),
        *((_LATER["runs"], str(path)) for path in ([_ANYTHING] if runs == ANY else runs)),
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


def _gains(part: str, old: Json, new: Json) -> Rights:
    if part == "files":
        return _of_file(new) - _of_file(old)
    if part == "programs":
        more = (_of_program(new) - _of_program(old)) | _wider_arguments(old, new)
        # An incomplete policy has no rules, which would say the same many times over.
        if old["complete"] and not new["complete"]:
            more = {right for right in more if right[0] not in (_WIDER, _LATER["powers"])}
    else:
        more = (_of_service(new) - _of_service(old)) | _wider_families(old, new)
        more |= {
            ("no longer denies", str(n))
            for n in old.get("deny", ())
            if n not in new.get("deny", ())
        }
    unknown = {kind for key, kind in _LATER.items() if key not in old}
    # Neither can grow.
    unknown |= {_LATER["runs"]} if old.get("runs") == ANY else set()
    unknown |= {"now runs as"} if old.get("user") == "root" else set()
    return {right for right in more if right[0] not in unknown}


def read_report(named: Path) -> Json:
    """By the report's key, and then by the name of each of its things."""
    file = named / REPORT if named.is_dir() else named
    try:
        report = json.loads(read_text(file))
        if report["version"] != VERSION:
            raise ImageError(f"{file} is of version {report['version']}: use a newer Sysweir")
        parts = {"programs": {program["path"]: program for program in report["programs"]}}
        if "services" in report:
            parts["services"] = {f"the service {s['name']}": s for s in report["services"]}
            parts["files"] = {each["path"]: each for each in report["files"]}
        else:
            warn(f"{file} lists no packages, services or files, so those are not compared")
        # So that a key which is missing or wrong is found here.
        for part, things in parts.items():
            for thing in things.values():
                _gains(part, thing, thing)
        if "sources" in report:
            packages: dict[str, list[str]] = {}
            for source in report["sources"]:
                packages.setdefault(f"the package {source['name']}", []).append(source["revision"])
            parts["packages"] = {name: " and ".join(each) for name, each in packages.items()}
        return {
            "weakening": {str(word) for word in report["weakening"]},
            "data": {str(path) for path in report.get("data", ["/"])},
            **parts,
        }
    except OSError as error:
        raise ImageError(
            f"{file}: {error.strerror}: name an image's directory or its report"
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ImageError(f"{file} is not the report of an image: name its {REPORT}") from None


def changes(old: Json, new: Json) -> Iterator[tuple[str, str]]:
    """Each package, service and file that differs, whatever it allows."""
    for part in (part for part in ("packages", "services", "files") if part in old and part in new):
        for name in sorted({*old[part], *new[part]}):
            before, after = old[part].get(name), new[part].get(name)
            if before is None or after is None:
                yield ("added:" if after else "removed:"), name
            elif part == "packages" and before != after:
                yield "changed:", f"{name}, from {before} to {after}"
            # An older report has fewer keys.
            elif part != "packages" and any(before.get(k, v) != v for k, v in after.items()):
                yield "changed:", name


def widenings(old: Json, new: Json) -> Iterator[tuple[str, str]]:
    """Each program, service or file that allows more, and how."""
    if words := sorted(new["weakening"] - old["weakening"]):
        yield "the kernel", " ".join(("now boots with", *words))
    for path in sorted(path for path in new["data"] if not is_under(path, list(old["data"]))):
        yield path, "is now writable"
    for part in (part for part in ("programs", "services", "files") if part in old and part in new):
        for name, thing in new[part].items():
            if name not in old[part]:
                # New data gives nobody a power.
                yield from [(name, "is new")] * (part != "files" or thing["script"])
                continue
            more = _gains(part, old[part][name], thing)
            for kind, added in groupby(sorted(more), lambda right: right[0]):
                yield name, " ".join((kind, *(what for _, what in added)))
