"""A FUSE server could show IMA other bytes than the loader, so its files earn no exchange."""

import pytest

from support.batch import run_batch, shell_words
from support.filters import GETSID, embed
from support.signing import GROUP, MOUNT_AND_APPRAISE, SIGNED, both_hooks, make_disk, write_rules
from support.tools import TOP, cc, stress_options

SIGN = f'chgrp {GROUP} child && "$sysembed" sign --key ../trusted.pem child'
MOUNTS = """cd /dev/shm && mkdir empty fuse over-disk over-fuse && bindfs /mnt fuse &&
    mount -t overlay -o lowerdir=/mnt:empty none over-disk &&
    mount -t overlay -o lowerdir=fuse:empty none over-fuse"""
CHILDS_SET = {"/mnt": "wide", "over-disk": "wide", "fuse": "narrow", "over-fuse": "narrow"}


@pytest.mark.only("x86_64")
def test_a_served_signature_does_not_count(arch, tmp_path):
    stepper, parent = tmp_path / "stepper", tmp_path / "parent"
    (tmp_path / "disk").mkdir()
    cc(arch, "-O2", "-s", TOP / "tests/programs/stepper.c", "-o", stepper)
    embed(stepper, set(range(1024)) - {GETSID[arch]}, parent, "--action", "errno")
    embed(stepper, range(1024), tmp_path / "disk/child")
    make_disk(arch, tmp_path, SIGN)
    write_rules(tmp_path, both_hooks(f"fgroup={GROUP} {SIGNED}"))

    commands = {"setup": f"cd {shell_words(tmp_path)} && {MOUNT_AND_APPRAISE} && {MOUNTS}"}
    for place in CHILDS_SET:
        commands[place] = f"cd /dev/shm && {shell_words(parent)} run {place}/child 1 try"
    outcomes = run_batch(arch, commands, tmp_path / "run", *stress_options(arch))
    assert outcomes["setup"].status == 0, outcomes["setup"].output
    assert {place: outcomes[place].output.strip() for place in CHILDS_SET} == CHILDS_SET
