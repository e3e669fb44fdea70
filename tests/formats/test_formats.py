"""What users have stored with an earlier version opens whole. pin.py made the files."""

import shutil
from pathlib import Path

import pytest

from support.batch import ONE_CPU, run_batch, shell_words
from support.formats import LOADER, signed_part_of_update
from support.listing import from_listing
from support.tools import BUILD, SYSEMBED, call, cc, inspect, layers_of
from sysweir_image.host import Installation
from sysweir_image.spec import read_spec

VERSIONS = sorted(Path(__file__).parent.glob("[0-9]*"))
OWN_CALLS = ["exit_group", "openat", "read", "write"]
KERNELS_CALLS = "clock_getres clock_gettime getrandom gettimeofday restart_syscall rt_sigreturn"
EXTRACTED = sorted([*OWN_CALLS, *KERNELS_CALLS.split()])


@pytest.fixture(scope="module", params=VERSIONS, ids=lambda v: v.name)
def version(request):
    return request.param


since_2 = pytest.mark.parametrize("version", VERSIONS[1:], ids=lambda v: v.name, indirect=True)


def levels(arch):
    return ["flow", "cfi"] if arch == "aarch64" else ["flow"]


@pytest.fixture(scope="module")
def stored(arch, version, tmp_path_factory):
    directory = tmp_path_factory.mktemp("formats")
    shutil.copy(version / arch / "policy.json", directory)
    for text in (version / arch).glob("*.hex"):
        (directory / text.stem).write_bytes(from_listing(text.read_text()))
        (directory / text.stem).chmod(0o755)
    for level in levels(arch):
        link = (f"-fsysweir={level}", "-static", "-nostdlib", "-Wl,--fatal-warnings")
        cc(arch, *link, directory / f"{level}.o", "-o", directory / f"{level}-relinked")
    return directory


@pytest.mark.guest
def test_the_kernel_enforces_every_section(arch, stored):
    expected = {"set": "Sysweir:\tset\n", "injected": "Seccomp:\t2\n"}
    for level in levels(arch):
        for name in (level, f"{level}-relinked"):
            expected[name] = f"Sysweir:\t{' '.join(layers_of(level))}\n"
    commands = {name: shell_words(stored / name) for name in expected}
    for name, outcome in run_batch(arch, commands, stored, *ONE_CPU).items():
        assert (outcome.status, outcome.violations) == (0, []), name
        assert expected[name] in outcome.output, name


def test_policies_and_facts_mean_what_they_did(arch, stored):
    for level in levels(arch):
        for name in (level, f"{level}-relinked"):
            policy = inspect(stored / name)
            assert (policy["layers"], policy["syscalls"]) == (layers_of(level), OWN_CALLS)
            # Without the facts, either pointer might lead to either function.
            assert policy["start"] == ["openat"]
            path = call(SYSEMBED, "why", stored / name, "read", "write").stdout
            assert "calls print through a pointer" in path


def test_filters_and_their_notes(arch, stored):
    embedded, injected = inspect(stored / "set"), inspect(stored / "injected")
    assert [each["type"] for each in embedded["filters"]] == ["xfilter", "seccomp"]
    assert (embedded["complete"], embedded["warnings"]) == (False, ["on purpose"])
    assert embedded["syscalls"] == injected["syscalls"] == EXTRACTED and injected["injected"]


def test_a_policy_file(arch, stored):
    policy = inspect(stored / "policy.json")
    assert (policy["arch"], policy["syscalls"], policy["complete"]) == (arch, EXTRACTED, True)
    assert policy["program"] == "/stock" and "print" in " ".join(policy["reasons"]["write"])


def test_a_spec(version):
    spec = read_spec(version / "spec.toml", None, Installation(BUILD / "lib/sysweir"))
    itself = version / "spec.toml"
    assert (spec.arch, spec.layers, spec.size, spec.key) == ("aarch64", "cfi", 512 << 20, itself)
    assert (spec.packages, spec.debian) == (["busybox", "mine"], ["bash"])
    assert (spec.kernel_config, spec.kernel_source, spec.cmdline) == (itself, version, "ip=dhcp")
    assert {p: (f.source, f.text, f.link, f.mode, f.owner) for p, f in spec.files.items()} == {
        "/etc/copied": (itself, None, None, None, "root"),
        "/etc/owned": (itself, None, None, 0o600, "www"),
        "/etc/written": (None, "hello", None, None, "root"),
        "/etc/linked": (None, None, "written", None, "root"),
        "/srv": (None, None, None, None, "root"),
    }
    web, mine, source = spec.services["web"], spec.programs["/usr/bin/mine"], spec.recipes["mine"]
    assert (web.command, web.user, web.directory) == (["httpd", "-f"], "www", "/srv")
    assert (web.environment, web.port, web.console) == ({"LANG": "C"}, 80, True)
    assert (mine.layers, mine.log, mine.syscalls) == ("origin", {"origin"}, ["getsid"])
    assert mine.dlopen == ["/usr/lib/plugin.so"]
    assert list(source.depends) == ["openssl"]
    assert list(source.commands) == ["./configure", "make", "make install"]


@since_2
def test_the_newer_keys_of_a_spec(version):
    spec = read_spec(version / "spec.toml", None, Installation(BUILD / "lib/sysweir"))
    assert (spec.name, spec.release, spec.revisions) == ("pinned", 7, {"busybox": "1:1.37.0-6"})
    assert "/opt" in spec.data_paths and (spec.data_size, spec.log_size) == (64 << 20, 64 << 10)
    assert spec.hostname == "host"
    assert spec.network.resolvers == ("192.168.1.3",)
    assert " ".join(spec.network.settings[:5]) == "eth1 192.168.1.2 255.255.255.0 192.168.1.1 off"
    web, source = spec.services["web"], spec.recipes["mine"]
    assert (web.runs, web.deny, web.socket_families) == (["sh"], ["trace"], ["AF_INET"])
    assert spec.programs["/usr/bin/mine"].deny == ("exec",)
    assert source.is_dynamic and source.license == "MIT"


@since_2
def test_rules_splits_and_denials(arch, stored):
    policy = inspect(stored / "flow")
    assert policy["splits"] and policy["phases"][0]["syscalls"] == OWN_CALLS
    assert policy["powers"] == [] and "write" in policy["arguments"]
    assert inspect(stored / "denying")["denied"] == ["exec"]


@since_2
@pytest.mark.guest
def test_the_kernel_knows_the_modules(arch, stored, tmp_path):
    paths = [module["path"] for module in inspect(stored / "dynamic")["modules"]]
    assert paths == [str(stored / "dynamic"), LOADER]
    commands = {
        loader: f"{shell_words('cp', stored / loader, LOADER)} && {shell_words(stored / 'dynamic')}"
        for loader in ("loader", "flow")
    }
    own, other = run_batch(arch, commands, tmp_path, *ONE_CPU).values()
    assert (own.status, own.violations) == (0, []) and "Sysweir:\torigin flow\n" in own.output
    assert other.status == 126 and "refused" in other.violations[0]


@since_2
def test_a_device_can_read_a_later_update(version, tmp_path):
    pinned = from_listing((version / "update.hex").read_text())
    assert signed_part_of_update(version / "spec.toml", tmp_path) == pinned
