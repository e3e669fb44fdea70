"""Children, scripts, units and container images: all that runs under one filter."""

import json
import re

import pytest

from support.roots import MARKS, System
from support.tools import SYSEMBED, TOP, call

UNITS, OWN = "/usr/lib/systemd/system", "/etc/systemd/system"
ANYTHING = "runs whatever it is asked to"


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    system = System(tmp_path_factory.mktemp("services") / "root")
    system.copy("/bin/sh", "/usr/bin/env")
    for mark in MARKS:
        system.program(f"/usr/bin/{mark}", f"{mark}(0, 0, 0);")
    system.program("/usr/bin/starter", "execv(words[1], words + 1);")
    system.write("/etc/default/app", "TOOL=swapon\n")
    return system


def export(system, *words, status=0):
    return call(SYSEMBED, "export", "--root", system.root, *words, status=status)


def marks_of(result):
    """None if it lets anything run."""
    if ANYTHING in result.stderr:
        assert "SystemCall" not in result.stdout
        return None
    return set(MARKS) - set(re.search("^SystemCallFilter=~(.*)", result.stdout, re.M)[1].split())


def of_unit(system, text, *options):
    system.write(f"{UNITS}/app.service", f"[Service]\n{text}\n")
    return export(system, "--unit", "app", *options)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('execl("/usr/bin/acct", "", 0);', {"acct"}),
        ('execlp("acct", "", 0);', {"acct"}),
        ('system("acct | swapon >/dev/null");', {"acct", "swapon"}),
        ('popen("LANG=C syncfs", "r");', {"syncfs"}),
        ('execl("/usr/bin/missing", "", 0);', set()),
    ],
)
def test_children_that_the_code_names(system, body, expected):
    system.program("/usr/bin/parent", body)
    assert marks_of(export(system, "/usr/bin/parent", "--format=systemd")) == expected
    assert marks_of(export(system, "/usr/bin/parent", "--format=systemd", "--deny=exec")) == set()


@pytest.mark.parametrize(
    "body",
    ["system(words[1]);", 'system("$EDITOR");', 'execl("/bin/sh", "sh", "-c", words[1], 0);'],
)
def test_children_that_it_does_not_name_are_no_gap_of_its_own(system, body):
    system.program("/usr/bin/parent", body)
    said = export(system, "/usr/bin/parent", "--format=systemd", status=2).stderr
    assert "not all that it starts is known" in said and "--deny exec" in said


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("acct; swapon && swapoff || syncfs &", {"acct", "swapon", "swapoff", "syncfs"}),
        ("# acct\necho swapon 'x; swapoff' >syncfs", set()),
        ('x="$(acct `swapon`)"; echo ${y:-$(swapoff)}', {"acct", "swapon", "swapoff"}),
        ("if ! acct; then exec swapon; fi; f() { (swapoff); }", {"acct", "swapon", "swapoff"}),
        (
            "case $1 in acct|*) swapon;; (x) y=$(swapoff);; esac; syncfs",
            {"swapon", "swapoff", "syncfs"},
        ),
        ("cat <<END\nacct\n$(swapon)\nEND\nswapoff", {"swapon", "swapoff"}),
        ('run() { "$A" -x; }; A=/usr/bin/acct; B=; ${B:-swapon}', {"acct", "swapon"}),
        ("${UNSET:-swapon}", None),
        ("cd /usr; cd bin; ./acct", {"acct"}),
        ('cd "$(syncfs)"; ./acct', None),
        ("NAME=app; . /etc/default/$NAME; $TOOL", {"swapon"}),
        ("trap 'acct' EXIT; eval swapon; env A=1 swapoff", {"acct", "swapon", "swapoff"}),
        ('[ -z "$1" ] && set -- acct "$@"; exec "$@"', {"acct", "mincore"}),
        ('sh -c "acct \\\n x"', {"acct"}),
        ("$UNKNOWN", None),
        ('eval "$(acct)"', None),
        ("for each in acct; do $each; done", None),
        ("acct | sh", None),
        ("starter $1x", None),
    ],
)
def test_what_a_script_runs(system, script, expected):
    system.write("/usr/bin/script", f"#!/usr/bin/env sh\n{script}\n", 0o755)
    assert marks_of(of_unit(system, "ExecStart=/usr/bin/script mincore")) == expected


def test_a_script_takes_variables_from_the_unit(system):
    system.write("/usr/bin/script", '#!/bin/sh\n[ "$A" ] || A=acct; $A\n', 0o755)
    unit = "Environment=A=swapon\nExecStart=/usr/bin/script"
    assert marks_of(of_unit(system, unit)) == {"acct", "swapon"}


def test_a_service_gets_the_calls_that_libc_has_moved_to(system):
    system.program("/usr/bin/server", "syscall(4, 0, 0);")
    refused = of_unit(system, "ExecStart=server").stdout.split()
    assert "statx" not in refused and "lstat" in refused


def test_every_command_of_a_unit(system):
    text = """; ExecStart=/usr/bin/mincore
        Environment="TOOL=syncfs x"
        ExecStartPre=-@/usr/bin/acct name ; swapon
        ExecStart=!/bin/sh -c \\
          # between
          'true; swapoff'
        ExecReload=/usr/bin/starter $TOOL
        ExecStop=+/usr/bin/vhangup
        [Install]
        ExecStop=/usr/bin/mincore"""
    expected = {"acct", "swapon", "swapoff", "syncfs"}
    assert marks_of(of_unit(system, text)) == expected
    assert marks_of(of_unit(system, text.replace("\n", "\r\n"))) == expected


def test_drop_ins_and_templates(system):
    system.write(f"{UNITS}/my-app@.service", "[Service]\nExecStart=acct\nExecStop=/usr/bin/%i")
    system.write(f"{UNITS}/my-app@.service.d/a.conf", "[Service]\nExecStartPre=vhangup")
    system.write(
        f"{OWN}/my-app@swapon.service.d/a.conf", "[Service]\nExecStart=\nExecStart=swapoff"
    )
    system.write(f"{UNITS}/my-.service.d/b.conf", "[Service]\nExecReload=syncfs")
    system.write(f"{UNITS}/my-.service.d/c.txt", "[Service]\nExecReload=mincore")
    assert marks_of(export(system, "--unit=my-app@swapon")) == {"swapon", "swapoff", "syncfs"}


def test_a_service_that_runs_anything_is_told_so(system):
    result = of_unit(system, "ExecStart=starter")
    assert marks_of(result) is None and "give --deny exec" in result.stderr
    assert "ptrace:EPERM" in of_unit(system, "ExecStart=starter", "--deny=trace").stdout
    assert marks_of(of_unit(system, "ExecStart=starter", "/usr/bin/acct")) == {"acct"}
    assert ANYTHING in export(system, "--unit=app", "--require-known", status=2).stderr


def test_denying_exec_only_narrows_the_unit(system):
    odd = '/usr/bin/a "b"%c'
    system.program(odd, "system(words[1]);")
    start = "ExecStart='/usr/bin/a \"b\"%%c'"
    system.write("/usr/bin/script", f"#!/bin/sh\n'{odd}'\n", 0o755)
    result = of_unit(system, "ExecStart=script", "--deny=exec")
    assert "NoExecPaths=/\n" in result.stdout and "lost      exec" in result.stderr
    assert r'ExecPaths="-/usr/bin/a \x22b\x22%%c"' in result.stdout
    assert "SystemCallErrorNumber=ENOSYS" in result.stdout
    own = f"{start}\nNoExecPaths=/\nSystemCallFilter=@system-service"
    result = of_unit(system, own, "--deny=exec")
    assert "ExecPaths" not in result.stdout and "ErrorNumber" not in result.stdout
    assert marks_of(result) == set()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("ExecStart=/usr/bin/missing", "there is no program /usr/bin/missing"),
        ("ExecStart=+acct", "no command that a filter would bind"),
        ("ExecStart=acct\nRootDirectory=/srv", "RootDirectory="),
        ("ExecStart=acct\nEnvironment=LD_PRELOAD=x.so", "it sets LD_PRELOAD"),
    ],
)
def test_a_unit_that_cannot_be_followed(system, text, reason):
    system.write(f"{UNITS}/app.service", f"[Service]\n{text}")
    assert reason in export(system, "--unit=app", status=2).stderr
    assert "there is no unit nap.service" in export(system, "--unit=nap", status=2).stderr


def test_refresh_keeps_a_drop_in_that_it_cannot_make_again(system):
    drop_in = system.path(f"{OWN}/app.service.d/sysweir.conf")
    system.program("/usr/bin/server", "acct(0);")
    of_unit(system, "ExecStart=server", "--deny=trace", "-o", drop_in)
    system.program("/usr/bin/server", "swapon(0, 0);")
    call(SYSEMBED, "refresh", "--root", system.root)
    fresh = drop_in.read_text()
    assert " acct " in fresh and " swapon " not in fresh and "ptrace:EPERM" in fresh
    system.program("/usr/bin/server", "system(words[1]);")
    said = call(SYSEMBED, "refresh", "--root", system.root, status=1).stderr
    assert "stays as it was" in said and drop_in.read_text() == fresh
    hook = call("apt-config", "-c", TOP / "packaging/apt.conf", "dump", "DPkg::Post-Invoke").stdout
    assert "sysembed refresh" in hook


def test_an_image_in_each_form(system, tmp_path):
    system.write("/entry", '#!/bin/sh\nacct\nexec "$@"\n', 0o755)
    image = f"{tmp_path}/layout:latest"
    call("umoci", "init", "--layout", tmp_path / "layout")
    call("umoci", "new", "--image", image)
    call("umoci", "insert", "--image", image, system.root, "/")
    call("umoci", "config", "--image", image, "--config.entrypoint=/entry", "--config.cmd=syncfs")
    call("umoci", "unpack", "--rootless", "--image", image, tmp_path / "bundle")
    call("skopeo", "--insecure-policy", "copy", f"oci:{image}", f"docker-archive:{tmp_path}/a.tar")
    profiles = {
        call(SYSEMBED, "export", "--image", form).stdout
        for form in (image, tmp_path / "layout", tmp_path / "bundle", tmp_path / "a.tar")
    }
    (profile,) = map(json.loads, profiles)
    # Docker's default profile refuses acct.
    assert set(MARKS) & set(profile["syscalls"][0]["names"]) == {"syncfs"}
    assert "skopeo failed" in call(SYSEMBED, "export", "--image", "/bin/true", status=2).stderr
