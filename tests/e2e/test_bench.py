"""The benchmarks read policies for themselves, and must agree with sysembed."""

import shutil
from pathlib import Path

import pytest

from support.tools import TOP, app_root, cc, compile_text, inspect, run_in_guest
from sysweir_bench import sysflow
from sysweir_bench.replay import Replay

pytestmark = pytest.mark.guest


def test_states_agree_with_inspect(arch):
    program = app_root(arch, "flow") / "prefix/bin/busybox"
    machine, policy = sysflow.Machine(sysflow.section_of(program)), inspect(program)
    states = machine.states
    assert len({state.number for state in states}) == len(policy["syscalls"])
    assert len({state.site for state in states}) == policy["sites"]
    assert machine.mean_next() == pytest.approx(policy["mean_next"], abs=0.06)


def test_flow_alone_is_a_policy_that_the_kernel_takes(arch, tmp_path):
    program = tmp_path / "calls"
    cc(arch, "-O2", TOP / "bench/programs/calls.c", "-o", program)
    sysflow.keep_only_flow(program)
    assert inspect(program)["layers"] == ["flow"]
    assert float(run_in_guest("--count-instructions", program).stdout) > 100


def test_a_program_without_its_policy_is_loaded_at_the_same_address(arch, tmp_path):
    text = '#include <stdio.h>\nint main(void) { printf("%p\\n", main); }'
    program = compile_text(arch, text, tmp_path / "protected")
    sysflow.remove_policy(bare := Path(shutil.copy(program, tmp_path / "bare")))
    assert not inspect(bare)["layers"]
    script = f"{program} && {bare}"
    said = run_in_guest("--arch", arch, "--append", "norandmaps", "sh", "-c", script).stdout
    one, other = said.split()
    assert one == other


def test_a_sleep_that_the_kernel_resumes_is_one_visit(arch, tmp_path):
    """Under a tracer, even a signal that is ignored interrupts it."""
    text = """#include <signal.h>
        #include <unistd.h>
        int main(void) {
          signal(SIGALRM, SIG_IGN);
          ualarm(100000, 100000);
          return usleep(500000);
        }"""
    program, visits = compile_text(arch, text, tmp_path / "sleeper"), tmp_path / "visits"
    cc(arch, "-O2", "-fsysweir=none", TOP / "bench/programs/visits.c", "-o", visits)
    run_in_guest("--rw", tmp_path, visits, tmp_path / "log", program)
    lines = (tmp_path / "log").read_text().splitlines()
    assert any(line.endswith(" resume") for line in lines)
    machines = {str(program): sysflow.Machine(sysflow.section_of(program))}
    calls = sum(line.endswith(f" {program}") for line in lines)
    assert Replay(machines).run(lines)[str(program)].total() == calls
