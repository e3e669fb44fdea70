"""All of BusyBox's test suite and shell/ash_test."""

import pytest

from support import busybox
from support.baseline import kept
from support.tools import app_root

pytestmark = pytest.mark.app("busybox")


def test_suites(arch, tmp_path):
    def run(level):
        applets, modules = busybox.all_applets(arch), busybox.all_ash_modules(arch)
        results, violations = busybox.run_suites(
            arch, level, applets, modules, tmp_path / level, 3600
        )
        assert not violations
        return dict(results)

    plain, protected = (
        kept(arch, level, "busybox", [app_root(arch, level) / "prefix/bin/busybox"], run)
        for level in ("none", "flow")
    )
    assert protected == plain
    assert min(busybox.count_passed(protected)) > 300
