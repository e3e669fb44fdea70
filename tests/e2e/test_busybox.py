"""A real program at work. tests/apps runs BusyBox's own suites."""

import pytest

from support.batch import ONE_CPU, run_batch, shell_words
from support.tools import TOP, app_root, call, inspect

pytestmark = pytest.mark.guest


def test_a_workload_runs_under_a_complete_policy(arch, tmp_path):
    prefix = app_root(arch, "flow") / "prefix"
    policy = inspect(prefix / "bin/busybox")
    assert (policy["layers"], policy["complete"]) == (["origin", "flow"], True)
    command = shell_words(
        "env", f"PATH={prefix}/libexec/busybox", "sh", TOP / "examples/workload.sh"
    )
    outcome = run_batch(arch, {0: command}, tmp_path, *ONE_CPU)[0]
    assert (outcome.status, outcome.violations) == (0, []), outcome.output


@pytest.mark.only("x86_64")
def test_demo(arch):
    said = call(TOP / "examples/demo.sh").stdout
    plain, padded = (line for line in said.splitlines() if "layer=flow action=kill" in line)
    assert "previous=read" in plain and "previous=close" in padded
    assert "unlink may come after close" in said and "unlink can never come after close" in said
