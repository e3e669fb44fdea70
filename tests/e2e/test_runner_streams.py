"""Under sysweir-run a program's streams are those of a local one, however they were set up."""

import os
import pty
import random
import signal
import subprocess
import time

import pytest

from support.filters import embed
from support.tools import KILLED, RUN, call, compile_text, inspect, run_in_guest

pytestmark = pytest.mark.guest

COMMAND = [str(RUN), "--timeout", "120"]


def test_pipes_that_do_not_block():
    data = random.Random(1).randbytes(300_000)
    (stdin, feed), (drain, stdout) = os.pipe(), os.pipe()
    for end in (stdin, stdout):
        os.set_blocking(end, False)
    script = "echo up >&2; cat >copy; cat copy; echo written >&2"
    with subprocess.Popen(
        [*COMMAND, "sh", "-c", script], stdin=stdin, stdout=stdout, stderr=subprocess.PIPE
    ) as runner:
        os.close(stdin)
        os.close(stdout)
        # By now the runner has found its input empty. It will find its output full.
        assert runner.stderr.readline() == b"up\n"
        with open(feed, "wb") as file:
            file.write(data)
        time.sleep(2)
        with open(drain, "rb") as file:
            assert file.read() == data
    assert runner.returncode == 0


@pytest.mark.parametrize(("closing", "status"), [("<&-", 1), (">&- 2>&-", 6)])
def test_closed_streams(closing, status, tmp_path):
    text = """#include <fcntl.h>
    #define CLOSED(n) ((fcntl(n, F_GETFD) < 0) << n)
    int main(void) { return CLOSED(0) | CLOSED(1) | CLOSED(2); }"""
    program = compile_text(os.uname().machine, text, tmp_path / "p")
    assert call("sh", "-c", f'"$@" {closing}', "sh", *COMMAND, program, status=status).stderr == ""


def test_nohup():
    command = ["nohup", *COMMAND, "sh", "-c", "echo up; read line; exit 7"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as runner:
        assert runner.stdout.readline() == b"up\n"
        runner.send_signal(signal.SIGHUP)
        runner.communicate(b"\n")
    assert runner.returncode == 7


def test_timeout_with_a_reader_that_has_stalled():
    command = [RUN, "--timeout", "8", "yes"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as runner:
        assert runner.wait(30) == 124


def test_the_log_replaces_no_program_or_input(tmp_path):
    files = {"p": "#!/bin/sh\n", "input": "mine"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    for name in files:
        said = call(RUN, "--log", name, "./p", "input", cwd=tmp_path, status=125).stderr
        assert "which the log would replace" in said
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_a_terminal_hears_of_files_that_are_not_kept(tmp_path):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "sh", "-c", "echo >lost; echo >too"]
    subprocess.run(command, stdin=subprocess.DEVNULL, stderr=theirs, cwd=tmp_path, check=True)
    os.write(theirs, b"\n")
    (line,) = os.read(ours, 4096).decode().strip().splitlines()
    assert str(tmp_path) in line and "and 1 more were not kept: see --rw" in line


def test_a_childs_violation_is_explained(tmp_path):
    """Nothing on the command line names the child, and it has renamed itself."""
    (tmp_path / "far").mkdir()
    text = """#include <sys/prctl.h>
    #include <unistd.h>
    int main(void) { prctl(PR_SET_NAME, "other"); return getsid(0) < 0; }"""
    child = compile_text(os.uname().machine, text, tmp_path / "far/child")
    embed(child, set(inspect(child)["syscalls"]) - {"getsid"}, child)
    (tmp_path / "script").write_text("far/child")
    said = run_in_guest("sh", "script", cwd=tmp_path, status=KILLED).stderr
    assert "in       getsid (getsid.c" in said
