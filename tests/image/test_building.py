"""Small images of a user's own programs: what they refuse, and how builds behave."""

import filecmp
import json
import shutil
from pathlib import Path

import pytest

from support.filters import embed
from support.image import build_image, make_key, programs_of, run_script
from support.stock import LOADERS, calls_of, gcc, glibc_file
from support.tools import (
    IMAGE,
    KILLED,
    LLVM,
    SYSEMBED,
    TOP,
    app_root,
    call,
    highest_level,
    layers_of,
    run_in_guest,
    symbol_address,
)
from sysweir_common.job import cpio_archive

pytestmark = pytest.mark.guest

HOSTILE = "<img src=x onerror=alert(1)>"
SPEC = f"""
layers = {{ x86_64 = "flow", aarch64 = "cfi" }}

[sources.own]
path = "own"
build = ['for c in *.c; do $CC -O2 -static $c -o "$DESTDIR$PREFIX/bin/${{c%.c}}"; done']
install = ['install -D -m 600 hello.c "$DESTDIR/etc/secret"']

[sources.made]
path = "made"

[services.once]
command = ["../../srv/run"]
directory = "/run/once"
runs = ["busybox"]
user = "web"
environment = {{ WORDS = "$(one); two" }}

[files]
"/usr/bin/{HOSTILE}" = "busybox"
"/usr/bin/busybox" = "busybox"
"/usr/bin/sh" = {{ link = "busybox" }}
"/usr/bin/script" = {{ text = "#!/bin/sh\\necho scripted\\n", mode = "0755" }}
"/etc/stranger.der" = "stranger.der"
"/etc/closed" = {{ text = "", mode = "0000", owner = "app" }}
"/etc/passwd" = {{ text = "root:x:0:0::/:/bin/sh\\nweb:x:200:200::/:/bin/sh" }}
"/srv/run" = {{ text = "#!/bin/sh\\necho $WORDS >here; busybox stat -c %U .", mode = "0755" }}
"/etc/tls" = "tls"
"/usr/bin/narrow" = "narrow"
"/usr/bin/dynamic" = "dynamic"
"/usr/lib/signed.so" = "signed.so"
"/lib/libc.so.6" = "libc.so.6"
"/lib/ld-linux-aarch64.so.1" = "loader"
"/lib64/ld-linux-x86-64.so.2" = "loader"

[programs."/bin/logged"]
layers = "origin"
log = true
syscalls = ["Sync"]

# These two ask for executable memory, which rules out cfi.
[programs."/usr/bin/intruder"]
layers = "flow"

[programs."/usr/bin/misbehave"]
layers = "flow"
"""
LIBRARY = '#include <stdio.h>\n__attribute__((constructor)) void f(void) { puts("preloaded"); }'
NARROW = """#include <sys/mman.h>
    int main(void) {
      void *shared = mmap(0, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
      printf("%d %d\\n", getsid(0), mprotect(shared, 1, PROT_READ | PROT_EXEC));
    }"""
# Its Makefile has a file that must not be made again, and an object of another compiler's.
MADE = {
    "Makefile": "made: made.o\n\t$(CC) made.o -o $@\nmade.c:\n\tfalse\n"
    "install:\n\tinstall made $(DESTDIR)$(PREFIX)/bin\n",
    "made.c": "int main(void) { return 0; }",
    "made.o": "\x7fELF and no more",
}
OUTPUTS = ["kernel", "initrd", "disk.ext4", "cmdline", "image.json", "report.json", "report.html"]
OUTPUTS += ["disk.img", "update", "certificate.der", "sbom.json"]


@pytest.fixture(scope="module")
def project(arch, tmp_path_factory):
    directory, compiler = tmp_path_factory.mktemp("project"), f"{arch}-linux-gnu-gcc"
    (directory / "own").mkdir()
    for name in ("intruder", "misbehave"):
        text = (TOP / f"tests/programs/{name}.c").read_text()
        (directory / f"own/{name}.c").write_text(text.replace("../cases/", ""))
    shutil.copy(TOP / "tests/cases/case.h", directory / "own")
    for name in ("hello", "logged"):
        (directory / f"own/{name}.c").write_text(
            '#include <stdio.h>\nint main() { puts("hello"); }'
        )
    shutil.copy(app_root(arch, "flow") / "prefix/bin/busybox", directory)

    for name, library in {"libc.so.6": "libc.so.6", "loader": LOADERS[arch]}.items():
        shutil.copy(glibc_file(arch, library), directory / name)
    call(compiler, "own/hello.c", "-Wl,-rpath=/lib", "-o", "dynamic", cwd=directory)
    call(compiler, "-shared", "-fPIC", "-x", "c", "-", "-o", directory / "signed.so", input=LIBRARY)

    (directory / "tls").mkdir(0o700)
    (directory / "tls/key").touch(0o600)
    narrow = set(calls_of(stock := gcc(arch, NARROW, directory / "stock", "-static"))) - {"getsid"}
    embed(stock, narrow, directory / "narrow", "--action=errno")
    (directory / "made").mkdir()
    for name, text in MADE.items():
        (directory / "made" / name).write_text(text)

    subject = ("-subj", "/CN=stranger", "-outform", "der", "-out", directory / "stranger.der")
    call("openssl", "req", "-x509", "-key", make_key(directory / "stranger.pem"), *subject)
    (directory / "spec.toml").write_text(SPEC)
    make_key(directory / "key.pem")
    build(arch, directory, directory / "image")
    return directory


def build(arch, project, output, **options):
    return build_image(
        project / "spec.toml", output, project / "key.pem", "--arch", arch, **options
    )


def differing(one, other):
    return [name for name in OUTPUTS if not filecmp.cmp(one / name, other / name, shallow=False)]


@pytest.fixture
def copy(project, tmp_path):
    return Path(shutil.copytree(project, tmp_path / "a copy, elsewhere"))


def test_only_signed_code_runs(project):
    script = """
        try() { name=$1; shift; "$@" 2>/dev/null; echo "$name: $?"; }
        try signed hello
        try script script
        for place in /tmp /run /root; do
            busybox cp /usr/bin/hello $place/copy
            try copy $place/copy
        done
        busybox mount -o bind /tmp/copy /usr/bin/hello
        try covered hello
        try set-user-ID busybox chmod u+s /usr/bin/logged
        busybox cp /usr/lib/signed.so /tmp/unsigned.so
        for file in /usr/lib/signed.so /tmp/unsigned.so; do
            library=$(busybox basename $file .so)
            echo "$library library:" $(LD_PRELOAD=$file dynamic 2>/dev/null)
        done"""
    assert run_script(project / "image", script).stdout.splitlines() == [
        *("hello", "signed: 0", "scripted", "script: 0"),
        *["copy: 126"] * 3,
        *("covered: 126", "set-user-ID: 1"),
        *("signed library: preloaded hello", "unsigned library: hello"),
    ]


@pytest.mark.wide("aarch64")
def test_modes_owners_and_a_services_surroundings(project):
    script = """
        busybox stat -c '%a %U' /etc/closed /etc/secret
        until [ -s /var/log/once.log ]; do busybox sleep 0.1; done
        busybox cat /run/once/here /var/log/once.log"""
    assert run_script(project / "image", script).stdout == "0 app\n600 root\n$(one); two\nweb\n"


@pytest.mark.wide("aarch64")
def test_what_was_given_is_no_more_open_and_daemons_find_their_places(project):
    script = """
        busybox stat -c %a /etc/tls /etc/tls/key
        narrow
        made && echo >/var/run/made.pid && echo >/var/lock/made && busybox ls /run/*.pid
        busybox test -r /etc/resolv.conf"""
    assert run_script(project / "image", script).stdout == "700\n600\n-1 0\n/run/made.pid\n"
    assert (project / "image/disk.ext4").stat().st_mode & 0o077 == 0


@pytest.mark.wide("aarch64")
def test_what_the_spec_cannot_have_is_said(arch, copy):
    unprotected = SPEC.replace("$CC", "$CC -fsysweir=none")
    (copy / "spec.toml").write_text(unprotected)
    said = build(arch, copy, copy / "image", status=2).stderr
    assert "spec.toml:2: layers: /usr/bin/hello lacks origin" in said and "to accept that" in said
    (copy / "spec.toml").write_text(unprotected.replace("layers = ", "# "))
    assert "warning: /usr/bin/hello lacks origin" in build(arch, copy, copy / "image").stderr
    (copy / "spec.toml").write_text(SPEC + '[programs."/bin/sh"]\nlog = true')
    assert "its link decided that" in build(arch, copy, copy / "image", status=2).stderr
    (copy / "spec.toml").write_text(SPEC.replace('user = "web"', 'user = "Root"'))
    assert "write 'root'" in build(arch, copy, copy / "image", status=2).stderr


@pytest.mark.parametrize("is_pinned", [True, pytest.param(False, marks=pytest.mark.only("x86_64"))])
def test_root_cannot_turn_it_off(project, is_pinned):
    options = ("--image", project / "image", *["--append=sysweir.pin_root=0"] * (not is_pinned))
    result = run_in_guest(*options, "intruder", "/etc/stranger.der", "/bin/hello")
    steps = [line.split(": ") for line in result.stdout.splitlines()]
    assert len(steps) == 21
    assert [step for step, outcome in steps if outcome == "done"] == [
        "add a key to a keyring of its own",
        *["find the keyring"] * 2,
        "mount securityfs",
        *["replace the root's table"] * (not is_pinned),
        "lift noexec",
        "copy a program and its signatures",
        *["map that"] * (not is_pinned),
        "copy a program to memory",
    ]


@pytest.mark.wide("aarch64")
def test_a_disk_signed_with_another_key_does_not_boot(arch, project, copy):
    build_image(copy / "spec.toml", copy / "image", copy / "stranger.pem", "--arch", arch)
    with (copy / "image/initrd").open("ab") as initrd:
        initrd.write(
            cpio_archive({"certificate": (project / "image/certificate.der").read_bytes()})
        )
    result = run_in_guest("--image", copy / "image", "hello", status=125)
    assert "/usr/lib/sysweir/init: Permission denied" in result.stderr


def test_layers_and_overrides(arch, project):
    programs, level = programs_of(project / "image"), highest_level(arch)
    assert programs["/usr/bin/hello"]["layers"] == ["set", *layers_of(level)]
    assert programs["/usr/bin/dynamic"]["layers"] == ["set"]
    logged = programs["/usr/bin/logged"]
    assert logged["layers"] == logged["log_layers"] == ["set", "origin"]
    assert "sync" in logged["filters"][0]["syscalls"]
    page = (project / "image/report.html").read_text()
    assert ("pointer authentication" in page) == (level == "cfi")
    assert HOSTILE not in page and "&lt;img src=x" in page


def test_a_stripped_programs_violation_is_explained(project, tmp_path):
    debug, stripped = project / "image/debug/usr/bin/misbehave", tmp_path / "stripped"
    attack = ("misbehave", "order", f"{symbol_address(debug, 'privileged'):x}")
    log = run_in_guest("--image", project / "image", *attack, status=KILLED).stderr
    assert (
        "syscall.c:" in log and "syscall.c:" in call(SYSEMBED, "explain", debug, input=log).stdout
    )
    call(
        "/usr/sbin/debugfs",
        "-R",
        f"dump /usr/bin/misbehave {stripped}",
        project / "image/disk.ext4",
    )
    assert "no symbols" in call(LLVM / "llvm-nm", stripped).stderr


@pytest.mark.wide("aarch64")
def test_the_same_inputs_give_the_same_bytes(arch, project, copy, tmp_path):
    """In another place, with another cache, umask and time zone, and later."""
    variables = {"SYSWEIR_CACHE": str(tmp_path / "cache"), "TZ": "Asia/Tokyo"}
    build(arch, copy, tmp_path / "again", variables=variables, umask=0o077)
    assert not differing(project / "image", tmp_path / "again")


@pytest.mark.wide("aarch64")
def test_a_failed_build_leaves_the_earlier_image(arch, project, copy):
    before = set(copy.iterdir())
    (copy / "own/hello.c").write_text("no C")
    assert "hello.c:1:1: error" in build(arch, copy, copy / "image", status=2).stderr
    assert not differing(project / "image", copy / "image") and set(copy.iterdir()) == before


@pytest.mark.wide("aarch64")
def test_diff_names_the_program_and_the_call(arch, project, copy):
    assert (
        call(IMAGE, "diff", project / "image", copy / "image").stdout == "No program may do more.\n"
    )
    (copy / "own/hello.c").write_text("#include <unistd.h>\nint main() { return getsid(0); }")
    (copy / "spec.toml").write_text(
        SPEC
        + 'log = ["origin"]\n'
        + '[kernel]\ncmdline = "quiet sysweir.permissive=1"\n'
        + '[services.shell]\ncommand = ["sh"]\nruns = "any"'
    )
    (copy / "tls/key").chmod(0o644)
    build(arch, copy, copy / "image")
    said = call(IMAGE, "diff", project / "image/report.json", copy / "image", status=1).stdout
    assert said.startswith("changed: the package own, from sha256:")
    assert said.partition("\n")[2] == (
        "added: the service shell\nchanged: /etc/tls/key\n"
        "the kernel now boots with sysweir.permissive=1\n"
        "/usr/bin/hello may now call getsid\n/usr/bin/misbehave no longer enforces origin\n"
        "/usr/bin/misbehave no longer has a complete policy\n"
        "the service shell is new\n/etc/tls/key now lets anybody read\n"
    )
    assert "is not the report" in call(IMAGE, "diff", copy / "image/cmdline", copy, status=2).stderr


# All that a report has had from the start. It got more keys, and no new version.
FIRST_KEYS = ["version", "arch", "warnings", "weakening"]
FIRST_KEYS_OF_A_PROGRAM = """path package runs_as inheritance version arch build_id layers
    log_layers syscalls complete warnings filters sites states start handler_start transitions
    mean_next cfi""".split()


def test_diff_reads_a_report_that_has_only_the_first_keys(project, tmp_path):
    report, old = json.loads((project / "image/report.json").read_text()), tmp_path / "old.json"
    programs = {
        program["path"]: {key: program[key] for key in FIRST_KEYS_OF_A_PROGRAM if key in program}
        for program in report["programs"]
    }
    programs["/usr/bin/hello"]["syscalls"].remove("writev")
    first = {key: report[key] for key in FIRST_KEYS}
    old.write_text(json.dumps({**first, "programs": list(programs.values())}))
    result = call(IMAGE, "diff", old, project / "image", status=1)
    assert "lists no packages, services or files" in result.stderr
    assert result.stdout == "/usr/bin/hello may now call writev\n"


@pytest.mark.wide("aarch64")
def test_the_key_stays_out_of_the_image(arch, project, copy):
    lines = (project / "key.pem").read_bytes().splitlines()[1:-1]
    outputs = b"".join((project / "image" / name).read_bytes() for name in OUTPUTS)
    assert not any(line in outputs for line in lines[3:6])
    for form in (["-text"], ["-traditional"], ["-outform", "der"]):
        call("openssl", "rsa", "-in", "key.pem", *form, "-out", "stranger.der", cwd=copy)
        said = build(arch, copy, copy / "new", status=2).stderr
        assert "/etc/stranger.der holds the signing key" in said and not (copy / "new").exists()
