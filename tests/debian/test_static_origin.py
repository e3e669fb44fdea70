"""Static programs that people really run, under the layers from sysembed."""

import os
import shutil
from pathlib import Path

import pytest

from support import debian
from support.origin import compare_under_origin, with_origin
from support.tools import SYSEMBED, call

pytestmark = pytest.mark.guest

HERE = Path(__file__).parent
SCRIPT = """set -e; cd "$(mktemp -d)"; seq 2000 | sort -r | awk '{ print $1 * 2 }' >numbers
    mkdir www && tar czf www/all.tgz numbers && httpd -f -p 8080 -h www & sleep 2
    wget -qO- http://127.0.0.1:8080/all.tgz | tar xzO | sed s/4/x/ | sha256sum; kill $!"""


def confine(plain, *options, **keywords):
    (plain.parent / "confined").mkdir()
    return with_origin(plain, plain.parent / "confined" / plain.name, *options, **keywords)


def test_busybox(arch, tmp_path):
    plain = Path(shutil.copy(debian.pristine(arch) / "bin/busybox", tmp_path))
    confined = confine(plain, "--signed-children", "--allow-incomplete")
    # Its shell prefers its own applets to any on the path.
    output = compare_under_origin(arch, plain, confined, ["sh", "-c", SCRIPT], tmp_path)
    assert len(output.split()[0]) == 64


def test_go_server(arch, tmp_path):
    variables = os.environ | {"CGO_ENABLED": "0", "GOARCH": {"x86_64": "amd64"}.get(arch, "arm64")}
    plain = tmp_path / "p"
    call("/usr/bin/go", "build", "-ldflags=-s", "-o", plain, HERE / "busy.go", env=variables)
    said = call(SYSEMBED, "embed", plain, "--layers=flow", "-o", tmp_path / "out", status=2)
    assert "Go's scheduler" in said.stderr
    confined = confine(plain, "--signed-children", layers="set,origin")
    assert "served" in compare_under_origin(arch, plain, confined, [], tmp_path)


@pytest.mark.only("x86_64")
def test_rust(arch, tmp_path):
    flags = ("--edition=2021", "-O", "-Cstrip=symbols", "-Ctarget-feature=+crt-static")
    call("/usr/bin/rustc", *flags, "-o", plain := tmp_path / "p", HERE / "busy.rs")
    confined = confine(plain, "--signed-children")
    assert "served" in compare_under_origin(arch, plain, confined, [], tmp_path)
