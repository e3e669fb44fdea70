"""Signed exchange, with keys made here and real IMA and EVM appraisal in the guest."""

import functools
import shutil
import tempfile

import pytest

from support.batch import ONE_CPU, run_batch, shell_words
from support.filters import GETSID, TYPES, embed
from support.signing import (
    GROUP,
    MOUNT_AND_APPRAISE,
    ON_THE_DISK,
    SIGNED,
    both_hooks,
    make_certificate,
    make_disk,
    write_rules,
)
from support.stock import LOADERS, glibc_file
from support.tools import SYSEMBED, TOP, call, cc

pytestmark = pytest.mark.guest

# The IMA policy and the boot parameters.
SYSTEMS = {
    "enforcing": (both_hooks(f"{ON_THE_DISK} {SIGNED}"), ""),
    "logging": (both_hooks(f"{ON_THE_DISK} {SIGNED}"), "ima_appraise=log"),
    "hashes suffice": (both_hooks(ON_THE_DISK), ""),
    "one group": (both_hooks(f"fgroup={GROUP} {SIGNED}"), ""),
    "the paper's rule": ([f"appraise func=BPRM_CHECK fgroup={GROUP} {SIGNED}"], ""),
    "exchange off": (both_hooks(f"{ON_THE_DISK} {SIGNED}"), "sysweir.exchange=0"),
}
# The kernel decides alike on both architectures.
EACH_SYSTEM = pytest.mark.parametrize(
    "system",
    [pytest.param(s, marks=[pytest.mark.wide("aarch64")] * (s != "enforcing")) for s in SYSTEMS],
)
NEVER_EXCHANGE = ("the paper's rule", "exchange off")
# All but the filterless one carry the wide set.
IMPOSTORS = "unsigned edited wrong-key hash-only wrong-mode filterless".split()

# It has no code of its own. If it gets loaded, glibc prints "Arena".
CODELESS_LIBRARY = """void malloc_stats(void);
    __attribute__((section(".init_array"))) void (*first)(void) = malloc_stats;"""

# Each impostor also has a twin outside the group, which some rules do not cover.
SIGN = f"""
    loader=$1
    for name in {" ".join(IMPOSTORS)}; do cp $name $name-outside; done
    chgrp {GROUP} *
    chgrp 0 *-outside
    chmod u+s setuid setuid-filterless
    "$sysembed" sign --key ../trusted.pem parent-* child-* setuid* dynamic libc.so.6 "$loader" \\
        signed.so edited* wrong-mode* filterless* rewritten
    "$sysembed" sign --key ../stranger.pem wrong-key*
    for name in hash-only*; do
        evmctl sign --imahash --portable -a sha256 -k ../trusted.pem $name
    done
    for name in edited*; do cat child-xfilter >$name; done
    chmod u+s wrong-mode*
"""


def build_with_glibc(arch, directory):
    gcc, disk = f"{arch}-linux-gnu-gcc", directory / "disk"
    for name in ("libc.so.6", LOADERS[arch]):
        (disk / name).write_bytes(glibc_file(arch, name).read_bytes())
        (disk / name).chmod(0o755)
    call(
        *(gcc, f"-I{TOP}/kernel/src/include/uapi", TOP / "tests/programs/stepper.c"),
        *(f"-Wl,--dynamic-linker=/mnt/{LOADERS[arch]},-rpath=/mnt", "-o", directory / "dynamic"),
    )
    for name in ("signed.so", "unsigned.so"):
        call(gcc, "-shared", "-fPIC", TOP / "tests/programs/preloaded.c", "-o", disk / name)
    codeless = ("-shared", "-fPIC", "-nostdlib", "-x", "c", "-", "-o", disk / "unsigned-data.so")
    call(gcc, *codeless, input=CODELESS_LIBRARY)


@pytest.fixture(scope="module")
def files(arch, tmp_path_factory):
    directory = tmp_path_factory.mktemp("exchange")
    disk, stepper = directory / "disk", directory / "stepper"
    disk.mkdir()
    cc(arch, "-O2", "-s", TOP / "tests/programs/stepper.c", "-o", stepper)
    build_with_glibc(arch, directory)
    make_certificate(directory, "stranger")

    wide, narrow = range(1024), set(range(1024)) - {GETSID[arch]}
    for kind in TYPES:
        embed(stepper, narrow, disk / f"parent-{kind}", "--type", kind, "--action", "errno")
        embed(stepper, wide, disk / f"child-{kind}", "--type", kind)
    for name in (*IMPOSTORS, "setuid", "rewritten"):
        embed(stepper, narrow if name == "edited" else wide, disk / name)
    for name in ("filterless", "setuid-filterless"):
        call("cp", stepper, disk / name)
    for name in ("dynamic", "dynamic-unsigned"):
        embed(directory / "dynamic", wide, disk / name)
    embed(stepper, narrow, directory / "crafted", "--action", "errno")
    for policy in disk.glob("*.json"):
        policy.unlink()

    make_disk(arch, directory, SIGN, LOADERS[arch])
    return directory


def scenarios(arch):
    parent = "./parent-xfilter"
    commands = {
        f"{outer} to {inner}": f"./parent-{outer} try run ./child-{inner} 1 try try"
        for outer in TYPES
        for inner in TYPES
    }
    for name in IMPOSTORS:
        commands[name] = f"{parent} run ./{name} 1 try"
        commands[f"{name}-outside"] = f"{parent} run ./{name}-outside 1 try"
    preload = parent + " env LD_PRELOAD={} run ./dynamic 1 try 2>/dev/null"
    crafted = "./child-xfilter drop run /dev/shm/crafted 5 run {} 2 whoami try"
    return commands | {
        "manual": f"{parent} manual run ./child-seccomp 1 try",
        "copied": f"cat child-xfilter >copy && chmod +x copy && {parent} run ./copy 1 try",
        "elsewhere": f"cp child-xfilter /dev/shm && {parent} run /dev/shm/child-xfilter 1 try",
        "memfd": f"{parent} memfd ./child-xfilter 1 try",
        "before a write": f"{parent} run ./rewritten 1 try",
        "after a write": f"echo >>rewritten && {parent} run ./rewritten 1 try",
        "dynamic": f"{parent} run ./dynamic 1 try",
        "loader": f"{parent} run ./{LOADERS[arch]} 2 /dev/shm/dynamic-unsigned try",
        "signed preload": preload.format("/mnt/signed.so"),
        "preload": preload.format("/mnt/unsigned.so"),
        "preload elsewhere": preload.format("/dev/shm/unsigned.so"),
        "preload data": f"{parent} env LD_PRELOAD=/dev/shm/unsigned-data.so run ./dynamic 1 try",
        "setuid": crafted.format("./setuid"),
        "setuid filterless": crafted.format("./setuid-filterless"),
        "setuid unconfined": "/dev/shm/stepper drop run ./setuid-filterless 1 whoami",
    }


@pytest.fixture(scope="module")
def results(arch, files):
    """For a system, the words that each scenario printed on it."""

    @functools.cache
    def on(system):
        rules, boot = SYSTEMS[system]
        write_rules(files, rules)
        setup = (
            f"cd {shell_words(files)} && cp crafted stepper disk/*unsigned* /dev/shm && "
            + MOUNT_AND_APPRAISE
        )
        commands = {name: f"cd /mnt && {command}" for name, command in scenarios(arch).items()}
        outcomes = run_batch(
            arch, {"setup": setup, **commands}, files / system, "--append", boot, *ONE_CPU
        )
        assert not {name: outcome for name, outcome in outcomes.items() if outcome.status}, system
        return {name: outcome.output.split() for name, outcome in outcomes.items()}

    return on


@EACH_SYSTEM
def test_signed_child_gets_its_own_set(results, system):
    child = "narrow" if system in NEVER_EXCHANGE else "wide"
    said = results(system)
    assert [words for name, words in said.items() if " to " in name] == [
        ["narrow", child, "narrow"]
    ] * 4
    assert said["dynamic"] == said["before a write"] == [child]
    assert said["signed preload"] == [f"preloaded-{child}", child]
    assert said["manual"] == ["narrow"]


@EACH_SYSTEM
def test_no_other_child_gains_a_call(results, system):
    said = results(system)
    twins = [f"{name}-outside" for name in IMPOSTORS]
    for name in (*IMPOSTORS, *twins, "copied", "after a write"):
        assert said[name] in (["narrow"], ["denied"]), name
    for name in ("filterless", "elsewhere", "memfd", "loader"):
        assert said[name] == ["narrow"], name
    for name in ("preload", "preload elsewhere"):
        assert said[name] and "preloaded-wide" not in said[name], name
    assert ("Arena" in said["preload data"]) == (system in NEVER_EXCHANGE)


@pytest.mark.wide("aarch64")
def test_ima_both_stops_impostors_and_lets_them_through(results):
    """Or the test above could pass without meeting either case."""

    def ran(system, suffix=""):
        return [name for name in IMPOSTORS if results(system)[name + suffix] == ["narrow"]]

    assert set(ran("enforcing")) <= {"hash-only", "filterless"}
    assert ran("hashes suffice") == ["hash-only", "filterless"]
    assert ran("logging") == ran("one group", "-outside") == IMPOSTORS
    assert ran("the paper's rule", "-outside") == IMPOSTORS


@EACH_SYSTEM
def test_set_user_id(results, system):
    said = results(system)
    assert said["setuid unconfined"] == ["root"]
    assert said["setuid filterless"] == ["user", "narrow"]
    assert said["setuid"] == (["user", "narrow"] if system in NEVER_EXCHANGE else ["root", "wide"])


@pytest.mark.only("x86_64")
def test_sign_on_a_file_system_without_generations(arch, files):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
        program = shutil.copy(files / "crafted", in_memory)
        script = """"$@" && python3 -c 'import os, sys; print(os.listxattr(sys.argv[1]))' "$5" """
        sign = (SYSEMBED, "sign", "--key", files / "trusted.pem", program)
        assert "security.evm" in call("fakeroot", "sh", "-c", script, "sh", *sign).stdout


@pytest.mark.only("x86_64")
def test_sign_names_the_cause(arch, files):
    def complaint(key, *targets):
        return call(
            "fakeroot", SYSEMBED, "sign", "--key", key, *targets, cwd=files, status=2
        ).stderr

    call("openssl", "genpkey", "-algorithm", "ed25519", "-out", files / "edwards.pem")
    for key in ("trusted.der", "edwards.pem"):
        assert f"{key}': not an RSA or ECDSA private key" in complaint(key, "stepper")
    (files / "link").symlink_to("stepper")
    assert "symbolic link" in complaint("trusted.pem", "link")
    assert "absent.pem': No such file" in complaint("absent.pem", "stepper")
    assert "absent': No such file" in complaint("trusted.pem", "stepper", "absent")
    (files / "damaged").write_bytes((files / "crafted").read_bytes()[:-1] + b"?")
    assert "bad checksum" in complaint("trusted.pem", "damaged")
    (files / "damaged").write_bytes((files / "crafted").read_bytes()[:-400])
    assert "truncated" in complaint("trusted.pem", "damaged")
