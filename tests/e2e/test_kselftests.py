import pytest

from support.tools import KSELFTESTS, TOP, call, run_in_guest

pytestmark = pytest.mark.guest

RUN_KSELFTESTS = TOP / "scripts/run-kselftests.sh"


# The kernel decides on an exchange alike on both architectures.
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.wide("aarch64")] * (name == "exchange_test"))
        for name in KSELFTESTS
    ],
)
def test_kselftest(arch, name):
    assert "\nok 1 " in call(RUN_KSELFTESTS, arch, name).stdout


@pytest.mark.only("x86_64")
def test_is_on_though_the_list_of_security_modules_leaves_it_out(arch):
    """These need the hooks for prctl, fork and exec."""
    options = ("--append", "lsm=yama")
    assert "\nok 1 " in call(RUN_KSELFTESTS, arch, "xfilter_test", *options).stdout
    script = "mount -t securityfs none /sys/kernel/security; cat /sys/kernel/security/lsm"
    listed = run_in_guest("--arch", arch, *options, "/bin/sh", "-c", script).stdout.split(",")
    assert "landlock" not in listed and "ima" in listed and listed[-1] == "sysweir"
