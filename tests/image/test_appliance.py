"""examples/appliance.toml, booted. tests/apps does the same for AArch64."""

import json
import os
import pty
import re
import select
import subprocess

import pytest

from support.image import (
    build_image,
    eventually,
    fetch_page,
    forwarded,
    make_key,
    programs_of,
    run_script,
    sources_of,
    try_appliance,
)
from support.tools import RUN, TOP, call, run_in_guest

pytestmark = [pytest.mark.guest, pytest.mark.only("x86_64")]

UNMOVED_KERNEL = 0xFFFFFFFF81000000


@pytest.fixture(scope="module")
def image(arch, tmp_path_factory):
    directory = tmp_path_factory.mktemp("appliance")
    spec, key = TOP / "examples/appliance.toml", make_key(directory / "key.pem")
    build_image(spec, directory / "image", key, "--arch", arch)
    return directory / "image"


def test_it_serves_and_every_process_is_confined(image):
    assert try_appliance(image, "flow") >= {"init", "agent", "nginx", "redis-server", "sh"}


def test_it_boots_hardened(image):
    script = """
        grep -m 1 ' _stext$' /proc/kallsyms
        cat /sys/devices/system/cpu/vulnerabilities/spectre_v2
        mount -t securityfs none /mnt && cat /mnt/lockdown"""
    address, mitigations, lockdown = run_script(image, script).stdout.splitlines()
    assert int(address.split()[0], 16) > UNMOVED_KERNEL
    assert mitigations.startswith("Mitigation") and "[confidentiality]" in lockdown


def test_the_report_names_each_revision(image):
    sources = sources_of(image)
    for name in ("busybox", "llvm", "musl", "nginx", "pcre2", "redis", "zlib"):
        assert sources[name] == json.loads(call(TOP / "scripts/source.py", name).stdout)
    assert sources["linux"]["revision"].startswith("6.12.")
    assert sources["nginx"]["revision"] in (image / "report.html").read_text()


def test_the_services_have_few_powers(image):
    services = {s["name"]: s for s in json.loads((image / "report.json").read_text())["services"]}
    for name, program in {"nginx": "nginx", "redis": "redis-server"}.items():
        assert not {"make-code", "namespaces", "trace", "kernel"} & set(services[name]["powers"])
        assert services[name]["socket_families"] == ["AF_INET", "AF_INET6", "AF_UNIX"]
        assert (services[name]["runs"], services[name]["shells"]) == ([f"/usr/bin/{program}"], [])
    script = "for p in $(pidof nginx); do grep SysweirPhase /proc/$p/status | cut -f2; done"
    phases = programs_of(image)["/usr/bin/nginx"]["phases"]
    master, worker = (phases[n] for n in sorted(map(int, run_script(image, script).stdout.split())))
    assert {"exec", "change-identity"} <= set(master["powers"]) - set(worker["powers"])


def test_a_port_is_forwarded(image, tmp_path):
    with forwarded(image, 80, tmp_path / "errors") as port:
        page = eventually(lambda: fetch_page(port))
        taken = call(RUN, "--image", image, "--forward", f"{port}:80", "true", status=125)
    assert page == (TOP / "examples/site/index.html").read_text()
    assert f"port {port}: Address already in use" in taken.stderr


def test_streams_status_user_and_an_untouched_disk(image):
    before = (image / "disk.ext4").stat()
    script = "id -un; echo kept >/var/lib/redis/file; sync; echo error >&2; exit 3"
    result = run_script(image, script, "--user", "redis", status=3)
    assert (result.stdout, result.stderr) == ("redis\n", "error\n")
    assert (image / "disk.ext4").stat().st_mtime_ns == before.st_mtime_ns
    assert "has no user 'x'" in run_in_guest("--image", image, "--user", "x", status=125).stderr


def test_a_failed_service_is_started_again(image):
    script = (
        "killall -9 redis-server; sleep 0.5; until redis-cli ping 2>/dev/null; do sleep 0.2; done"
    )
    result = run_script(image, script)
    assert result.stdout == "PONG\n" and "redis ended with status 137" in result.stderr


def test_the_console_is_a_terminal(image):
    outer, inner = pty.openpty()
    command = [RUN, "--image", image, "--timeout", "120"]
    guest = subprocess.Popen(command, stdin=inner, stdout=inner, stderr=inner)

    def expect(text):
        seen = b""
        while text not in seen:
            assert select.select([outer], [], [], 100)[0], seen
            seen += os.read(outer, 4096)

    expect(b"# ")
    os.write(outer, b"sh -c 'tty; exec sleep 500'\n")
    expect(b"/dev/pts/0")
    os.write(outer, b"\x03")
    expect(b"# ")
    os.write(outer, b"exit 7\n")
    assert guest.wait() == 7


def test_the_report_says_what_seccomp_would_add(image):
    programs = programs_of(image)
    nginx, wider = programs["/usr/bin/nginx"], programs["/usr/bin/nginx"]["inheritance"]
    everything = {name for program in programs.values() for name in program["syscalls"]}
    assert nginx["layers"] == ["set", "origin", "flow"] and "execve" in nginx["syscalls"]
    assert set(wider["added"]) == everything - set(nginx["syscalls"])
    assert wider["percent"] == round(100 * len(wider["added"]) / len(nginx["syscalls"]), 1)
    assert "mount" in wider["added"] and "admin" in wider["kinds"] and wider["critical"]
    assert programs["/usr/bin/redis-benchmark"]["inheritance"]["added"] == []


def test_the_page_loads_in_a_browser(image, tmp_path):
    page = call(
        *(
            "chromium",
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
        ),
        *(f"--user-data-dir={tmp_path}", "--enable-logging=stderr", "--dump-dom"),
        (image / "report.html").as_uri(),
        timeout=200,
    )
    assert re.findall("<section[^>]*><h3>(.*?)</h3>", page.stdout) == list(programs_of(image))
    assert page.stdout.count("<svg") == len(programs_of(image))
    # It would complain of a bad path in a picture, and of anything fetched.
    assert "CONSOLE" not in page.stderr
