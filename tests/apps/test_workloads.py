"""Each application does real work, the same with and without a policy."""

from pathlib import Path

import pytest

from support.batch import run_batch, shell_words
from support.tools import app_root, inspect, layers_of

WORKLOADS = sorted((Path(__file__).parent / "workloads").glob("*.sh"))


def for_each(paths):
    return [pytest.param(path, id=path.stem, marks=pytest.mark.app(path.stem)) for path in paths]


@pytest.mark.parametrize("script", for_each(WORKLOADS))
def test_workload(arch, layer, script, tmp_path):
    commands = {}
    for level in ("none", layer):
        path = (
            f"{app_root(arch, level)}/prefix/bin:{app_root(arch, 'none')}/prefix/bin:/usr/bin:/bin"
        )
        commands[level] = (
            f"mkdir /dev/shm/{level} && cd /dev/shm/{level} && "
            f"{shell_words('env', f'PATH={path}', '/bin/sh', '-eu', script)}"
        )
    outcomes = run_batch(arch, commands, tmp_path, timeout=900)
    assert outcomes["none"].status == 0 and outcomes["none"].output, outcomes["none"].output
    assert outcomes[layer] == outcomes["none"]


@pytest.mark.app("busybox", *(path.stem for path in WORKLOADS))
def test_every_program_has_a_complete_policy(arch, layer):
    programs = sorted((app_root(arch, layer) / "prefix/bin").iterdir())
    policies = {
        path.name: inspect(path) for path in programs if path.read_bytes()[:4] == b"\x7fELF"
    }
    assert policies
    # Only a static program can have cfi.
    wanted = {name: layers_of("flow" if "modules" in p else layer) for name, p in policies.items()}
    assert not [
        name for name, p in policies.items() if p["layers"] != wanted[name] or not p["complete"]
    ]
