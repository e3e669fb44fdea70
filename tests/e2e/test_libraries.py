"""Origin and flow across shared libraries, for our programs and for glibc's."""

import os
import re
import shutil

import pytest

from support.batch import run_batch
from support.dynamic import build_all, build_library, build_plugin, compile_with, with_layers
from support.stock import gcc
from support.tools import KILLED, LLVM, SYSEMBED, call, cc, compile_text, inspect, symbol_address

FEATURES = "1 41 41 1 1 1 0\ndone\n"
LACKS = "a library that the policy lacks, or has in another build; run sysembed embed --layers"
MODULES = {"program": "flow", "library": "liblibrary.so", "plugin": "one.so"}
# The layer that stops each attack, and where its corrupted pointer leads.
ATTACKS = {"order": ("flow", "own_getsid"), "number": ("origin", "bare_site")}
# While the program waits with one.so loaded. Then it loads two.so.
MEANWHILE = """mkdir /dev/shm/$$ && cp *.so flow /dev/shm/$$ && cd /dev/shm/$$ || exit
    mkfifo in out
    ./flow keeps ./one.so ./two.so <in >out & exec 3>in 4<out; read line <&4
    {}; exec 3>&-; cat <&4; cd /; wait $!; status=$?; rm -r /dev/shm/$$; exit $status"""


@pytest.fixture(scope="module", params=["ours", "stock"])
def maker(request):
    return request.param


@pytest.fixture(scope="module")
def built(arch, maker, tmp_path_factory):
    directory = tmp_path_factory.mktemp("libraries")
    # Without lazy binding, which lets one call through a stub stand for any.
    linked = build_all(arch, maker, directory, "-Wl,-z,now")
    with_layers(linked, directory / "flow")
    with_layers(linked, directory / "all", "set,origin,flow", "--signed-children")
    with_layers(linked, directory / "origin", "origin")
    with_layers(linked, directory / "logged", "origin,flow", "--log-layers=origin,flow")
    level = ["-fsysweir=none"] * (maker == "ours")
    for name, flags in {"none": level, "fixed": ["-fno-pie", "-no-pie"], "lazy": []}.items():
        compile_with(arch, maker, "host.c", directory / name, *flags, "-llibrary", "-rdynamic")
    for name in ("fixed", "lazy"):
        with_layers(directory / name, directory / name)
    build_plugin(arch, maker, directory / "undeclared.so", "SYS_sync")

    for name in ("rebuilt", "renewed", "stripped"):
        (directory / name).mkdir()
        for file in (*directory.glob("*.so"), directory / "flow"):
            shutil.copy(file, directory / name)
    for name in ("rebuilt", "renewed"):
        build_library(arch, maker, directory / name / "liblibrary.so", "-DBUILD=2")
    with_layers(directory / "renewed/flow", directory / "renewed/flow")
    call(f"{arch}-linux-gnu-strip", *(directory / "stripped").iterdir())
    return directory


def attack(built, level, where, how):
    file = built / (level if where == "program" else MODULES[where])
    distance = symbol_address(file, ATTACKS[how][1]) - symbol_address(file, "anchor")
    return f"exec ./{level} {where} {how} {distance} ./one.so"


@pytest.fixture(scope="module")
def outcomes(arch, built):
    commands = {}
    for name in ("flow", "all", "fixed", "lazy", "stripped/flow"):
        commands[name, "features"] = f"./{name} features"
        commands[name, "loads"] = f"./{name} loads ./one.so ./two.so"
    for where in MODULES:
        commands[where, "honest"] = f"./flow {where} honest 0 ./one.so"
        for how in ATTACKS:
            for level in ("none", "origin", "flow"):
                commands[level, where, how] = attack(built, level, where, how)
    commands |= {
        "races": "./flow races ./one.so ./two.so 12",
        "rebuilt": "rebuilt/flow features",
        "renewed": "renewed/flow features",
        "undeclared": "./flow keeps ./undeclared.so",
        "admitted": "./logged keeps ./undeclared.so",
        "preloaded": "LD_PRELOAD=./undeclared.so ./flow features",
        "unchanged": MEANWHILE.format(":"),
        "written": MEANWHILE.format("(echo >>one.so) 2>&1 | grep -o 'Text file busy'"),
        "replaced": MEANWHILE.format("mv undeclared.so two.so"),
        "rewritten": MEANWHILE.format("cat undeclared.so >two.so"),
        "twice": MEANWHILE.format("cp one.so two.so"),
    }
    return run_batch(arch, commands, built)


def assert_clean(outcome, output):
    assert (outcome.status, outcome.output, outcome.violations) == (0, output, [])


def assert_refused(outcome, file, reason):
    assert outcome.status != KILLED and outcome.violations
    for line in outcome.violations:
        assert "sysweir: refused" in line and f'file="{file}" reason="{reason}' in line


@pytest.mark.guest
@pytest.mark.parametrize("name", ["flow", "all", "fixed", "lazy", "stripped/flow"])
def test_what_loaders_do(outcomes, name):
    assert_clean(outcomes[name, "features"], FEATURES)
    assert_clean(outcomes[name, "loads"], "done\n")


@pytest.mark.guest
def test_loading_races_with_fork_exec_and_exit(outcomes):
    assert_clean(outcomes["races"], "done\n")


@pytest.mark.guest
@pytest.mark.parametrize("how", ATTACKS)
@pytest.mark.parametrize("where", MODULES)
def test_attack_dies_only_under_its_layer(outcomes, built, where, how):
    layer = ATTACKS[how][0]
    assert_clean(outcomes[where, "honest"], "done\n")
    for level in ("none", "origin", "flow"):
        outcome = outcomes[level, where, how]
        if level not in ("flow", layer):
            assert_clean(outcome, "done\n")
            continue
        (line,) = outcome.violations
        assert outcome.status == KILLED and f"layer={layer} action=kill" in line
        assert re.findall(' library="(.*?)"', line) == [MODULES[where]] * (where != "program")
        file = built / (level if where == "program" else MODULES[where])
        assert f"site={symbol_address(file, 'bare_site'):#x} " in line


@pytest.mark.guest
def test_line_is_explained_in_its_library(outcomes, built):
    (line,) = outcomes["flow", "plugin", "order"].violations
    answer = call(SYSEMBED, "explain", built / "flow", input=line).stdout
    assert "from getuid to this getsid" in answer
    assert re.search(rf"misbehave\S* \(victim\.h:\d+\) of {built}/one\.so", answer), answer


@pytest.mark.guest
def test_rebuilt_library_is_refused_until_the_policy_is_renewed(outcomes, built):
    assert_refused(outcomes["rebuilt"], "liblibrary.so", LACKS)
    assert outcomes["rebuilt"].status == 127
    assert_clean(outcomes["renewed"], "2 42 42 1 1 1 0\ndone\n")


@pytest.mark.guest
def test_unknown_code_is_refused_at_its_mapping(outcomes, maker):
    assert_refused(outcomes["undeclared"], "undeclared.so", LACKS)
    assert outcomes["undeclared"].output == "not loaded\n"
    assert_refused(outcomes["preloaded"], "undeclared.so", LACKS)
    assert outcomes["preloaded"].output.endswith(FEATURES)
    assert outcomes["admitted"].output == "loaded\ndone\n"
    assert "sysweir: admitted" in outcomes["admitted"].violations[0]


@pytest.mark.guest
def test_files_that_change_meanwhile_allow_nothing_new(outcomes):
    assert_clean(outcomes["unchanged"], "loaded\ndone\n")
    assert_clean(outcomes["written"], "Text file busy\nloaded\ndone\n")
    reasons = {"replaced": LACKS, "rewritten": LACKS, "twice": "a library that is mapped already"}
    for name, reason in reasons.items():
        assert_refused(outcomes[name], "two.so", reason)
        assert outcomes[name].output == "not loaded\n"


def test_policy_has_what_the_modules_use_and_no_more(built):
    policy = inspect(built / "flow")
    names = {os.path.basename(library["path"]) for library in policy["modules"][1:]}
    assert {"liblibrary.so", "libhelper.so", "one.so", "two.so"} < names
    assert {"getrusage", "getcpu", "getpriority", "times"} <= set(policy["syscalls"])
    assert not {"sync", "mount"} & set(policy["syscalls"])
    assert policy["layers"] == ["origin", "flow"] and not policy["stale"]


def test_embedding_again_changes_nothing(built):
    again = with_layers(built / "flow", built / "again")
    assert again.read_bytes() == (built / "flow").read_bytes()


@pytest.mark.only(os.uname().machine)
def test_runs_on_this_machines_own_kernel(arch, built):
    assert call(built / "flow", "features").stdout == FEATURES
    call(built / "flow", "loads", built / "one.so", built / "two.so")


def test_inspect_names_a_library_that_has_changed(arch, tmp_path):
    program = build_all(arch, "ours", tmp_path)
    call(LLVM / "llvm-strip", tmp_path / "liblibrary.so")
    call(SYSEMBED, "inspect", "--check", program)
    build_library(arch, "ours", tmp_path / "liblibrary.so", "-DBUILD=2")
    said = call(SYSEMBED, "inspect", "--check", program, status=1).stdout
    assert re.search("embed --layers origin,flow .*liblibrary.so", said)


OPENS = "#include <dlfcn.h>\nint main(int count, char **words) { return !dlopen(words[1], 2); }"


def test_program_that_loads_plugins_is_told_what_it_needs(arch, tmp_path):
    static = compile_text(arch, OPENS, tmp_path / "static")
    assert any("-dynamic" in warning for warning in inspect(static)["warnings"])
    said = cc(arch, "-dynamic", tmp_path / "static.c", "-o", tmp_path / "dynamic").stderr
    assert "sysembed embed --layers origin,flow" in said
    assert not inspect(tmp_path / "dynamic")["warnings"]


def test_unresolved_dlopen_keeps_the_set_alone_and_says_why(arch, tmp_path):
    program = gcc(arch, OPENS, tmp_path / "program")
    embed = (SYSEMBED, "embed", program, "--allow-incomplete", "-o", tmp_path / "out")
    assert "cannot enforce origin" in call(*embed, "--layers=set,origin", status=2).stderr
    call(*embed, "--layers=origin", "--fallback", status=2)
    call(*embed, "--layers=set,origin,flow", "--fallback")
    policy = inspect(tmp_path / "out")
    assert policy["layers"] == ["set"]
    assert [lost["layer"] for lost in policy["dropped"]] == ["origin", "flow"]
    assert "dlopen" in policy["dropped"][0]["reason"]


def test_program_is_static_unless_it_must_be_dynamic(arch, tmp_path):
    (tmp_path / "f.c").write_text("int f(void) { return 0; }")
    (tmp_path / "main.c").write_text("int f(void); int main(void) { return f(); }")
    cc(arch, "-shared", "-fPIC", "f.c", "-o", "libf.so", cwd=tmp_path)

    def is_dynamic(*flags):
        cc(arch, "main.c", "-L.", *flags, cwd=tmp_path)
        return "modules" in inspect(tmp_path / "a.out")

    assert is_dynamic("-lf") and is_dynamic("./libf.so") and is_dynamic("f.c", "-dynamic")
    cc(arch, "-c", "f.c", cwd=tmp_path)
    call(LLVM / "llvm-ar", "rc", "libf.a", "f.o", cwd=tmp_path)
    assert not is_dynamic("-lf", "-rdynamic") and not is_dynamic("-lf", "-dynamic", "-static")
