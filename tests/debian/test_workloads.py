"""Debian's programs make no call that extraction missed, and work the same once injected."""

import shutil
from pathlib import Path

import pytest

from support import debian
from support.batch import run_batch, shell_words
from support.stock import calls_of, extract, inject, write_json
from support.strace import RAW_ARGUMENTS, outside_rules, read_calls, read_trace
from support.tools import call

HERE = Path(__file__).parent
X86 = "x86_64"
MODULE = {"path": "/usr/lib/nginx/modules/ngx_http_xslt_filter_module.so"}
# By workload: the programs, with what each of them runs.
PROGRAMS = {
    "bash": {"/bin/bash": debian.CHILDREN},
    "coreutils": None,
    "ffmpeg": {"/usr/bin/ffmpeg": ()},
    "m4": {"/usr/bin/m4": debian.CHILDREN},
    "mariadb": {"/usr/sbin/mariadbd": (), "/usr/bin/mariadb": (), "/usr/bin/mariadb-dump": ()},
    "memcached": {"/usr/bin/memcached": ()},
    "nginx": {"/usr/sbin/nginx": (), "/usr/bin/wget": ()},
    "redis": {"/usr/bin/redis-server": (), "/usr/bin/redis-cli": ()},
    "sqlite3": {"/usr/bin/sqlite3": ()},
    "vim": {"/usr/bin/vim.basic": debian.CHILDREN},
}


def coreutils_family():
    runs = {
        "/usr/bin/timeout": ["/usr/bin/tail"],
        "/usr/bin/nice": ["/usr/bin/nohup", "/usr/bin/env", "/bin/true", "/usr/bin/printf"],
        "/usr/bin/nohup": ["/usr/bin/env", "/bin/true", "/usr/bin/printf"],
        "/usr/bin/env": ["/bin/true", "/usr/bin/printf"],
    }
    return {path: runs.get(path, ()) for path in debian.coreutils()}


def prepare(arch, name, directory):
    root = debian.copy_of(arch, directory / "root")
    shutil.copy(HERE / f"workloads/{name}.sh", root / "workload.sh")
    (root / "programs").write_text("".join(f"{path}\n" for path in debian.coreutils()))
    for each in ("plain", "injected"):
        (root / each).mkdir()
        (root / each).chmod(0o777)
    return root


def workload(directory):
    return "/bin/sh", "-euc", f"cd /{directory} && . /workload.sh", "/workload.sh"


@pytest.mark.only(X86)
@pytest.mark.parametrize("name", PROGRAMS)
def test_workload(arch, name, tmp_path):
    root, trace = prepare(arch, name, tmp_path), tmp_path / "trace"
    # In the namespace, so that it numbers processes as they do themselves.
    command = debian.in_namespaces(
        root, *workload("plain"), tracer=("strace", "-f", RAW_ARGUMENTS, "-o", trace)
    )
    plain = call(*command, timeout=600)
    seen = {}
    for path, calls in read_calls(trace).items():
        real = call("chroot", root, "realpath", path, status=None).stdout.strip()
        seen.setdefault(real, set()).update(calls)

    policies = debian.confine(
        root, PROGRAMS[name] or coreutils_family(), [MODULE] * (name == "nginx")
    )
    for path, policy in policies.items():
        calls = seen[f"/{debian.inside(root, path).relative_to(root)}"]
        made, allowed = {name for name, _ in calls}, set(policy["syscalls"])
        assert made <= allowed and not outside_rules(calls, policy), path
        judged = [name for name, values in calls if values and name in policy["arguments"]]
        # clone3's flags are behind a pointer, so its rule only sends libc on to clone.
        assert set(judged) == (made & policy["arguments"].keys()) - {"clone3"}, path
        assert policy["arguments"] or not policy["complete"], path
        if name != "coreutils":
            print(f"{path}: strace saw {len(made)} calls of the {len(allowed)} allowed", end="")
            print(f", and {len(judged)} lists of arguments that have rules")

    injected = call(*debian.in_namespaces(root, *workload("injected")), timeout=600)
    assert plain.stdout and injected.stdout == plain.stdout
    shutil.rmtree(root)


@pytest.mark.only("aarch64")
def test_coreutils_in_the_guest(arch, tmp_path):
    root = prepare(arch, "coreutils", tmp_path)
    (root / "etc/passwd").write_text("root:x:0:0::/:\ndaemon:x:1:1::/:\n")
    (root / "etc/group").write_text("root:x:0:\n")
    untouched = tmp_path / "untouched"
    call("cp", "-a", root, untouched)
    debian.confine(root, coreutils_family())

    commands = {}
    for name, system in (("plain", untouched), ("injected", root)):
        commands[name] = (
            f"mount -t proc none {system}/proc && mount --bind /dev {system}/dev && "
            f"mount -t tmpfs none {system}/{name} && PATH=/usr/bin:/bin:/usr/sbin "
            + shell_words("chroot", system, *workload(name))
        )
    commands["filtered"] = shell_words("chroot", root, "/bin/cat", "/proc/self/status")
    outcomes = run_batch(arch, commands, tmp_path, timeout=900)
    assert outcomes["plain"].status == 0, outcomes["plain"].output
    assert outcomes["injected"] == outcomes["plain"]
    assert "Seccomp:\t2" in outcomes["filtered"].output


BUILDS = {
    "go": (
        "env",
        "CGO_ENABLED=0",
        "/usr/bin/go",
        "build",
        "-ldflags=-s",
        "-o",
        "p",
        HERE / "busy.go",
    ),
    "cgo": ("/usr/bin/go", "build", "-buildmode=pie", "-o", "p", HERE / "busy.go"),
    "rust": (
        "/usr/bin/rustc",
        "--edition=2021",
        "-O",
        "-Cstrip=symbols",
        "-o",
        "p",
        HERE / "busy.rs",
    ),
    "rust-debug": ("/usr/bin/rustc", "--edition=2021", "-o", "p", HERE / "busy.rs"),
}


@pytest.mark.only(X86)
@pytest.mark.parametrize("language", BUILDS)
def test_other_languages(arch, language, tmp_path):
    program = tmp_path / "p"
    call(*BUILDS[language], cwd=tmp_path)
    plain = call("strace", "-f", "-o", "trace", program, cwd=tmp_path)
    # Rust looks for newer functions of libc by names that it keeps in memory.
    options = ["--dl-file", write_json(tmp_path / "dl.json", [])] * ("rust" in language)
    assert read_trace(tmp_path / "trace")[str(program)] <= calls_of(program, *options)
    assert "served" in plain.stdout
    assert call(inject(program, "--allow-incomplete"), cwd=tmp_path).stdout == plain.stdout


@pytest.mark.only(X86)
def test_rust_built_for_size_is_complete(arch, tmp_path):
    """It keeps syscall() in a register, in functions that have landing pads."""
    (tmp_path / "p.rs").write_text("""fn main() {
        let (to, from) = std::sync::mpsc::channel();
        std::thread::spawn(move || to.send(std::fs::copy("/dev/null", "/dev/null").is_ok()));
        println!("{:?}", from.recv());
    }""")
    call("/usr/bin/rustc", "-Copt-level=z", "-Clto", "p.rs", cwd=tmp_path)
    assert not [gap for gap in extract(tmp_path / "p")["gaps"] if "syscall" in gap]


@pytest.mark.only(X86)
def test_go_parameter_that_a_callee_may_change(arch, tmp_path):
    (tmp_path / "p.go").write_text("""package main
import "syscall"
//go:noinline
func pick(number *uintptr) { *number = syscall.SYS_GETPPID }
//go:noinline
func do(number uintptr) { pick(&number); syscall.RawSyscall(number, 0, 0, 0) }
func main() { do(syscall.SYS_GETPID) }""")
    call("/usr/bin/go", "build", "p.go", cwd=tmp_path)
    assert "main.do" in extract(tmp_path / "p")["gaps"][0]


@pytest.mark.only("aarch64")
def test_go_in_the_guest(arch, tmp_path):
    call("env", "GOARCH=arm64", *BUILDS["go"], cwd=tmp_path)
    assert calls_of(tmp_path / "p")
    inject(tmp_path / "p", "--allow-incomplete")
    outcomes = run_batch(arch, {"plain": "./p", "injected": "./p.injected"}, tmp_path)
    assert "served" in outcomes["plain"].output and outcomes["injected"] == outcomes["plain"]
