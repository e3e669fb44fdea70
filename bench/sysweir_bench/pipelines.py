# SPDX-License-Identifier: MIT
"""Shell pipelines in which every exec exchanges its filter, on a signature."""

import shutil

from .results import Goal, Results, Table, percent_more
from .workbench import SYSEMBED, TOP, Workbench, call, shell, syscalls_of

_PIPELINES = {
    "word counts": "cat ../text | tr -cs A-Za-z '\\n' | tr A-Z a-z | sort | uniq -c | sort -rn",
    "sorted lines": "cat ../text | cut -c1-40 | sort | uniq | tac | sha256sum",
    "short commands": "for n in $(seq 20); do seq $n | cat | head -n 3 | wc -l; done",
}
_PROGRAMS = "cat cut head seq sha256sum sort tac tr uniq wc".split()
#: The shell's set lacks it and cat's has it, so that nothing runs without an exchange.
_PROOF_OF_EXCHANGE = "fadvise64"
_SECURITY = "/sys/kernel/security"
_MOUNT = "mkdir bin; mount -t ext4 -o loop,ro disk.img bin; cd bin"
_APPRAISE = f"""
../trust <../key.der
mount -t securityfs none {_SECURITY}
echo 2 >{_SECURITY}/evm
printf 'appraise func=%s fsmagic=0xef53 appraise_type=imasig\\n' BPRM_CHECK MMAP_CHECK >../rules
cat ../rules >{_SECURITY}/ima/policy"""
_SIGN_AND_PACK = """cd disk; "$1" sign --key ../../key.pem ./*
/usr/sbin/mke2fs -q -t ext4 -O ^has_journal -d . ../disk.img 32M"""


def _make_disk(bench: Workbench) -> None:
    for name in _PROGRAMS:
        bench.embed(bench.app(name), syscalls_of(bench.app(name)), f"disk/{name}", "xfilter")
    own_calls = syscalls_of(bench.app("busybox")) - {_PROOF_OF_EXCHANGE}
    bench.embed(bench.app("busybox"), own_calls, "disk/sh", "xfilter")
    call(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=bench"),
        *("-keyout", "../key.pem", "-outform", "der", "-out", "key.der"),
        directory=bench.files,
    )
    call("fakeroot", "sh", "-ec", _SIGN_AND_PACK, "sh", SYSEMBED, directory=bench.files)
    shutil.rmtree(bench.files / "disk")


def _over_privilege(bench: Workbench) -> Table:
    """Under inheritance the shell needs the calls of all that it starts."""
    own, rows = syscalls_of(bench.app("busybox")), {}
    for name, text in _PIPELINES.items():
        children = [syscalls_of(bench.app(word)) for word in text.split() if word in _PROGRAMS]
        inherited = len(own.union(*children))
        rows[name] = [percent_more(inherited, len(own)), inherited, len(own)]
    columns = ["% more", "under inheritance", "under exchange"]
    return Table("Calls that BusyBox's shell must be allowed", columns, rows, decimals=0)


def measure(bench: Workbench) -> Results:
    bench.compile("spawn")
    bench.cc("none", TOP / "tests/programs/trust.c", "-o", bench.files / "trust")
    bench.sample_text()
    _make_disk(bench)
    commands = {
        name: "PATH=$PWD " + shell("../spawn", 3, "./sh", "-o", "pipefail", "-ec", text)
        for name, text in _PIPELINES.items()
    }

    unsigned = bench.measure(commands, baseline=True, setup=_MOUNT)
    signed = bench.measure(commands, baseline=True, setup=_MOUNT + _APPRAISE)
    ours = bench.measure(commands, setup=_MOUNT + _APPRAISE)
    rows = {
        name: [
            percent_more(cost, signed[name][1]),
            percent_more(cost, unsigned[name][1]),
            cost / 1e6,
        ]
        for name, (_, cost) in ours.items()
    }
    columns = ["% more", "% more than without IMA", "millions of instructions"]
    title = "Pipelines of coreutils under signed exchange, with origin and flow"
    worst = max(values[0] for values in rows.values())
    return Results(
        {
            "pipelines": Table(title, columns, rows, decimals=2),
            "over-privilege": _over_privilege(bench),
        },
        [Goal("the worst pipeline under signed exchange, % more", worst, 2)],
    )
