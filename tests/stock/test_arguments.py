"""Rules for the arguments of stock programs, and what each tool makes of them."""

import json
from errno import ENOSYS, EPERM

import pytest

from support.batch import ONE_CPU, Outcome, run_batch
from support.container import run_container
from support.stock import calls_of, extract, gcc, inject, run_all, write_json
from support.tools import SYSEMBED, call, inspect

X86 = "x86_64"
HEADERS = """#define _GNU_SOURCE
    #include <errno.h>
    #include <fcntl.h>
    #include <sched.h>
    #include <stdio.h>
    #include <sys/mman.h>
    #include <sys/socket.h>
    #define TRY(call) printf("%d ", (long)(call) == -1 ? errno : 0)
"""
MODEST = "TRY(socket(AF_UNIX, SOCK_DGRAM, 0)); TRY(unshare(CLONE_FILES));"
GREEDY = """TRY(socket(AF_UNIX, SOCK_DGRAM, 0)); TRY(socket(AF_PACKET, SOCK_DGRAM, 0));
    TRY(mmap(0, 1, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    TRY(unshare(CLONE_NEWUSER));"""


def program(arch, body, output, *flags):
    return gcc(arch, f"{HEADERS}int main(int count) {{ {body} }}", output, *flags)


@pytest.mark.parametrize(
    ("body", "powers", "families"),
    [
        (MODEST, [], ["AF_UNIX"]),
        (GREEDY, ["make-code", "namespaces"], ["AF_PACKET", "AF_UNIX"]),
        ("socket(count, SOCK_DGRAM, 0);", [], None),
        ('open("x", count & O_NONBLOCK);', [], []),
        ('open("x", count | O_NONBLOCK);', ["write-files"], []),
        ('fopen("x", "re");', [], []),
        ('fopen("x", "r+");', ["write-files"], []),
        ('fopen("x", count ? "r" : "a");', ["write-files"], []),
    ],
)
def test_powers_follow_the_arguments(body, powers, families, tmp_path):
    policy = extract(program(X86, body, tmp_path / "p"))
    assert (policy["powers"], policy["socket_families"]) == (powers, families)


@pytest.mark.guest
def test_the_loader_may_write_under_an_exec_filter(arch, tmp_path):
    plain = program(arch, "return 0;", tmp_path / "p")
    call(SYSEMBED, "embed", plain, "-o", plain)
    command = f"LD_DEBUG=files LD_DEBUG_OUTPUT=/dev/shm/log {plain} && grep -q libc /dev/shm/log.*"
    assert run_batch(arch, {"": command}, tmp_path, *ONE_CPU)[""] == Outcome(0, "")


@pytest.mark.guest("aarch64")
def test_a_policy_without_arguments_allows_any(arch, tmp_path):
    modest, greedy = (program(arch, b, tmp_path / n) for n, b in {"a": MODEST, "b": GREEDY}.items())
    policies = {
        "rules": write_json(tmp_path / "rules.json", extract(modest)),
        "names": write_json(tmp_path / "names.json", sorted(calls_of(modest))),
    }
    commands = {
        key: [inject(greedy, "--action=errno", "--policy", file, output=tmp_path / key)]
        for key, file in policies.items()
    }
    outcomes = run_all(arch, commands, tmp_path)
    assert outcomes["rules"].output == f"0 {EPERM} {EPERM} {EPERM} "
    assert outcomes["names"].output.split()[2] == "0"
    assert inspect(commands["names"][0])["socket_families"] is None


def test_runc_enforces_them(tmp_path):
    modest, greedy = (program(X86, b, tmp_path / n) for n, b in {"a": MODEST, "b": GREEDY}.items())
    options = ("--format=oci", "--allow-privileged")
    profile = json.loads(call(SYSEMBED, "export", modest, *options).stdout)
    said = run_container(greedy, profile, tmp_path, no_new_privileges=False)
    assert said == f"0 {ENOSYS} {ENOSYS} {ENOSYS} "


def test_systemd_gets_only_what_the_code_proves(tmp_path):
    def settings(body):
        text = call(
            SYSEMBED, "export", program(X86, body, tmp_path / "p"), "--format=systemd"
        ).stdout
        (tmp_path / "p.service").write_text(f"{text}ExecStart=/bin/true\n")
        verified = call(
            "systemd-analyze", "verify", "--recursive-errors=no", tmp_path / "p.service"
        )
        assert not verified.stderr
        return dict(line.split("=") for line in text.splitlines()[1:] if line[0] != "#")

    modest, greedy = settings(MODEST), settings(GREEDY)
    assert modest["RestrictNamespaces"] == modest["MemoryDenyWriteExecute"] == "yes"
    assert not {"RestrictNamespaces", "MemoryDenyWriteExecute"} & set(greedy)
    refused = [
        set(each["RestrictAddressFamilies"].lstrip("~").split()) for each in (modest, greedy)
    ]
    assert refused[0] - refused[1] == {"AF_PACKET"} and "AF_UNIX" not in refused[0]
    assert "RestrictAddressFamilies" not in settings("socket(count, SOCK_DGRAM, 0);")


def test_diff_fails_on_a_new_power_or_a_wider_argument(tmp_path):
    modest, greedy = (program(X86, b, tmp_path / n) for n, b in {"a": MODEST, "b": GREEDY}.items())
    said = call(SYSEMBED, "diff", modest, greedy, status=1).stdout
    assert "! it now has the power make-code\n" in said and "+ " not in said
    assert "! argument 0 of socket may now be 0x11\n" in said
    call(SYSEMBED, "diff", greedy, modest)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([], '"arguments"'),
        ({"sokcet": {"0": [1]}}, "sokcet"),
        ({"socket": {"6": [1]}}, "socket"),
        ({"socket": {"0": "AF_UNIX"}}, "socket"),
        ({"socket": {"0": [{"mask": 1}]}}, "socket"),
    ],
)
def test_bad_rules_are_named(arguments, reason, tmp_path):
    policy = write_json(tmp_path / "p.json", {"syscalls": ["socket"], "arguments": arguments})
    assert reason in call(SYSEMBED, "export", policy, "--format=oci", status=2).stderr
