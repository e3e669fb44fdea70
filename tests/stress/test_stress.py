"""The kernel under KASAN, lockdep and kmemleak, on two CPUs."""

import re

import pytest

from largest import MIB, grow_flow
from support.dynamic import build_all, with_layers
from support.segments import PT_FLOW, Segments
from support.tools import KSELFTESTS, TOP, call, stress_options

ROUNDS, RACES = 10_000, 200
SUBJECTS = "subject0 subject1 subject2"
OVERLAY = (
    "mkdir lower upper spare merged && cp subject0 lower/below && "
    "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=spare none merged"
)
INJECT = """cd /sys/kernel/debug && echo N >failslab/ignore-gfp-wait &&
    echo Y >failslab/task-filter && echo 100 >failslab/probability &&
    echo N >fail_page_alloc/ignore-gfp-wait && echo N >fail_page_alloc/ignore-gfp-highmem &&
    echo 0 >fail_page_alloc/min-order && echo 0 >failslab/verbose_ratelimit_interval_ms"""
# The rest of an exec allocates more or less each time, so a count through it skips some faults.
ONLY_UNDER_OUR_CODE = """grep ' T _*sysweir_' /proc/kallsyms | cut -d ' ' -f 1 >ours &&
    for kind in /sys/kernel/debug/fail[s_]*; do
        echo 0x$(head -n 1 ours) >$kind/require-start && echo 0x$(tail -n 1 ours) >$kind/require-end
    done"""
EVERYWHERE_WITHOUT_TRACES = """for kind in /sys/kernel/debug/fail[s_]*; do
        echo 0 >$kind/verbose && echo 0 >$kind/require-start &&
        echo 0xffffffffffffffff >$kind/require-end
    done"""
# Each function of ours that allocates, or the nearest caller that cannot be inlined.
ALLOCATORS = [
    *("sysweir_flow_create", "sysweir_set_parse", "sysweir_set_add_exec", "sysweir_bpf_create"),
    *("sysweir_set_add_manual", "sysweir_elf_find_filter", "sysweir_elf_locate"),
    *("sysweir_cache_flow", "sysweir_exec_prepare", "sys_syscall_sequence"),
]
CFI_ALLOCATORS = [f"sysweir_cfi_{name}" for name in ("add_anchors", "create", "install")]


@pytest.mark.parametrize("name", KSELFTESTS)
def test_kselftest(arch, name):
    said = call(TOP / "scripts/run-kselftests.sh", arch, name, *stress_options(arch)).stdout
    assert "\nok 1 " in said


def test_forks_and_execs_among_threads_and_signals(watched):
    """Most rounds run at one address, or QEMU 7.2 could cause an RCU stall.

    It translates a page anew for each address that it is loaded at. Once the page holds data,
    every store to it walks all those translations, also where interrupts are off.
    """
    commands = {
        "at random addresses": f"./subject1 {RACES} ./subject1 ./subject2",
        "fix the address": "echo 0 >/proc/sys/kernel/randomize_va_space",
        "rounds": f"./subject1 {ROUNDS} ./subject1 ./subject2",
    }
    outputs, _ = watched(commands, timeout=10800)
    assert outputs["at random addresses"].startswith(f"{RACES} rounds")
    assert outputs["rounds"].startswith(f"{ROUNDS} rounds")


def test_installs_race_with_fork_exec_and_death(watched):
    outputs, _ = watched({"races": f"./races {RACES} races.policy ./subject1"})
    assert int(outputs["races"].split()[0]) > 4 * RACES


@pytest.mark.parametrize("maker", ["ours", "stock"])
def test_dlopen_races_with_fork_exec_and_exit(arch, maker, watched, tmp_path):
    program = with_layers(build_all(arch, maker, tmp_path / "built"), tmp_path / "built/program")
    race = f"cp {program.parent}/*.so {program} . && ./program races ./one.so ./two.so {RACES}"
    outputs, log = watched({"races": race})
    assert outputs["races"] == "done\n" and "sysweir: refused" not in log


def test_a_cached_policy_does_not_outlive_its_file(watched):
    places = {
        "tmpfs": "./file ./file",
        "a hard link": "./link ./file",
        "ext4": "/mnt/file /mnt/file",
        "memfd": "memfd -",
        "an overlay": "merged/file merged/file",
        "under an overlay": "lower/below merged/below",
    }
    commands = {name: f"./rewrite {paths} {SUBJECTS}" for name, paths in places.items()}
    prepare = f"{OVERLAY} && cp subject0 file && ln file link"
    watched({"prepare": prepare, **commands, "end": "umount merged"})


def test_every_allocation_may_fail(arch, files, watched):
    # Its tables are larger than a page, so that only a burst makes kvmalloc() fail.
    large = grow_flow(files / "faults.whole", files / "large", MIB // 4, 1024)
    (files / "large.policy").write_bytes(Segments(large).contents(PT_FLOW))
    grow_flow(files / "subject1", files / "subject-large", MIB // 4, 1024)

    def faults(operation, burst=0, policy="faults.policy", subject="./subject1"):
        return f"env -i ./faults {burst} {policy} {subject} {operation}"

    # A violation comes first, while the limit on the log's rate still lets it be reported.
    plain = ("violation", "exec", "cached-exec", "sequence", "xfilter")
    ours = {name: faults(name) for name in plain} | {
        "exchange": faults("exchange", subject="/mnt/signed"),
        "exec, in bursts": faults("exec", 1, subject="./subject-large"),
        "sequence, in bursts": faults("sequence", 1, "large.policy"),
    }
    whole = {f"the whole {name}": faults(name) for name in ("exec", "fork")}
    outputs, log = watched(
        {"inject": INJECT, "narrow": ONLY_UNDER_OUR_CODE, **ours}
        | {"widen": EVERYWHERE_WITHOUT_TRACES, **whole}
    )
    for name in {*ours, *whole} - {"violation"}:
        assert int(re.search(r"(\d+) failed", outputs[name])[1]) > 0, name
    wanted = ALLOCATORS + CFI_ALLOCATORS * (arch == "aarch64")
    assert [name for name in wanted if not re.search(rf"\] +\w*{name}\+0x", log)] == []
