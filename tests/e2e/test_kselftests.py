import pytest

from support.tools import TOP, call

SOURCES = sorted((TOP / "kernel/src/tools/testing/selftests/sysweir").glob("*_test.c"))


@pytest.mark.parametrize("name", [source.stem for source in SOURCES])
def test_kselftest(arch, name):
    assert "\nok 1 " in call(TOP / "scripts/run-kselftests.sh", arch, name).stdout
