"""How tight the sets are, and how many programs get one."""

import json

import pytest

from support import debian
from support.stock import extract
from support.tools import SYSEMBED, call

pytestmark = pytest.mark.only("x86_64")

COMPARED = (
    *("/bin/true", "/usr/bin/sort", "/bin/ls", "/bin/bash", "/usr/bin/sqlite3"),
    *("/usr/bin/memcached", "/usr/sbin/nginx", "/usr/bin/redis-server"),
)


def test_sets_are_tight(arch):
    root = debian.pristine(arch)
    sizes = {path: len(extract(path, "--root", root)["syscalls"]) for path in COMPARED}
    print(sizes, sum(sizes.values()))
    assert sum(sizes.values()) <= 900


def test_this_machines_programs(arch):
    result = call(SYSEMBED, "extract", "/usr/bin", "/usr/sbin", "--json", status=None, timeout=3600)
    summary = json.loads(result.stdout)
    print({key: summary[key] for key in ("programs", "policies", "complete", "incomplete")})
    assert summary["policies"] >= 0.98 * summary["programs"] > 0, summary["failures"]
