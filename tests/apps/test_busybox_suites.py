"""All of BusyBox's test suite and shell/ash_test, in parts that resume."""

import pytest

from support import busybox
from support.baseline import forget, kept
from support.tools import app_root

pytestmark = pytest.mark.app("busybox")

# Under emulation bc alone takes longer than all the rest.
SECONDS = {"bc": 7200, "others": 3600, "ash": 3600}


def members(arch, part):
    """The applets and the shell's modules."""
    if part == "ash":
        return [], busybox.all_ash_modules(arch)
    return [name for name in busybox.all_applets(arch) if (name == "bc") == (part == "bc")], []


@pytest.mark.parametrize(("part", "least"), [("bc", 50), ("others", 600), ("ash", 300)])
def test_suites(arch, layer, part, least, tmp_path):
    def run(level):
        results, violations = busybox.run_suites(
            arch, level, *members(arch, part), tmp_path / level, SECONDS[part]
        )
        assert not violations
        return dict(results)

    plain, protected = (
        kept(arch, level, f"busybox-{part}", [app_root(arch, level) / "prefix/bin/busybox"], run)
        for level in ("none", layer)
    )
    if protected != plain:
        for level in ("none", layer):
            forget(arch, level, f"busybox-{part}")
    assert protected == plain
    assert sum(busybox.count_passed(protected)) > least
