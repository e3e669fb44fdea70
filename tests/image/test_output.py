"""A build replaces an image, and nothing of the user's."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.tools import TOP
from sysweir_image.host import ImageError
from sysweir_image.output import replacing


def write_image(directory, mark):
    (directory / "debug/usr/bin").mkdir(parents=True)
    for name in ("image.json", "debug/usr/bin/p"):
        (directory / name).write_text(mark)
    (directory / "report.json").write_text(json.dumps({"programs": [{"path": "/usr/bin/p"}]}))


@pytest.fixture
def output(tmp_path):
    write_image(tmp_path / "image", "old")
    return tmp_path / "image"


@pytest.mark.parametrize("name", ["notes", "debug/notes", "debug/usr/bin/core"])
def test_a_users_file_stops_the_build_or_outlives_it(output, name):
    with replacing(output) as (fresh, _):
        write_image(fresh, "new")
        (output / name).write_text("mine")
    assert [(output / file).read_text() for file in (name, "image.json")] == ["mine", "new"]
    with pytest.raises(ImageError, match=f"holds '{name}'"), replacing(output):
        pytest.fail("the build began")


def test_a_mount_point_is_refused_at_once():
    with pytest.raises(ImageError, match="is a mount point"), replacing(Path("/dev/shm")):
        pytest.fail("the build began")


def test_what_a_killed_build_left_goes_and_a_running_ones_stays(output):
    script = f"""
import pathlib, sys
from sysweir_image.output import replacing
with replacing(pathlib.Path({str(output)!r})):
    print(flush=True)
    sys.stdin.read()"""
    variables = {"PYTHONPATH": f"{TOP}/tools/image:{TOP}/tools/common", "PATH": "/usr/bin"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    def entries_after_a_build():
        with replacing(output) as (fresh, _):
            write_image(fresh, "new")
        return len(list(output.parent.iterdir()))

    with subprocess.Popen([sys.executable, "-c", script], env=variables, **pipes) as other:
        other.stdout.readline()
        assert entries_after_a_build() == 2
        other.kill()
    assert entries_after_a_build() == 1
