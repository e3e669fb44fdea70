"""What checkouts share through the cache: the results of build steps, and the Linux tree."""

import os
import shutil
from pathlib import Path

import pytest

from support.tools import TOP, call

STEP = "cat input >output; echo ran >>../runs"
PATCH = "--- a/{0}\n+++ b/{0}\n@@ -1 +1 @@\n-upstream\n+patched\n"


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("SYSWEIR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SYSWEIR_LINUX", str(tmp_path / "linux"))

    def make(name, files):
        shutil.copytree(TOP / "scripts", tmp_path / name / "scripts")
        write(tmp_path / name, files)
        return tmp_path / name

    return make


def write(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def step(top, command=STEP, **options):
    environment = {**os.environ, "INPUTS": "input", "OUTPUTS": "output"}
    call(top / "scripts/step.sh", "build/stamp", "sh", "-c", command, env=environment, **options)
    return len((top.parent / "runs").read_text().split())


def test_a_step_runs_once_for_the_same_inputs(checkout):
    one, other = (checkout(name, {"input": "a"}) for name in ("one", "other"))
    assert (step(one), step(other), (other / "output").read_text()) == (1, 1, "a")
    assert (one / "build/stamp").read_text() == (other / "build/stamp").read_text()
    write(other, {"input": "b"})
    assert (step(other), (other / "output").read_text()) == (2, "b")
    assert (one / "build/stamp").read_text() != (other / "build/stamp").read_text()


def test_a_step_that_failed_or_was_overtaken_is_not_kept(checkout):
    top = checkout("one", {"input": "a"})
    assert step(top, f"{STEP}; false", status=1) == 1 and not (top / "build/stamp").exists()
    assert step(top, f"printf b >input; {STEP}") == 2
    write(top, {"input": "a"})
    assert (step(top), (top / "output").read_text()) == (3, "a")


def test_the_linux_tree_is_each_checkouts_own_in_turn(checkout, tmp_path):
    upstream = dict.fromkeys(("both.c", "first.c"), "upstream\n")
    write(tmp_path / "linux", {"Makefile": "kernelversion:\n\t@echo 6.12.1\n", **upstream})
    shared = {"kernel/patches/1.patch": PATCH.format("both.c"), "kernel/src/same.c": "ours\n"}
    more = {"kernel/patches/2.patch": PATCH.format("first.c"), "kernel/src/extra.c": "ours\n"}
    first, second = checkout("first", shared | more), checkout("second", shared)

    def tree_of(top):
        tree = Path(call(top / "scripts/linux-source.sh").stdout.strip())
        return {p.name: (p.read_text(), p.stat().st_mtime_ns) for p in tree.glob("*.c")}

    before, after = tree_of(first), tree_of(second)
    assert [before[name][0] for name in upstream] == ["patched\n"] * 2 and "extra.c" in before
    assert after.pop("first.c")[0] == "upstream\n"
    # With their dates, so that make leaves them alone.
    assert after == {name: before[name] for name in ("both.c", "same.c")}
    write(tmp_path / "linux", {"first.c": "newer upstream\n"})
    assert tree_of(second)["first.c"][0] == "newer upstream\n"
