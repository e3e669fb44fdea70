"""Debian's services under their exported drop-ins and profiles, with nothing written by hand."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support import debian
from support.stock import calls_of, extract, write_json
from support.strace import read_trace
from support.tools import BUILD, SYSEMBED, call

pytestmark = pytest.mark.only("x86_64")

HERE = Path(__file__).parent
NO_EXEC = ["--deny=exec"]
UNITS = {
    "haproxy": NO_EXEC,
    "lighttpd": NO_EXEC,
    "dnsmasq": NO_EXEC,
    "chrony": NO_EXEC,
    "web": [],
    "postgresql@15-main": [],
    "ssh": [],
    "cron": [],
}
FILES = {
    "etc/systemd/system/web.service": "[Service]\nExecStart=python3 -m http.server -d /srv 8000\n"
    "ExecReload=kill -0 $MAINPID\n",
    "etc/systemd/system/try.service": "[Unit]\nSuccessAction=reboot-immediate\n"
    "FailureAction=reboot-immediate\n[Service]\nType=oneshot\nExecStart=sh /try.sh\n"
    "StandardOutput=tty\nTTYPath=/dev/ttyS0\n",
    "etc/haproxy/haproxy.cfg": "global\n user haproxy\n chroot /var/lib/haproxy\n"
    "defaults\n mode http\n timeout connect 9s\n timeout client 9s\n timeout server 9s\n"
    "listen in\n bind :8080\n"
    " http-request return status 200 content-type text/plain string hello\n",
    "etc/dnsmasq.d/own.conf": "no-resolv\naddress=/a.test/192.0.2.1\n",
    "etc/chrony/conf.d/own.conf": "local stratum 7\n",
    "srv/index.html": "hello",
    "var/www/html/index.html": "hello",
}


@pytest.fixture
def root(tmp_path):
    root = debian.copy_of("services", tmp_path / "root")
    for name, text in FILES.items():
        (root / name).write_text(text)
    # As it comes, it runs two Perl scripts for parts of itself.
    settings = root / "etc/lighttpd/lighttpd.conf"
    settings.write_text(settings.read_text().replace("\ninclude_shell", "\n#"))
    yield root
    shutil.rmtree(root)


def test_under_systemd(arch, root, tmp_path):
    for unit, options in UNITS.items():
        (folder := root / f"etc/systemd/system/{unit}.service.d").mkdir(exist_ok=True)
        words = ("--root", root, "--unit", unit, *options, "-o", folder / "sysweir.conf")
        print(call(SYSEMBED, "export", *words).stderr)
    shutil.copy(HERE / "workloads/services.sh", root / "try.sh")
    call("mke2fs", "-q", "-t", "ext4", "-d", root, tmp_path / "disk", "2G")
    boot = "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off systemd.unit=try.service"
    console = call(
        *(
            "qemu-system-x86_64",
            "-nodefaults",
            "-no-reboot",
            "-display",
            "none",
            "-serial",
            "stdio",
        ),
        *("-cpu", "max", "-m", "1G", "-kernel", BUILD / "lib/sysweir" / arch / "kernel"),
        *("-append", boot, "-drive", f"file={tmp_path}/disk,if=virtio,format=raw"),
        timeout=900,
        errors="replace",
    ).stdout
    (tmp_path / "disk").unlink()
    lines = re.findall(r"(\S+) works, with seccomp (\d)", console)
    assert dict(lines) == {unit: "2" if UNITS[unit] else "0" for unit in UNITS}, console
    assert "a shell in a service: 203" in console, console


CONTAINERS = {
    "haproxy": (["haproxy", "-db", "-f", "/etc/haproxy/haproxy.cfg"], 8080),
    "lighttpd": (["/entry.sh", "lighttpd", "-D", "-f", "/etc/lighttpd/lighttpd.conf"], 80),
    "python": (["python3", "-m", "http.server", "-d", "/srv", "8000"], 8000),
}
ENTRY = '#!/bin/sh\nset -e\nmkdir -p /run/lighttpd\nchown www-data /run/lighttpd\nexec "$@"\n'
# In the container's network namespace, which has only loopback.
REQUEST = """$0 --root state run -d --bundle . --pid-file pid c </dev/null >log 2>&1 || exit
    nsenter -n -t "$(cat pid)" curl -s --retry 20 --retry-connrefused --retry-delay 1 127.0.0.1:$1
    grep Seccomp: "/proc/$(cat pid)/status"
    $0 --root state delete -f c"""


@pytest.mark.parametrize("name", CONTAINERS)
def test_in_a_container(arch, name, root, tmp_path):
    """RUNC lists other builds of runc to try."""
    command, port = CONTAINERS[name]
    (root / "entry.sh").write_text(ENTRY)
    (root / "entry.sh").chmod(0o755)
    call("runc", "spec", "--bundle", tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    del config["process"]["rlimits"], config["linux"]["resources"]
    config["mounts"] = [mount for mount in config["mounts"] if mount["type"] != "cgroup"]
    config["root"] = {"path": "root"}
    config["process"] |= {"terminal": False, "args": command, "noNewPrivileges": False}
    for held in config["process"]["capabilities"].values():
        held += [f"CAP_{n}" for n in ("CHOWN", "DAC_OVERRIDE", "SETGID", "SETUID", "SYS_CHROOT")]
    write_json(tmp_path / "config.json", config)

    options = [] if name == "python" else [*NO_EXEC, "--action=kill"]
    exported = call(SYSEMBED, "export", "--image", tmp_path, *options)
    print(exported.stderr)
    config["linux"]["seccomp"] = json.loads(exported.stdout)
    write_json(tmp_path / "config.json", config)
    for runc in ("runc", *os.environ.get("RUNC", "").split()):
        said = call("sh", "-c", REQUEST, runc, port, cwd=tmp_path, status=None, timeout=120)
        assert said.stdout == "helloSeccomp:\t2\n", (tmp_path / "log").read_text() + said.stderr


IMPORT_ALL = """import importlib, sys
for name in sorted(sys.stdlib_module_names - {"antigravity", "this"}):
    try:
        importlib.import_module(name)
    except ImportError:
        pass"""
TRACED = {
    "/usr/bin/su": ["nobody", "-s", "/bin/true"],
    "/usr/bin/python3": ["-c", IMPORT_ALL],
    "/usr/bin/openssl": ["dgst", "-md4", "-provider", "legacy", "/etc/passwd"],
}


@pytest.mark.parametrize("program", TRACED)
def test_plugins_make_no_call_outside_the_set(arch, program, root, tmp_path):
    tracer = ("strace", "-f", "-o", tmp_path / "trace")
    call(*debian.in_namespaces(root, program, *TRACED[program], tracer=tracer))
    assert re.search(
        r"(security|lib-dynload|ossl-modules)/\S+\.so", (tmp_path / "trace").read_text()
    )
    # ctypes may call anything.
    is_python = "python" in program
    allowed = (
        extract(program, "--root", root)["syscalls"]
        if is_python
        else calls_of(program, "--root", root)
    )
    assert read_trace(tmp_path / "trace")[program] <= set(allowed)
