"""Results that took long to get, kept until what they came from changes."""

import hashlib
import json

from .tools import BUILD


def _file(arch, level, name):
    return BUILD / "results" / f"{name}-{arch}-{level}.json"


def forget(arch, level, name):
    """So that a failure is tried again, as the machine may only have been busy."""
    _file(arch, level, name).unlink()


def kept(arch, level, name, inputs, run):
    """The result of run(level), from build/results if the kernel and the inputs are the same.

    An input is a file, or any text.
    """
    digest = hashlib.sha256()
    for item in (*inputs, BUILD / "lib/sysweir" / arch / "kernel"):
        digest.update(item.encode() if isinstance(item, str) else item.read_bytes())
    file = _file(arch, level, name)
    if file.exists() and (earlier := json.loads(file.read_text()))["inputs"] == digest.hexdigest():
        return earlier["result"]

    result = run(level)
    file.parent.mkdir(exist_ok=True)
    partial = file.with_suffix(".part")
    partial.write_text(json.dumps({"inputs": digest.hexdigest(), "result": result}, indent=1))
    partial.replace(file)
    return result
