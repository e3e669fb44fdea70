"""A few minutes' worth of BusyBox's suites. tests/apps runs all of them."""

import pytest

from support import busybox
from support.tools import TOP, app_root, call, inspect

APPLETS = (
    "cat cp cpio date dd diff du find gzip id ln ls mkdir mv rm sort tar tee touch xargs".split()
)
ASH_MODULES = ["ash-heredoc", "ash-read", "ash-redir", "ash-signals"]


def test_policy_is_complete(arch):
    policy = inspect(app_root(arch, "flow") / "prefix/bin/busybox")
    assert (policy["layers"], policy["complete"]) == (["origin", "flow"], True)


def test_suites_agree_with_the_unprotected_build(arch, tmp_path):
    protected, violations = busybox.run_suites(
        arch, "flow", APPLETS, ASH_MODULES, tmp_path / "flow", 900
    )
    plain, _ = busybox.run_suites(arch, "none", APPLETS, ASH_MODULES, tmp_path / "none", 900)
    assert not violations
    assert protected == plain
    assert min(busybox.count_passed(protected)) > 50


@pytest.mark.only("x86_64")
def test_demo(arch):
    assert "layer=flow action=kill" in call(TOP / "examples/demo.sh").stdout
