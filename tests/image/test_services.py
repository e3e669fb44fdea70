"""What a service may start, and what it is denied."""

import json
import shutil
from errno import EACCES, EAFNOSUPPORT, ENOENT, EPERM

import pytest

from support import hijack
from support.image import build_image, make_key, run_script
from support.stock import LOADERS, glibc_file
from support.tools import IMAGE, app_root, call, compile_text

pytestmark = [pytest.mark.guest, pytest.mark.wide("aarch64")]

# It starts what its arguments say, and prints why it cannot.
STARTER = r"""
    #include <errno.h>
    #include <stdio.h>
    #include <sys/socket.h>
    #include <unistd.h>
    int main(int count, char **words) {
      if (count > 1)
        execv(words[1], words + 1);
      else
        socket(AF_INET, SOCK_DGRAM, 0);
      printf("error %d\n", errno);
    }"""
# The hijacked server's input is a file, as a service has no other.
FEEDER = "#include <fcntl.h>\n#include <unistd.h>\n__attribute__((constructor)) void feed(void)"
FEEDER += ' { dup2(open("/etc/requests", O_RDONLY), 0); }'
SHELL = [
    *("x", "t /usr/bin/sh", "= {arena} {zero} {text}"),
    *("+ {fork}", "+ {execv} {text} {arena}", "! 1", "echo owned"),
]
FILES = ("starter", "hijacked", "helper", "dynamic", "busybox")


def services(loader):
    """Each with what it prints."""
    refused = f"error {EACCES}\n"
    return {
        "listed": ("starter /usr/bin/helper", 'runs = ["helper"]', "helped\n"),
        "unlisted": ("starter /usr/bin/helper", "runs = []", refused),
        "itself": ("starter /usr/bin/starter /missing", "runs = []", f"error {ENOENT}\n"),
        "descendant": ("starter /usr/bin/starter /usr/bin/helper", "runs = []", refused),
        "dynamic": ("starter /usr/bin/dynamic", 'runs = ["dynamic"]', "helped\n"),
        "loader": (f"starter {loader} /usr/bin/dynamic", 'runs = ["dynamic"]', refused),
        "script": ("starter /usr/bin/script", 'runs = ["script"]', "scripted\n"),
        "its-shell": ("starter /usr/bin/sh /usr/bin/script", 'runs = ["script"]', refused),
        "any": ("starter /usr/bin/sh /usr/bin/script", 'runs = "any"', "scripted\n"),
        "no-exec": ("starter /usr/bin/helper", 'deny = ["exec"]', f"error {EPERM}\n"),
        "family": (
            "starter /usr/bin/starter",
            'runs = []\nsocket_families = ["AF_UNIX"]',
            f"error {EAFNOSUPPORT}\n",
        ),
        # Its code names the helper.
        "hijacked": ("hijacked", "", None),
        "unlimited": ("hijacked", 'runs = "any"', None),
    }


def loader_of(arch):
    return f"/lib{'64' * (arch == 'x86_64')}/{LOADERS[arch]}"


def spec_text(arch, chosen):
    files = {f"/usr/bin/{name}": f'"{name}"' for name in FILES} | {
        "/usr/bin/sh": '{ link = "busybox" }',
        "/usr/bin/script": '{ text = "#!/bin/sh\\necho scripted\\n", mode = "0755" }',
        "/etc/requests": '"requests"',
        "/lib/libc.so.6": '"libc.so.6"',
        loader_of(arch): '"loader"',
    }
    text = "[files]\n" + "".join(f'"{path}" = {value}\n' for path, value in files.items())
    for name, (command, settings, _) in chosen.items():
        text += f"[services.{name}]\ncommand = {json.dumps(command.split())}\n{settings}\n"
    return text


def build(arch, project, chosen, name, **options):
    (project / f"{name}.toml").write_text(spec_text(arch, chosen))
    spec, key = project / f"{name}.toml", project / "key.pem"
    return build_image(spec, project / name, key, "--arch", arch, **options)


@pytest.fixture(scope="module")
def project(arch, tmp_path_factory):
    directory = tmp_path_factory.mktemp("services")
    helper = '#include <stdio.h>\nint main(void) { puts("helped"); }'
    compile_text(arch, STARTER, directory / "starter")
    compile_text(arch, helper, directory / "helper")
    call(f"{arch}-linux-gnu-gcc", "helper.c", "-Wl,-rpath=/lib", "-o", "dynamic", cwd=directory)
    (directory / "feeder.c").write_text(FEEDER)
    server = hijack.build(arch, directory / "hijacked", directory / "feeder.c")
    (directory / "requests").write_text(hijack.requests_for(server, SHELL))
    shutil.copy(app_root(arch, "flow") / "prefix/bin/busybox", directory)
    for name, library in {"libc.so.6": "libc.so.6", "loader": LOADERS[arch]}.items():
        shutil.copy(glibc_file(arch, library), directory / name)
    make_key(directory / "key.pem")
    build(arch, directory, services(loader_of(arch)), "image")
    return directory


@pytest.fixture(scope="module")
def logs(arch, project):
    names = list(services(""))
    script = f"""cd /var/log
        for name in {" ".join(names)}; do
            until [ -s $name.log ]; do busybox sleep 0.1; done
        done
        busybox sleep 1
        for name in {" ".join(names)}; do busybox cat $name.log; echo ===; done"""
    output = run_script(project / "image", script).stdout
    return dict(zip(names, output.split("===\n"), strict=False))


@pytest.mark.parametrize("name", [name for name, service in services("").items() if service[2]])
def test_service_starts_only_what_it_may(logs, name):
    assert logs[name] == services("")[name][2]


def test_hijacked_service_gets_no_shell(logs):
    assert logs["unlimited"].startswith("helped\n0\nowned\n")
    assert set(logs["hijacked"].split()) == {"helped", "0"}


def test_the_report_says_what_each_may_start(project):
    report = json.loads((project / "image/report.json").read_text())
    found = {service["name"]: service for service in report["services"]}
    assert found["hijacked"]["runs"] == ["/usr/bin/helper", "/usr/bin/hijacked"]
    assert (found["hijacked"]["powers"], found["no-exec"]["powers"]) == (["exec"], [])
    assert (found["listed"]["shells"], found["script"]["shells"]) == ([], ["/usr/bin/busybox"])
    page = (project / "image/report.html").read_text()
    assert page.index("may start") < page.index("seccomp")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("", "/usr/bin/starter can start programs that its code does not name"),
        ('runs = ["hleper"]', "the image has no program 'hleper'"),
        ('runs = []\ndeny = ["setuid"]', "cannot deny setuid"),
        ('runs = []\nsocket_families = ["inet"]', "inet"),
    ],
)
def test_the_build_guesses_nothing(arch, project, settings, reason):
    said = build(arch, project, {"web": ("starter", settings, "")}, "bad", status=2).stderr
    assert "bad.toml:" in said and reason in said and not (project / "bad").exists()


def test_diff_fails_when_a_service_may_do_more(arch, project):
    wider = services(loader_of(arch))
    wider["unlisted"], wider["no-exec"] = wider["listed"], wider["unlisted"]
    wider["family"] = ("starter /usr/bin/starter", "runs = []", "")
    build(arch, project, wider, "wider")
    assert call(IMAGE, "diff", project / "image", project / "wider", status=1).stdout == (
        "changed: the service family\nchanged: the service no-exec\nchanged: the service unlisted\n"
        "the service unlisted may now start /usr/bin/helper\n"
        "the service no-exec no longer denies exec\n"
        "the service no-exec now has the power exec\n"
        "the service family may now open sockets of AF_INET\n"
    )
