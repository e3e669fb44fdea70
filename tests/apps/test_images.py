"""The example images that CI leaves out, and a user's own story."""

import json
import re
import shutil
import socket
import ssl
import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.image import (
    build_image,
    components_of,
    eventually,
    fetch_page,
    forwarded,
    make_key,
    programs_of,
    run_script,
    sources_of,
    try_appliance,
)
from support.tools import IMAGE, SYSEMBED, TOP, call

pytestmark = pytest.mark.app("images")

EXAMPLES = TOP / "examples"
# After the Unix one-liners that PaSH measures: word counts, bigrams, a set difference, and xargs.
PIPELINES = r"""
    export LC_ALL=C
    cd "$(mktemp -d)"
    cat /usr/share/common-licenses/{GPL-3,Apache-2.0} >text
    words() { tr -cs 'A-Za-z' '\n' <text | tr 'A-Z' 'a-z'; }
    words | sort | uniq -c | sort -rn | head -n 5
    paste <(words) <(words | tail -n +2) | sort -u | wc -l
    comm -23 <(words | sort -u) <(head -n 200 text | tr ' ' '\n' | sort -u) | md5sum
    mkfifo pipe
    grep -E '(.).*\1(.).*\2' text >pipe &
    sed 's/the/THE/g' pipe | gzip | gunzip | cut -c 1-20 | sort -r | sha256sum
    split -l 100 text part. && find . -name 'part.*' | xargs wc -l | sort -n | tail -n 3
"""


@pytest.fixture
def key(tmp_path):
    return make_key(tmp_path / "key.pem")


@pytest.mark.only("aarch64")
def test_appliance(arch, key, tmp_path):
    image = tmp_path / "image"
    said = build_image(EXAMPLES / "appliance.toml", image, key, "--arch", arch).stderr
    assert "pointer authentication" in said
    assert try_appliance(image, "cfi") >= {"init", "nginx", "redis-server"}


@pytest.mark.only("x86_64")
def test_router(arch, key, tmp_path):
    image = tmp_path / "image"
    build_image(EXAMPLES / "router.toml", image, key)
    script = """
        nslookup -type=a router.lan 127.0.0.1 | grep -o 192.168.1.1
        mkdir -p -m 700 /root/.ssh
        dropbearkey -t ed25519 -f /tmp/key 2>/dev/null | grep ^ssh- >/root/.ssh/authorized_keys
        dbclient -y -y -i /tmp/key 127.0.0.1 'id -un; dnsmasq --version' </dev/null 2>/dev/null
        echo $?"""
    assert run_script(image, script).stdout == "192.168.1.1\nroot\n126\n"
    dns, ssh = json.loads((image / "report.json").read_text())["services"]
    assert "exec" not in dns["powers"] and ssh["shells"] == ["/usr/bin/busybox"]


# ctypes opens and calls whatever it is told to, so Python's libraries have to be listed.
MORE_OF_DEBIAN = """
    [programs."/usr/bin/python3"]
    dlopen = ["/usr/lib/python3.11/lib-dynload", "/lib/x86_64-linux-gnu/lib[cm].so.6"]
"""
PYTHON_SUITES = "os posix signal threading subprocess socket ctypes".split()


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    """The example, with more packages. It takes minutes, so its tests share a worker."""
    project = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("debian") / "project")
    more = '"nginx", "libnginx-mod-http-echo", "python3", "libpython3.11-testsuite"]'
    spec = project / "debian.toml"
    spec.write_text(spec.read_text().replace('"nginx"]', more) + MORE_OF_DEBIAN)
    build_image(spec, project / "image", make_key(project / "key.pem"))
    return project / "image"


@pytest.mark.only("x86_64")
@pytest.mark.xdist_group("debian")
def test_debians_python_passes_its_own_tests(arch, debian):
    assert "origin" in programs_of(debian)["/usr/bin/python3.11"]["layers"]
    script = f"cd /tmp; python3 -m test -v {' '.join(f'test_{n}' for n in PYTHON_SUITES)} 2>&1"

    def run(options):
        said = run_script(debian, script, "--memory=2G", *options, timeout=3600, status=None)
        return dict(
            re.findall(r"(?m)^(test\w+ \(.*?\))[^(]*?\.\.\. (\w+)", said.stdout)
        ), said.stderr

    with ThreadPoolExecutor() as guests:
        (results, log), (expected, _) = guests.map(run, [(), ("--append", "sysweir.permissive=1")])
    print(Counter(results.values()), log)
    assert "violation" not in log and len(expected) > 1500
    assert results == expected


@pytest.mark.only("x86_64")
@pytest.mark.xdist_group("debian")
def test_debians_nginx_with_a_module(arch, debian):
    site = "server { listen 81; location / { echo from a module; } }"
    script = f"""echo 'include /etc/nginx/modules-enabled/*; pid /tmp/pid; events {{}}
        http {{ access_log off; {site} }}' >/tmp/conf
        nginx -e stderr -c /tmp/conf && nginx -c /tmp/conf -s reload
        exec 3<>/dev/tcp/127.0.0.1/81; printf 'GET /\\r\\n' >&3; cat <&3"""
    result = run_script(debian, script, shell="bash")
    assert result.stdout == "from a module\n" and "sysweir" not in result.stderr


@pytest.mark.only("x86_64")
@pytest.mark.xdist_group("debian")
def test_debian(arch, debian, tmp_path):
    image = debian
    with forwarded(image, 80, tmp_path / "errors") as port:
        assert eventually(lambda: fetch_page(port)) == (EXAMPLES / "site/index.html").read_text()
    assert not (tmp_path / "errors").read_text()

    result = run_script(image, PIPELINES, shell="bash")
    expected = call("bash", input=PIPELINES, env={"PATH": "/usr/bin", "TMPDIR": str(tmp_path)})
    assert (result.stdout, result.stderr) == (expected.stdout, "")
    # Without the exchange, init's set binds all that it starts. The runner's agent is among
    # those, so the violations have to come by the console.
    inherited = run_script(
        image, PIPELINES, "--append", "sysweir.exchange=0 loglevel=5", shell="bash", status=None
    )
    assert inherited.stdout != expected.stdout and "filter=inherited" in inherited.stderr

    script = """su nobody -s /bin/sh -c 'id -un'; perl -MPOSIX -e 'print((POSIX::uname())[0])'"""
    result = run_script(image, script)
    assert (result.stdout, result.stderr) == ("nobody\nLinux", "")

    revision = run_script(image, "dpkg-query -Wf '${source:Version}' libc6").stdout
    assert sources_of(image)["libc6"] == {"name": "libc6", "package": "glibc", "revision": revision}

    assert {"license": {"name": "GPL-3+"}} in components_of(image)["bash"]["licenses"]
    programs = programs_of(image)
    assert len(programs) > 200 and all(p["layers"][0] == "set" for p in programs.values())
    assert not [path for path, program in programs.items() if program.get("stale")]
    has = {n: [p for p in programs.values() if n in p["layers"]] for n in ("origin", "flow")}
    cut = statistics.mean(1 - p["mean_next"] / len(p["syscalls"]) for p in has["flow"])
    print(
        f"of {len(programs)}: {len(has['origin'])} origin, {len(has['flow'])} flow, cut {cut:.0%}"
    )
    assert len(has["origin"]) >= 0.95 * len(programs)
    lacking = (p for p in programs.values() if "flow" not in p["layers"] and ".so" not in p["path"])
    assert all(program["dropped"][-1]["reason"] for program in lacking)
    assert programs["/usr/sbin/nginx"]["complete"] and programs["/usr/bin/bash"]["complete"]


@pytest.mark.only("aarch64")
def test_debian_for_another_architecture(arch, key, tmp_path):
    (tmp_path / "spec.toml").write_text(f'arch = "{arch}"\n[debian]')
    build_image(tmp_path / "spec.toml", tmp_path / "image", key)
    sources = sources_of(tmp_path / "image").values()
    assert {"coreutils", "glibc", "musl"} <= {source["package"] for source in sources}
    assert run_script(tmp_path / "image", "uname -m").stdout == f"{arch}\n"


@pytest.mark.only("x86_64")
def test_debians_capabilities_and_resolver(arch, key, tmp_path):
    (tmp_path / "spec.toml").write_text('[debian]\npackages = ["iputils-ping"]')
    build_image(tmp_path / "spec.toml", tmp_path / "image", key)
    net_raw = 13
    assert programs_of(tmp_path / "image")["/usr/bin/ping"]["capabilities"] == [net_raw]
    script = "ping -c 1 localhost && cat /etc/resolv.conf"
    assert "1 received" in run_script(tmp_path / "image", script, "--user", "nobody").stdout


def test_an_unknown_debian_package_is_named(key, tmp_path):
    (tmp_path / "spec.toml").write_text('[debian]\npackages = ["bash", "ngnix"]')
    said = build_image(tmp_path / "spec.toml", tmp_path / "image", key, status=2).stderr
    assert said.endswith("spec.toml:2: debian.packages: Debian has no package 'ngnix'\n")


def greeting(port):
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        return context.wrap_socket(connection).recv(100)


# A new system call, and a pointer that is overwritten with another function's address.
UPDATE = """
  static int (*volatile finish)(SSL *) = SSL_shutdown;
  volatile long distance = (long)SSL_get_fd - (long)SSL_shutdown;
  *(volatile long *)&finish += distance + 8;
  getsid(finish(session));
"""


@pytest.mark.only("aarch64")
def test_a_users_own_daemon(arch, key, tmp_path):
    project, errors = shutil.copytree(EXAMPLES / "tls", tmp_path / "project"), tmp_path / "errors"
    old, new = project / "old", project / "new"
    build_image(project / "image.toml", old, key)
    assert programs_of(old)["/usr/bin/greeter"]["layers"] == ["set", "origin", "flow", "cfi"]
    with forwarded(old, 4433, errors) as port:
        assert eventually(lambda: greeting(port)) == greeting(port) == b"hello over TLS\n"
    assert "violation" not in errors.read_text()

    source = project / "greeter.c"
    source.write_text(source.read_text().replace("  SSL_shutdown(session);\n", UPDATE))
    build_image(project / "image.toml", new, key)
    changed, wider = call(IMAGE, "diff", old, new, status=1).stdout.splitlines()
    assert "the package greeter" in changed and wider == "/usr/bin/greeter may now call getsid"

    def violation():
        if not (found := re.search("sysweir: violation layer=cfi.*\n", errors.read_text())):
            greeting(port)
            raise TimeoutError
        return found[0]

    with forwarded(new, 4433, errors) as port:
        line = eventually(violation)
    explained = call(SYSEMBED, "explain", new / "debug/usr/bin/greeter", input=line).stdout
    assert re.search(r"in +\w+ \(\w+\.c:\d+\)", explained), explained
