"""Exports, judged by the tools that read them."""

import json
import os
import re
from errno import ENOSYS, EPERM

import pytest
import yaml

from support.container import run_container
from support.stock import PROGRAMS, calls_of, gcc, inject, write_json
from support.tools import KILLED, SYSEMBED, call, inspect

X86 = "x86_64"
ONLY_EXITS = 'void _start(void) { __asm__("syscall" : : "a"(231), "D"(7)); }'


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    return gcc(X86, PROGRAMS / "busy.c", tmp_path_factory.mktemp("export") / "busy", "-static")


def export(*args, **options):
    return call(SYSEMBED, "export", *args, **options).stdout


@pytest.mark.parametrize("no_new_privileges", [False, True])
def test_runc_starts_it(no_new_privileges, tmp_path):
    """It needs next to nothing itself, so any call of runc's that is missing kills."""
    program = gcc(X86, ONLY_EXITS, tmp_path / "p", "-static", "-nostdlib")
    options = ["--no-new-privileges"] * no_new_privileges
    profile = json.loads(export(program, "--format=oci", "--action=kill", *options))
    assert ("capset" in profile["syscalls"][0]["names"]) != no_new_privileges
    # runc 1.4, which Debian does not have yet, makes these too.
    assert {"fstat", "tgkill"} <= set(profile["syscalls"][0]["names"])
    run_container(program, profile, tmp_path, no_new_privileges=no_new_privileges, status=7)


def test_an_injected_program_starts_under_its_own_export(tmp_path):
    program = gcc(X86, ONLY_EXITS, tmp_path / "p", "-static", "-nostdlib")
    call(SYSEMBED, "inject", program, "-o", program)
    profile = json.loads(export(program, "--format=oci", "--action=kill", "--no-new-privileges"))
    run_container(program, profile, tmp_path, no_new_privileges=True, status=7)


def test_runc_runs_it(busy, tmp_path):
    profile = json.loads(export(busy, "--format=oci", "--action=kill"))
    assert run_container(busy, profile, tmp_path, no_new_privileges=False).endswith("done\n")


@pytest.mark.parametrize(
    ("options", "status", "output"),
    [
        (["--format=oci"], 0, "Function not implemented"),
        (["--format=kubernetes"], 0, "Function not implemented"),
        (["--format=oci", "--action=kill"], KILLED, ""),
    ],
)
def test_runc_enforces_it(options, status, output, tmp_path):
    program = gcc(X86, 'int main(void) { getsid(0); printf("%m"); }', tmp_path / "p")
    policy = write_json(tmp_path / "p.json", sorted(calls_of(program) - {"getsid"}))
    profile = yaml.safe_load(export(policy, *options))
    # The operator writes a resource's spec to the node as it is.
    profile = profile.get("spec", profile)
    assert (
        run_container(program, profile, tmp_path, no_new_privileges=False, status=status) == output
    )


DOCKER_REFUSES = r"""#define _GNU_SOURCE
    #include <errno.h>
    #include <sched.h>
    #include <sys/syscall.h>
    #define TRY(call) printf("%d ", (call) < 0 ? errno : 0)
    int main(void) {
      if (!fork()) _exit(0);
      TRY(socket(2, 1, 0));
      TRY(syscall(SYS_clone, CLONE_NEWUSER | CLONE_FS, 0, 0, 0, 0));
      TRY(syscall(SYS_clone3, 0, 0));
      TRY(socket(38, 0, 0));
      TRY(socket(40, 0, 0));
      TRY(syscall(SYS_socket, 40 + (1L << 32), 0, 0) < 0
          && errno != EPERM && errno != ENOSYS ? -1 : 0);
      TRY(setns(-1, 0));
    }"""


@pytest.mark.parametrize("name", ["oci", "kubernetes"])
def test_never_wider_than_the_profile_that_it_replaces(name, tmp_path):
    """The kernel itself would answer each with another error."""
    program = gcc(X86, DOCKER_REFUSES, tmp_path / "p")
    result = call(SYSEMBED, "export", program, "--format", name)
    assert "--allow-privileged: setns" in result.stderr
    profile = yaml.safe_load(result.stdout)
    said = run_container(program, profile.get("spec", profile), tmp_path, no_new_privileges=False)
    assert said == f"0 {EPERM} {ENOSYS} {EPERM} {EPERM} 0 {EPERM} "
    opened = json.loads(export(program, "--format=oci", "--allow-privileged"))
    allowed = [rule for rule in opened["syscalls"] if rule["action"] == "SCMP_ACT_ALLOW"]
    assert {"setns", "clone", "socket"} <= {name for rule in allowed for name in rule["names"]}


def test_kubernetes_resource(busy, tmp_path):
    odd = tmp_path / 'My "app"\nkind: Pod'
    odd.write_bytes(busy.read_bytes())
    resource = yaml.safe_load(export(odd, "--format=kubernetes"))
    assert resource.pop("metadata") == {"name": "my--app--kind--pod"}
    spec = resource.pop("spec")
    assert resource == {
        "apiVersion": "security-profiles-operator.x-k8s.io/v1",
        "kind": "SeccompProfile",
    }
    assert set(spec) == {"defaultAction", "architectures", "syscalls"}
    assert calls_of(busy) < {name for rule in spec["syscalls"] for name in rule["names"]}


@pytest.mark.parametrize("action", ["kill", "errno", "log"])
def test_systemd_accepts_it(busy, action, tmp_path):
    def verify(text, status):
        unit = tmp_path / "busy.service"
        unit.write_text(f"{text}ExecStart={busy}\n")
        return call("systemd-analyze", "verify", "--recursive-errors=no", unit, status=status)

    text = export(busy, "--format=systemd", "--action", action)
    # It lists what it logs not, or what it denies.
    listed = calls_of(busy) & set(re.findall(r"\w+", text))
    assert listed == (calls_of(busy) if action == "log" else set())
    assert verify(text, 0).stderr == ""
    verify(text.replace("=~", "=~futon "), 1)


def allowed_by_systemd(settings, directory):
    """Of some calls, as systemd itself adds a unit's lists up."""
    unit = directory / "mine.service"
    unit.write_text(f"[Service]\nExecStart=/bin/true\n{settings}")
    verbose = {**os.environ, "SYSTEMD_LOG_LEVEL": "debug"}
    said = call("systemd-analyze", "verify", "--recursive-errors=no", unit, env=verbose).stdout
    (calls,) = re.findall(r"SystemCallFilter: (.*)", said)
    listed, asked = set(calls.lstrip("~").split()), {"getsid", "socket", "mount", "bpf"}
    return asked - listed if calls.startswith("~") else asked & listed


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ("", {"getsid", "mount"}),
        ("SystemCallFilter=~@mount", {"getsid"}),
        ("SystemCallFilter=@system-service", {"getsid"}),
    ],
)
def test_systemd_only_narrows_the_unit(own, expected, tmp_path):
    drop_in = export(write_json(tmp_path / "p.json", ["getsid", "mount"]), "--format=systemd")
    assert allowed_by_systemd(f"{own}\n{drop_in}", tmp_path) == expected


@pytest.mark.parametrize("name", ["oci", "kubernetes", "minijail"])
def test_seccomp_must_allow_a_restart(name, tmp_path):
    """Under kill, a Kubernetes resource names only the calls that it allows."""
    policy = write_json(tmp_path / "p.json", ["mseal"])
    result = call(SYSEMBED, "export", policy, "--format", name, "--action=kill")
    assert "restart_syscall" in result.stdout and "will refuse them: mseal" in result.stderr


def test_minijail_and_sysfilter(busy, tmp_path):
    assert "setresuid: 1" in export(busy, "--format=minijail").splitlines()
    lines = export(busy, "--format=minijail", "--no-new-privileges").splitlines()
    allowed = {*inspect(inject(busy, output=tmp_path / "injected"))["syscalls"], "execve"}
    assert set(lines) == {f"{name}: 1" for name in allowed} and calls_of(busy) < allowed
    numbers = export(busy, "--format=sysfilter")
    assert all(isinstance(number, int) for number in json.loads(numbers))
    assert "the same" in call(SYSEMBED, "diff", "-", busy, input=numbers).stdout
    call(SYSEMBED, "export", busy, "--format=minijail", "--action=log", status=2)


def test_a_policy_that_does_not_begin_as_json_is_still_taken_for_one(tmp_path):
    (tmp_path / "p.json").write_text('// Mine.\n["read"]')
    said = call(SYSEMBED, "export", tmp_path / "p.json", "--format=oci", status=2).stderr
    assert "not JSON such as" in said


def test_a_misspelt_key_is_named(tmp_path):
    policy = write_json(tmp_path / "p.json", {"architecture": "aarch64", "syscalls": [63]})
    said = call(SYSEMBED, "export", policy, "--format=oci", status=2).stderr
    assert "unknown key 'architecture'" in said


@pytest.mark.parametrize(("name", "number"), [("setxattrat", 463), ("open_tree_attr", 467)])
def test_calls_of_later_kernels_have_names(arch, name, number, tmp_path):
    named, numbered = (write_json(tmp_path / f"{key}.json", [key]) for key in (name, number))
    assert export(named, "--format=sysfilter", "--arch", arch) == f"[{number}]\n"
    assert f"{name}: 1" in export(numbered, "--format=minijail", "--arch", arch)


def test_architectures(busy, tmp_path):
    other = gcc("aarch64", "int main(void) {}", tmp_path / "other")
    assert json.loads(export(other, "--format=oci"))["architectures"] == ["SCMP_ARCH_AARCH64"]
    assert (
        "not for x86_64" in call(SYSEMBED, "export", busy, other, "--format=oci", status=2).stderr
    )
    names = write_json(tmp_path / "names.json", ["read"])
    assert export(names, "--format=sysfilter", "--arch=aarch64") == "[63]\n"
    unnamed = write_json(tmp_path / "unnamed.json", [1000])
    assert "has no name" in call(SYSEMBED, "export", unnamed, "--format=oci", status=2).stderr


def test_a_filter_that_allows_exec_in_code_that_cannot_be_read(tmp_path):
    needed = gcc(X86, "int work;", tmp_path / "libw.so", "-shared")
    text = 'int main(int n, char **words) { return execl("/bin/true", "true", 0); }'
    program = gcc(X86, text, tmp_path / "p", "-Wl,--no-as-needed", needed)
    call(SYSEMBED, "embed", program, "--signed-children", "-o", program)
    needed.unlink()
    said = call(SYSEMBED, "export", program, "--format", "systemd", status=2).stderr
    assert "will inherit the set" in said
