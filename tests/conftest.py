"""Options, the `arch` parameter, and the final count."""

import pytest

from support import tools

LONG_SUITES = ("apps", "debian", "seccomp", "stress")
#: The parameters of what a module builds and boots once for several tests.
SHARED_PARAMETERS = ("arch", "layer", "maker", "prefix", "version")


def pytest_addoption(parser):
    parser.addoption("--arch", action="append", help="x86_64 or aarch64; default: both")
    parser.addoption("--app", action="append", help="of tests/apps, run only this application's")
    parser.addoption("--no-guest", action="store_true", help="only the tests that boot nothing")
    parser.addoption("--wide", action="store_true", help="also more seeds, flags and variants")
    parser.addoption("--programs", type=int, help="how many to generate; default: 8, or 40 if wide")
    parser.addoption(
        "--fuzz-seconds", type=int, help="for each fuzzer; default: a short seeded run"
    )
    parser.addoption("--seed", type=int, default=0, help="the first program's seed")


def pytest_generate_tests(metafunc):
    """A test that takes `arch` runs for each; `@pytest.mark.only(arch)` narrows that.

    One that takes `layer` runs with flow, and on AArch64 with cfi too.
    """
    if "layer" in metafunc.fixturenames:
        cfi = pytest.param("cfi", marks=pytest.mark.only("aarch64"))
        metafunc.parametrize("layer", ["flow", cfi], scope="module")
    if "arch" not in metafunc.fixturenames:
        return
    chosen = metafunc.config.getoption("arch") or ["x86_64", "aarch64"]
    # The tests of a module share its boots, but an application's each have their own.
    shares = metafunc.definition.path.parent.name not in ("apps", "debian", "fuzz", "stress")
    groups = {
        arch: [pytest.mark.xdist_group(f"{metafunc.module.__name__}-{arch}")] for arch in chosen
    }
    parameters = [pytest.param(arch, marks=groups[arch] * shares) for arch in chosen]
    metafunc.parametrize("arch", parameters, scope="module")


def pytest_configure(config):
    config.addinivalue_line("markers", "only(arch): the test makes no sense on the other")
    config.addinivalue_line("markers", "app(*names): the applications under test")
    config.addinivalue_line("markers", "guest(*archs): it boots a guest; default: on every arch")
    config.addinivalue_line("markers", "wide(*archs): more of a kind that other tests cover")


def _has_marker(item, name):
    """One that names architectures counts only there."""
    markers = item.iter_markers(name)
    return any(not each.args or item.callspec.params["arch"] in each.args for each in markers)


def pytest_runtest_setup(item):
    tools.may_boot = _has_marker(item, "guest") or item.path.parent.name in LONG_SUITES


def _shared_setup(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return item.path, [str(parameters.get(name, "")) for name in SHARED_PARAMETERS]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    def applies(item):
        if any(item.callspec.params["arch"] != only.args[0] for only in item.iter_markers("only")):
            return False
        if _has_marker(item, "wide") and not config.getoption("wide"):
            return False
        if config.getoption("no_guest") and _has_marker(item, "guest"):
            return False
        app = item.get_closest_marker("app")
        return not app or set(app.args) & set(config.getoption("app") or app.args)

    # With two such parameters, pytest's own order comes back to a setup that it has torn down.
    items[:] = sorted(filter(applies, items), key=_shared_setup)


def _counts(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    failed = sum(len(stats.get(kind, ())) for kind in ("failed", "error", "skipped", "xfailed"))
    return len(stats.get("passed", ())), failed


def pytest_sessionfinish(session):
    """A skip is no pass."""
    if not hasattr(session.config, "workerinput") and _counts(session.config)[1]:
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def pytest_unconfigure(config):
    if not hasattr(config, "workerinput"):
        print("{} passed, {} failed".format(*_counts(config)))
