"""Upstream's test suites, on Debian's binaries with a filter injected."""

import re
import shutil
from pathlib import Path

import pytest

from support import debian
from support.stock import extract, inject
from support.tools import TOP, call, inspect

pytestmark = pytest.mark.only("x86_64")

REDIS = "/usr/bin/redis-server"
REDIS_UNITS = """unit/type/string unit/type/hash unit/auth unit/dump unit/expire unit/keyspace
    unit/multi unit/other unit/pubsub unit/scripting unit/lazyfree unit/shutdown unit/networking
    unit/introspection unit/oom-score-adj integration/aof integration/rdb integration/logging
    integration/replication-2"""


def redis_failures(root, units):
    """How many tests pass, and the name and unit of each that fails."""
    chosen = " ".join(f"--single {unit}" for unit in units)
    script = f"cd /work && ./runtest --clients 4 --tags -slow --durable {chosen}"
    said = call(*debian.in_namespaces(root, "sh", "-c", script), status=None, timeout=1800).stdout
    assert f"[{len(units)}/{len(units)} done]" in said, said[-5000:]
    failed = set(re.findall(r"^\*\*\* \[err\]: (.*) in tests/(\S+)\.tcl$", said, re.MULTILINE))
    assert said.count("\n*** ") == len(failed), said[-5000:]
    assert failed or "All tests passed" in said, said[-5000:]
    return said.count("[ok]"), failed


def test_redis(arch, tmp_path):
    """A test that fails must also fail without the filter, as one that Debian backported does."""
    root = debian.copy_of(arch, tmp_path / "root")
    call(TOP / "scripts/source.py", "redis", "--unpack", root / "work")
    for name in ("server", "cli", "benchmark", "check-aof", "check-rdb"):
        (root / f"work/src/redis-{name}").symlink_to(f"/usr/bin/redis-{name}")
    debian.confine(root, {REDIS: ()})
    passed, failed = redis_failures(root, REDIS_UNITS.split())
    print(f"{passed} tests pass; failed: {failed}")
    assert passed > 800
    if failed:
        shutil.copy(debian.inside(debian.pristine(arch), REDIS), debian.inside(root, REDIS))
        assert redis_failures(root, {unit for _, unit in failed})[1] == failed
    shutil.rmtree(root)


def verdicts(tree, *names):
    chosen = [f"TESTS={' '.join(names)}"] if names else []
    call("make", "-j4", "check-TESTS", *chosen, cwd=tree, status=None, timeout=3600)
    return {
        str(path.relative_to(tree).with_suffix("")): re.search(r"result: (\w+)", path.read_text())[
            1
        ]
        for path in tree.glob("tests/**/*.trs")
    }


def test_coreutils(arch, tmp_path):
    """The programs that exec others stay as they are: the suite gives them all sorts to run."""
    tree = tmp_path / "coreutils"
    call(TOP / "scripts/source.py", "coreutils", "--unpack", tree)
    call("./configure", "FORCE_UNSAFE_CONFIGURE=1", "CFLAGS=-O0", "--disable-nls", cwd=tree)
    call("make", "-j2", cwd=tree)
    ours = {Path(path): tree / "src" / Path(path).name for path in debian.coreutils()}
    ours = {path: built for path, built in ours.items() if built.exists()}
    injected = 0
    for path, built in ours.items():
        if "execve" in extract(path)["syscalls"]:
            shutil.copy(path, built)
        else:
            injected += bool(inject(path, output=built))
    confined = verdicts(tree)
    assert inspect(tree / "src/ls")["injected"], "make has built it again"

    failed = [name for name, verdict in confined.items() if verdict not in ("PASS", "SKIP")]
    for path, built in ours.items():
        shutil.copy(path, built)
    scripts = [str(p.relative_to(tree)) for n in failed for p in tree.glob(f"{n}.[spx]*")]
    plain = verdicts(tree, *scripts) if failed else confined
    passed = list(confined.values()).count("PASS")
    print(f"{injected} programs injected; of {len(confined)} tests {passed} pass; failed: {failed}")
    assert passed > 300 and plain == confined
