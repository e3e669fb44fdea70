"""The programs of the stress tests, and the kernel that watches them."""

import errno
import re
import struct

import pytest

from support.batch import run_batch, shell_words
from support.filters import FIRST_ARGUMENT, GETSID, NUMBER, bpf_refusing
from support.segments import PT_FLOW, PT_NULL, Segments
from support.signing import (
    GROUP,
    MOUNT_AND_APPRAISE,
    ON_THE_DISK,
    SIGNED,
    both_hooks,
    make_disk,
    write_rules,
)
from support.tools import SYSEMBED, TOP, call, cc, highest_level, layers_of, stress_options

SOURCES = TOP / "tests/stress/programs"
# As in stress.h: for subjects 1 and 2, and for the launcher.
REFUSED = {
    "x86_64": {1: 102, 2: 107, 3: 104},
    "aarch64": {1: 174, 2: 175, 3: 176},
}
# kmemleak ignores what is younger than five seconds, or has changed since the last scan.
FIND_LEAKS = """
    umount /mnt /tmp/work; sync; echo 3 >/proc/sys/vm/drop_caches; sleep 6
    for scan in 1 2 3; do echo scan >/sys/kernel/debug/kmemleak || exit; done
    cat /sys/kernel/debug/kmemleak && grep -q 'debug_locks: *1' /proc/lockdep_stats"""


def add_filters(arch, program, owner, output):
    bpf, policy = output.with_suffix(".bpf"), output.with_suffix(".json")
    (argument,) = struct.unpack("<I", struct.pack("<i", -owner))
    bpf.write_bytes(bpf_refusing({NUMBER: GETSID[arch], FIRST_ARGUMENT: argument}, errno.EDOM))
    policy.write_text(str([n for n in range(1024) if n != REFUSED[arch][owner]]))
    options = ("--policy", policy, "--bpf", bpf, "--action", "errno", "--signed-children")
    call(SYSEMBED, "embed", program, *options, "-o", output)


def build_subjects(arch, directory):
    """With every layer that the architecture has, and all of one size."""
    level = highest_level(arch)
    layers = " ".join(["set", *layers_of(level)])
    subjects = [directory / f"subject{number}" for number in range(3)]
    cc(arch, "-O2", "-s", "-fsysweir=none", SOURCES / "subject.c", "-o", subjects[0])
    # So that neither's policy would suit the other.
    for number, flag in ((1, "-O2"), (2, "-O0")):
        flags = (flag, "-s", f"-fsysweir={level}", f"-DNUMBER={number}", f'-DLAYERS="{layers}"')
        cc(arch, *flags, SOURCES / "subject.c", "-o", subjects[number])
        add_filters(arch, subjects[number], number, subjects[number])
    size = max(subject.stat().st_size for subject in subjects)
    for subject in subjects:
        subject.write_bytes(subject.read_bytes().ljust(size, b"\0"))


@pytest.fixture(scope="module")
def files(arch, tmp_path_factory):
    """Each driver starts without its policy. NAME.whole has it."""
    directory = tmp_path_factory.mktemp("stress")
    build_subjects(arch, directory)
    for name in ("by_hand", "faults", "lateness", "races", "rewrite"):
        whole = directory / f"{name}.whole"
        cc(arch, "-O2", "-s", "-static", SOURCES / f"{name}.c", "-o", whole)
        (directory / f"{name}.policy").write_bytes(Segments(whole).contents(PT_FLOW))
        Segments(whole).change(PT_FLOW, kind=PT_NULL).save(directory / name)
    add_filters(arch, directory / "faults", 3, directory / "faults")

    (directory / "disk").mkdir()
    sign = f'cp ../subject1 signed && chgrp {GROUP} signed && "$sysembed" sign --key "$1" signed'
    make_disk(arch, directory, sign, "../trusted.pem")
    write_rules(directory, both_hooks(f"{ON_THE_DISK} fgroup={GROUP} {SIGNED}"))
    return directory


@pytest.fixture
def watched(arch, files, tmp_path):
    """Runs commands in /tmp/work, a tmpfs with the files. /mnt is the ext4 disk.

    All must succeed, with no kill, report or leak. Returns their output, and the kernel's log.
    """

    def run(commands, timeout=3600, killing=False):
        setup = (
            f"cd {shell_words(files)} && {MOUNT_AND_APPRAISE} && mkdir /tmp/work && "
            "mount -t tmpfs none /tmp/work && mount -t debugfs none /sys/kernel/debug && "
            "cp $(find . -maxdepth 1 -type f ! -name disk.img) /tmp/work"
        )
        inside = {name: f"cd /tmp/work && {command}" for name, command in commands.items()}
        everything = {"setup": setup, **inside, "leaks": FIND_LEAKS}
        outcomes = run_batch(arch, everything, tmp_path, *stress_options(arch), timeout=timeout)
        log = (tmp_path / "kernel.log").read_text(errors="replace")
        assert not {name: (o.status, o.output) for name, o in outcomes.items() if o.status}
        assert not outcomes["leaks"].output
        assert "KernelAddressSanitizer initialized" in log and "1 node, 2 CPUs" in log
        assert not re.findall(r"\] (?:BUG|WARNING|INFO|kmemleak: \d+ new|rcu: INFO)\b.*", log)
        assert killing or "action=kill" not in log
        outputs = {name: outcomes[name].output for name in commands}
        print({name: text for name, text in outputs.items() if text.count("\n") == 1})
        return outputs, log

    return run
