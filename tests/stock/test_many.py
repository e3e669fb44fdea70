"""sysembed extract over a tree."""

import json
import random
from pathlib import Path

import pytest

from support.stock import extract, gcc
from support.tools import SYSEMBED, call

X86 = "x86_64"


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    top = tmp_path_factory.mktemp("tree")
    (top / "deep").mkdir()
    library = gcc(X86, "int f(void) { return syscall(163); }", top / "libw.so", "-shared", "-fPIC")
    gcc(X86, "int main(void) {}", top / "plain")
    gcc(X86, "int main(void) { return f(); }", top / "deep/user", library)
    gcc(X86, "int main(int n, char **v) { return !dlopen(v[1], 1); }", top / "opener")
    (top / "cut").write_bytes((top / "plain").read_bytes()[:5000])
    (top / "loop").symlink_to(top)
    return top


def test_summary(tree, tmp_path):
    result = call(SYSEMBED, "extract", tree, "--json", "-o", tmp_path, status=1)
    summary = json.loads(result.stdout)
    assert result.stderr.endswith("4 of 4 programs\n")
    assert (summary["programs"], summary["policies"], summary["complete"]) == (4, 3, 2)
    assert "cut: truncated" in summary["failures"][0].replace("'", "")
    assert summary["incomplete"] == {"run-time library": 1}
    assert summary["syscalls"]["acct"] == 1 and summary["syscalls"]["mmap"] == 3
    assert summary["callers"]["libw.so"] == 1 and summary["callers"]["libc.so.6"] == 3

    saved = [json.loads(path.read_text()) for path in tmp_path.rglob("*.json")]
    assert summary["sizes"]["all"] == sorted(len(policy["syscalls"]) for policy in saved)
    for policy in saved:
        assert policy == extract(policy["program"])

    text = call(SYSEMBED, "extract", tree, "--jobs=1", status=1).stdout
    assert "3 have a policy; 2 of those are complete" in text and "33.3%  acct\n" in text


def test_named_files(tree):
    call(SYSEMBED, "extract", tree / "plain", tree / "opener")
    assert "absent" in call(SYSEMBED, "extract", tree / "plain", tree / "absent", status=1).stdout


def test_damaged_programs(tmp_path):
    """Damage to the headers and the dynamic tables ends in a policy or in a message."""
    whole, count = Path("/usr/bin/true").read_bytes(), 300
    for seed in range(count):
        dice, damaged = random.Random(seed), bytearray(whole)
        for _ in range(8):
            place = dice.choice((dice.randrange(20, 0x1400), -dice.randrange(1, 0x1400)))
            damaged[place] = dice.choice((0, 0xFF, dice.randrange(256)))
        (tmp_path / str(seed)).write_bytes(damaged)
    result = call(SYSEMBED, "extract", *tmp_path.iterdir(), "--json", status=1, timeout=600)
    summary = json.loads(result.stdout)
    assert summary["programs"] == count and 0 < summary["policies"] < count
