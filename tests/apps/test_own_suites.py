"""The applications' own test suites, on x86-64.

Every test runs protected, and none may cause a violation. One that does not pass
then runs unprotected, and must end in the same way there; those are printed.
"""

import random
import re

import pytest

from support.baseline import forget, kept
from support.batch import ONE_CPU, run_batch, shell_words
from support.tools import app_root

ARCH = "x86_64"
PARTS = 6
SECONDS_PER_TEST = 240
# One of Redis's is a whole file of tests.
SECONDS_PER_UNIT = 900
LIMIT = f"/usr/bin/timeout -k 5 {SECONDS_PER_TEST}"
UNIT_LIMIT = f"/usr/bin/timeout -k 5 {SECONDS_PER_UNIT}"


class Coreutils:
    programs = "src/sort"

    def tests(self, tree):
        """A seeded third: under emulation the whole would take hours."""
        names = re.findall(
            r"tests/\S+\.(?:sh|pl|xpl)\b",
            (tree / "tests/local.mk").read_text().split("all_tests =")[1],
        )
        names = sorted({name for name in names if (tree / name).exists() and "factor/" not in name})
        return random.Random(0).sample(names, len(names) // 3)

    def commands(self, tree, names):
        """make starts slowly, so it runs them all; each command then reads one verdict."""
        make = shell_words(
            *("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "make", "check-TESTS"),
            *(f"TESTS={' '.join(names)}", f"SH_LOG_COMPILER={LIMIT} /bin/sh"),
            *(f"TESTSUITE_PERL={LIMIT} perl", "VERBOSE="),
            # The tree is a copy of the one that was configured.
            *(f"abs_{name}={tree}" for name in ("srcdir", "top_builddir", "top_srcdir")),
        )
        commands = {None: f"find . -type d -exec chmod a+w {{}} + && HOME=/tmp {make}"}
        for name in names:
            verdict = re.sub(r"\.\w+$", ".trs", name)
            commands[name] = (
                f"grep -q 'result: SKIP' {verdict} && exit 77; grep -q 'result: PASS' {verdict}"
            )
        return commands


class Memcached:
    programs = "memcached-debug"

    def tests(self, tree):
        return ["testapp", *sorted(f"t/{path.name}" for path in tree.glob("t/*.t"))]

    def commands(self, tree, names):
        """A file that skips itself whole still exits with 0."""
        return {
            name: f"{LIMIT} {'./' if name == 'testapp' else 'perl '}{name} >/tmp/tap; status=$?; "
            "cat /tmp/tap; grep -q '^1[.][.]0 # SKIP' /tmp/tap && exit 77; exit $status"
            for name in names
        }


class Redis:
    programs = "src/redis-server"
    CORE = """
        unit/type/string unit/type/incr unit/type/list unit/type/set unit/type/zset unit/type/hash
        unit/type/stream unit/auth unit/dump unit/expire unit/keyspace unit/multi unit/other
        unit/protocol unit/pubsub unit/scan unit/scripting unit/lazyfree unit/shutdown unit/wait
        integration/aof integration/rdb integration/logging integration/replication-2"""

    def tests(self, tree):
        return self.CORE.split()

    def commands(self, tree, names):
        return {
            name: f"{UNIT_LIMIT} ./runtest --clients 1 --tags -slow --single {name}"
            for name in names
        }


SUITES = {"coreutils": Coreutils(), "memcached": Memcached(), "redis": Redis()}


def statuses(app, level, names, label, directory):
    suite, tree = SUITES[app], app_root(ARCH, level) / app

    def run(level):
        commands = {
            name: f"cd {shell_words(tree)} && PATH=/usr/bin:/bin && {command}"
            for name, command in suite.commands(tree, names).items()
        }
        timeout = SECONDS_PER_UNIT * (len(names) + 1)
        outcomes = run_batch(
            ARCH, commands, directory / level, "--memory", "3G", *ONE_CPU, timeout=timeout
        )
        assert not [line for outcome in outcomes.values() for line in outcome.violations]
        return {name: outcomes[name].status for name in names}

    return kept(ARCH, level, label, [tree / suite.programs, *names], run)


@pytest.mark.only(ARCH)
@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("app", [pytest.param(app, marks=pytest.mark.app(app)) for app in SUITES])
def test_own_suite(arch, app, part, tmp_path):
    names = SUITES[app].tests(app_root(arch, "flow") / app)[part::PARTS]
    protected = statuses(app, "flow", names, f"{app}-{part}", tmp_path)
    not_passed = {name: status for name, status in protected.items() if status}
    assert len(not_passed) < len(names)
    if not_passed:
        print(f"not passed (77 is a skip, 124 a time-out): {not_passed}")
        plain = statuses(app, "none", list(not_passed), f"{app}-{part}", tmp_path)
        if plain != not_passed:
            forget(arch, "flow", f"{app}-{part}")
        assert plain == not_passed
