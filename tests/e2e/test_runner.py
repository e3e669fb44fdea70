"""sysweir-run, and that the tests' own use of it cannot pass by accident."""

import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.batch import run_batch
from support.tools import BUILD, RUN, call, compile_text, run_in_guest
from sysweir_run.kernel_log import KernelLog
from sysweir_run.kvm import has_virtualisation

pytestmark = pytest.mark.guest


def shell(arch, script, *options, **settings):
    return run_in_guest("--arch", arch, *options, "sh", "-c", script, **settings)


def test_streams_pass_byte_for_byte(arch):
    data = random.Random(1).randbytes(700_000)
    result = shell(arch, r"cat; printf 'a\0\r\n\377' >&2", input=data, text=False)
    assert (result.stdout, result.stderr) == (data, b"a\0\r\n\xff")


@pytest.mark.wide("aarch64")
def test_arguments_environment_and_directory(arch, tmp_path):
    directory = tmp_path / "a dir, with $(odd) 'characters'"
    directory.mkdir()
    args = ["", "two words", "$HOME;`id`", "--smp", "line\nbreak", "é"]
    script = 'printf "%s|" "$PWD" "$GREETING" "$@"; echo kept >file'
    result = run_in_guest(
        *("--arch", arch, "--rw", directory, "--", "sh", "-c", script, "sh", *args),
        cwd=directory,
        env={**os.environ, "GREETING": "a=b c"},
    )
    assert result.stdout.split("|")[:-1] == [str(directory), "a=b c", *args]
    assert (directory / "file").read_text() == "kept\n"


@pytest.mark.wide("aarch64")
def test_writes_stay_in_the_guest(arch, tmp_path):
    (tmp_path / "old").write_text("before")
    script = "echo after >old; echo new >new; cat old new"
    assert shell(arch, script, cwd=tmp_path).stdout == "after\nnew\n"
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"old": "before"}


def test_machine_options(arch):
    script = "id -un; nproc; cat /proc/cmdline; ls /sys/class/net; grep MemTotal /proc/meminfo"
    options = ["--user", "nobody", "--smp", 3, "--memory", "256M", "--append", "marker=1"]
    user, cpus, boot, network, memory = shell(arch, script, *options, cwd="/").stdout.splitlines()
    assert (user, cpus, network) == ("nobody", "3", "lo")
    assert boot.endswith("marker=1") and 150_000 < int(memory.split()[1]) < 262_144


@pytest.mark.only("x86_64")
def test_a_second_emulated_cpu_starts_after_the_pci_devices(arch):
    said = shell(arch, "dmesg; nproc", "--smp", 2).stdout
    is_emulated = "Hypervisor detected: KVM" not in said
    assert said.endswith("\n2\n")
    assert (said.rindex(" pci 0000:") < said.index("smpboot: Booting")) == is_emulated


def test_architecture_is_the_programs_and_instructions_repeat(arch, tmp_path):
    text = r"""
        #include <stdio.h>
        #include <time.h>
        static long now(void) {
          struct timespec t;
          clock_gettime(CLOCK_MONOTONIC, &t);
          return t.tv_sec * 1000000000L + t.tv_nsec;
        }
        int main(void) {
          long best = 1L << 60;
          for (int i = 0; i < 20; i++) {
            long start = now();
            __asm__ volatile(".rept 20000\n nop\n .endr");
            long took = now() - start;
            best = took < best ? took : best;
          }
          printf("%ld", best);
        }"""
    program = compile_text(arch, text, tmp_path / "count")
    assert 19_900 < int(run_in_guest("--count-instructions", program).stdout) < 22_500


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "sleep 1000 & exit 7"], 7),
        (["sh", "-c", "kill -TERM $$"], 128 + signal.SIGTERM),
        (["no-such-program"], 127),
        (["/etc/passwd"], 126),
    ],
)
def test_exit_status(command, status):
    assert run_in_guest(*command, status=None).returncode == status


def test_hung_guest_times_out():
    assert "timed out" in run_in_guest("sleep", 1000, timeout=4, status=124).stderr


def test_panic_is_the_runners_failure():
    result = run_in_guest("--append", "rdinit=/missing", "true", status=125)
    assert "Kernel panic" in result.stderr


def test_batch_fails_unless_the_guest_gets_through_it(tmp_path):
    arch = os.uname().machine
    with pytest.raises(AssertionError, match="timed out"):
        run_batch(arch, {"hang": "sleep 1000"}, tmp_path / "hang", timeout=4)
    with pytest.raises(AssertionError, match="the guest stopped"):
        run_batch(arch, {"none": "true"}, tmp_path / "panic", "--append", "rdinit=/missing")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "name a program"),
        (["--arch", "mips", "true"], "mips"),
        (["--smp", "0", "true"], "--smp"),
        (["--memory", "lots", "true"], "lots"),
        (["--timeout", "-1", "true"], "--timeout"),
        (["--rw", "/no/such/directory", "true"], "/no/such/directory"),
        (["--user", "no-such-user", "true"], "no-such-user"),
        (["--log", "/no/such/directory/log", "true"], "/no/such/directory/log"),
        (["--kernel", "/no/such/kernel", "true"], "/no/such/kernel"),
    ],
)
def test_bad_usage(args, cause):
    assert cause in call(RUN, *args, status=125).stderr


@pytest.mark.wide("aarch64")
def test_a_named_kernel_stands_in_for_a_missing_one(arch, tmp_path):
    built, lib = BUILD / "lib/sysweir", tmp_path / "lib/sysweir"
    (lib / arch).mkdir(parents=True)
    for name in ("VERSION", "python", f"{arch}/init", f"{arch}/tools"):
        (lib / name).symlink_to(built / name)
    (tmp_path / "bin").mkdir()
    run = (shutil.copy(RUN, tmp_path / "bin"), "--timeout", 600, "--arch", arch)
    assert "has no kernel" in call(*run, "true", status=125).stderr
    assert call(*run, "--kernel", built / arch / "kernel", "echo", "booted").stdout == "booted\n"


def test_a_repeated_violation_is_looked_up_once(tmp_path, capfd):
    asked, sysembed = tmp_path / "asked", tmp_path / "sysembed"
    sysembed.write_text(f"#!/bin/sh\ncat >>{asked}; echo because\n")
    sysembed.chmod(0o755)
    log = KernelLog(None, sysembed, ["true"], None)
    for pid, site in ((7, 0x10), (8, 0x10), (8, 0x20)):
        log.add(b'4,1,1,-;sysweir: violation pid=%d site=%#x exe="/bin/true"' % (pid, site))
    assert capfd.readouterr().err.count("because") == 3
    assert len(asked.read_text().splitlines()) == 2


def test_kvm_is_tried_only_where_the_processor_offers_it():
    assert has_virtualisation("x86_64", "flags : fpu vmx smx")
    assert has_virtualisation("x86_64", "flags : fpu svm")
    assert not has_virtualisation("x86_64", "flags : fpu svm_lock hypervisor")
    assert has_virtualisation("aarch64", "Features : fp asimd")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_guest_does_not_outlive_the_runner(number, tmp_path):
    command = [RUN, "sh", "-c", "echo up; sleep 1000"]
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=environment
    ) as runner:
        assert runner.stdout.readline() == b"up\n"
        (qemu,) = Path(f"/proc/{runner.pid}/task/{runner.pid}/children").read_text().split()
        runner.send_signal(number)
    deadline = time.monotonic() + 10
    while call("readlink", f"/proc/{qemu}/exe", status=None).stdout:
        assert time.monotonic() < deadline
