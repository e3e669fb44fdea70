"""Installed copies, moved away from where they were made, and used by somebody who is not root."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support.tools import BUILD, TOP, call, inspect, layers_of

NOBODY = 65534
COMMANDS = ["sysembed", "sysweir-cc", "sysweir-image", "sysweir-run"]
HELLO = '#include <stdio.h>\nint main(void) { puts("hello"); }\n'
SESSION = """
    sysweir-cc --target="$1-linux-musl" -O2 hello.c -o hello
    sysweir-run ./hello
    sysembed extract /usr/bin/true -o policy.json
    printf 'arch = "%s"\\n[sources.hello]\\npath = "project"\\n' "$1" >spec.toml
    sysweir-image build spec.toml -o image >/dev/null
    sysweir-run --image image hello
"""
# With an empty directory over the checkout, in a mount namespace of its own.
WITHOUT_CHECKOUT = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', TOP]
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


@pytest.fixture(scope="module", params=["install", "deb"])
def prefix(request, arch):
    """pytest's own directories are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="sysweir-test.", dir="/tmp") as scratch:
        directory = Path(scratch)
        directory.chmod(0o755)
        for part in ("sysembed", "sysweir"):
            if request.param == "install":
                call(TOP / "scripts/install.sh", directory / "usr", part)
            else:
                call(TOP / "scripts/deb.sh", part, directory)
                call("dpkg-deb", "--extract", *directory.glob(f"{part}_*.deb"), directory)
        yield (directory / "usr").rename(directory / "moved")


def write_project(directory):
    directory.mkdir()
    (directory / "hello.c").write_text(HELLO)
    (directory / "meson.build").write_text(
        "project('a', 'c')\nexecutable('hello', 'hello.c', install: true)"
    )
    (directory / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(a C)\nadd_executable(hello hello.c)"
    )
    return directory


@pytest.mark.only("x86_64")
@pytest.mark.guest
def test_a_user_compiles_runs_extracts_and_builds_an_image(arch, prefix):
    home = prefix.parent / "home"
    write_project(write_project(home) / "project")
    os.chown(home, NOBODY, NOBODY)
    environment = {"HOME": str(home), "PATH": f"{prefix}/bin:/usr/bin:/bin"}
    command = [*WITHOUT_CHECKOUT, *AS_NOBODY, "sh", "-ec", SESSION, "sh", arch]
    assert call(*command, cwd=home, env=environment).stdout == "hello\nhello\n"
    assert inspect(home / "hello")["layers"] == layers_of("flow")
    assert "exit_group" in inspect(home / "policy.json")["syscalls"]


@pytest.mark.only("x86_64")
@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_a_page(arch, prefix, command):
    (file,) = (prefix / "share/man/man1").glob(f"{command}.1*")
    page = call("zcat", "-f", file).stdout
    assert re.search(rf"\.SH\sNAME\n(\.\w+\n)?{command} \\?- \w+", page) and len(page) > 1000


def test_cmake_and_meson_cross_files(arch, layer, tmp_path):
    project, name = write_project(tmp_path / "project"), arch + "-cfi" * (layer == "cfi")
    cross = BUILD / "lib/sysweir/cross"
    call("cmake", "-B", "c", "-G", "Ninja", "--toolchain", cross / f"{name}.cmake", cwd=project)
    environment = {**os.environ, "PATH": f"{BUILD}/bin:{os.environ['PATH']}"}
    call("meson", "setup", "m", "--cross-file", cross / f"{name}.ini", cwd=project, env=environment)
    for directory in ("c", "m"):
        call("ninja", "-C", directory, cwd=project, env=environment)
        policy = inspect(project / directory / "hello")
        assert (policy["arch"], policy["layers"]) == (arch, layers_of(layer))


def test_the_series_gives_the_tree_that_we_build(tmp_path):
    built, tree = Path(call(TOP / "scripts/linux-source.sh").stdout.strip()), tmp_path / "linux"
    patches = sorted((TOP / "kernel/patches").iterdir())
    hooked = {n for patch in patches for n in re.findall(r"(?m)^\+\+\+ b/(.*)", patch.read_text())}
    for name in hooked:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(built / name, tree / name)
    for patch in reversed(patches):
        call("patch", "-p1", "--reverse", "--no-backup-if-mismatch", "-i", patch, cwd=tree)

    git = ["git", "-C", tree, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "-m", "upstream"]):
        call(*git, *step)
    call(TOP / "scripts/kernel-patches.sh", tmp_path / "series")
    call(*git, "am", *sorted((tmp_path / "series").iterdir()))
    names = call(*git, "ls-files").stdout.splitlines()
    assert "security/sysweir/cfi.c" in names
    assert not [name for name in names if (tree / name).read_bytes() != (built / name).read_bytes()]
