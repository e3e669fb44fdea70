"""BusyBox's own two test suites, in the guest."""

import re
from collections import Counter

from .batch import ONE_CPU, run_batch, shell_words
from .tools import app_root, cc

RESULT = re.compile(r"^(?:(?:PASS|FAIL|SKIPPED|UNTESTED): .*|ash-.*:.* (?:ok|fail))$", re.MULTILINE)
ASH_HELPERS = ("printenv", "recho", "zecho")


def tree(arch, level):
    return app_root(arch, level) / "busybox"


def all_applets(arch):
    suite = tree(arch, "none") / "testsuite"
    names = {path.stem for path in suite.iterdir() if path.is_dir() or path.suffix == ".tests"}
    return sorted(name for name in names if "." not in name)


def all_ash_modules(arch):
    return sorted(path.name for path in (tree(arch, "none") / "shell/ash_test").glob("ash-*/"))


def run_suites(arch, level, applets, ash_modules, directory, timeout):
    """Returns the count of each result line, and the violations."""
    directory.mkdir(parents=True, exist_ok=True)
    source = tree(arch, level)
    for helper in ASH_HELPERS:
        cc(
            arch,
            f"-fsysweir={level}",
            "-w",
            source / f"shell/ash_test/{helper}.c",
            "-o",
            directory / helper,
        )

    # The suite would ask gcc for this where the shell's echo lacks -e.
    cc(arch, f"-fsysweir={level}", "-w", source / "scripts/echo.c", "-o", directory / "echo-ne")

    # The same path for every level, on a file system that the tests can trust.
    work = "/mnt/busybox"
    copied = shell_words(*(source / name for name in ("busybox", ".config", "testsuite")))
    helpers = shell_words(*(directory / helper for helper in ASH_HELPERS))
    applets_first = f"PATH={shell_words(app_root(arch, level) / 'prefix/libexec/busybox')}:$PATH"
    ash_test = shell_words(source / "shell/ash_test")
    commands = {
        "setup": f"mount -t tmpfs none /mnt && mkdir -p {work}/shell && cp -a {copied} {work} && "
        f"cp -a {ash_test} {work}/shell && cp {helpers} {work}/shell/ash_test && "
        + shell_words("cp", directory / "echo-ne", f"{work}/testsuite"),
    }
    # Given no names, either would run all of its tests.
    if applets:
        commands["testsuite"] = (
            f"cd {work}/testsuite && {applets_first} SKIP_INTERNET_TESTS=1 "
            + shell_words("./runtest", *applets)
        )
    if ash_modules:
        commands["ash"] = (
            f"cd {work}/shell/ash_test && {applets_first} ./run-all {' '.join(ash_modules)}"
        )
    # cfi is checked at interrupts, of which a second CPU brings more kinds.
    cpus = () if level == "cfi" else ONE_CPU
    outcomes = run_batch(arch, commands, directory, *cpus, timeout=timeout)
    assert outcomes["setup"].status == 0, outcomes["setup"].output
    results = Counter(RESULT.findall("".join(outcome.output for outcome in outcomes.values())))
    return results, [line for outcome in outcomes.values() for line in outcome.violations]


def count_passed(results):
    """In the applets' suite, and in the shell's."""
    return (
        sum(count for line, count in results.items() if line.startswith("PASS")),
        sum(
            count
            for line, count in results.items()
            if line.startswith("ash-") and line.endswith(" ok")
        ),
    )
