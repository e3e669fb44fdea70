"""Upstream's seccomp selftest, on the patched kernel and with CONFIG_SYSWEIR off."""

import re

from support.tools import BUILD, run_in_guest


def run_selftest(arch, kernel):
    """Whether the kernel has Sysweir, and the line for each test."""
    output = run_in_guest(
        *("--arch", arch, "--smp", 2, "--kernel", BUILD / "lib/sysweir" / arch / kernel),
        *("/bin/sh", "-c", 'cat /proc/self/status && "$0" 2>&1'),
        BUILD / "seccomp-tests" / arch / "seccomp_bpf",
        timeout=900,
        status=None,
    ).stdout
    verdicts = re.findall(r"^(?:not )?ok \d+ .*", output, re.MULTILINE)
    assert f"\n1..{len(verdicts)}\n" in output, output
    return "\nSysweir:" in output, verdicts


def test_same_results_as_without_sysweir(arch):
    is_patched, patched = run_selftest(arch, "kernel")
    assert is_patched
    others = [line for line in patched if line.startswith("not") or "#" in line]
    print(f"{len(patched) - len(others)} of {len(patched)} pass", *others, sep="\n")
    assert len(others) < len(patched) / 4
    assert run_selftest(arch, "kernel-baseline") == (False, patched)
