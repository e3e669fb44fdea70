"""What the interpreter calls constant must be so on the processor.

x86-64 runs on this machine's own, as QEMU decodes its odd encodings wrongly.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.batch import ONE_CPU
from support.faulty import build_with_fault
from support.tools import BUILD, call, cc, run_in_guest

pytestmark = pytest.mark.guest

CHECK = BUILD / "obj/host/tests/processor/sysweir-processor-check"


@dataclass
class Run:
    sequences: Path
    output: Path
    written: dict


def compare(check, arch, run):
    return json.loads(call(check, "compare", arch, run.sequences, run.output).stdout)


@pytest.fixture(scope="module")
def run(arch, request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("processor")
    step, sequences, output = directory / "step", directory / "sequences", directory / "output"
    flags = ["-O2", "-fsysweir=none", "-fno-stack-protector"]
    cc(arch, *flags, Path(__file__).with_name("step.c"), "-o", step)
    is_wide = request.config.getoption("wide")
    is_native = arch == os.uname().machine
    count = (40_000 if is_native else 10_000) * (5 if is_wide else 1)
    seed = request.config.getoption("seed")
    written = json.loads(call(CHECK, "write", arch, seed, count, sequences).stdout)
    if is_native:
        output.write_text(call(step, sequences).stdout)
    else:
        output.write_text(run_in_guest(*ONE_CPU, step, sequences, timeout=900).stdout)
    return Run(sequences, output, written)


def test_every_store_that_llvm_knows_has_an_effect(run):
    assert run.written["faults"] == []
    assert run.written["opcodes"] > 5000


def test_interpreter_agrees_with_the_processor(arch, run):
    result = compare(CHECK, arch, run)
    print(arch, run.written, result)
    assert result["faults"] == []
    # With room for a processor that lacks AVX-512.
    assert result["opcodes"] > 1500 and result["storing"] > 200


@pytest.mark.only("aarch64")
def test_check_finds_an_unmodelled_store(arch, run, tmp_path):
    faults = compare(build_with_fault(CHECK, "unmodelled stores", tmp_path), arch, run)["faults"]
    print(f"{len(faults)} opcodes are wrong")
    assert any("the slot at" in fault for fault in faults)
