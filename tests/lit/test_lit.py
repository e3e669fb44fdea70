"""Each file below is a lit test. One in a folder named for an architecture is for that alone."""

from pathlib import Path

import pytest

from support.tools import LLVM, call

HERE = Path(__file__).parent
LIT = LLVM.parent / "build/utils/lit/lit.py"


def parameter(path):
    marks = (
        [pytest.mark.only(path.parent.name)] if path.parent.name in ("x86_64", "aarch64") else []
    )
    return pytest.param(path, id=str(path.relative_to(HERE)), marks=marks)


@pytest.mark.parametrize("path", [parameter(path) for path in sorted(HERE.rglob("*.[cs]"))])
def test_lit(arch, path, tmp_path):
    result = call("/usr/bin/python3", LIT, "-a", f"-Darch={arch}", f"-Doutput={tmp_path}", path)
    assert "PASS: Sysweir" in result.stdout
