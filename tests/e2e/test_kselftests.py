import pytest

from support.tools import KSELFTESTS, TOP, call

pytestmark = pytest.mark.guest


@pytest.mark.parametrize("name", KSELFTESTS)
def test_kselftest(arch, name):
    assert "\nok 1 " in call(TOP / "scripts/run-kselftests.sh", arch, name).stdout
