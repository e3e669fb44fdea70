"""sysweir-cc inside other people's builds."""

import os
import shutil

import pytest

from support.batch import ONE_CPU, run_batch, shell_words
from support.tools import BUILD, CC, LLVM, TOP, call, cc, inspect, run_in_guest

BOTH = ["origin", "flow"]
POINTERS = TOP / "tests/cases/pointers.c"
LIBRARY = "#include <unistd.h>\nint answer(void) { return getppid() > 0; }\n"
MAIN = "int answer(void);\nint main(void) { return !answer(); }\n"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "library.c").write_text(LIBRARY)
    (tmp_path / "main.c").write_text(MAIN)
    return tmp_path


def assert_protected(program):
    policy = inspect(program)
    assert policy["layers"] == BOTH and "getppid" in policy["syscalls"]


@pytest.mark.parametrize(
    "args",
    [
        "-E main.c",
        "-M main.c",
        "-S main.c -o -",
        "-c main.c -o /dev/null",
        "-fsyntax-only main.c",
        "main.c library.c -o /dev/null",
        "-x c - library.c",
        "--version",
        "-dumpmachine",
        "-print-search-dirs",
    ],
)
def test_probe_is_silent(arch, project, args):
    assert cc(arch, "-Werror", *args.split(), cwd=project, input=MAIN).stderr == ""


def test_probe_that_should_fail_does(arch, project):
    assert "undefined symbol: answer" in cc(arch, "main.c", cwd=project, status=1).stderr
    assert "no input files" in cc(arch, cwd=project, status=1).stderr
    cc(arch, "-v", cwd=project)


BUILD_SYSTEMS = {
    "autotools": (
        {
            "configure.ac": "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nLT_INIT\n"
            "AC_CHECK_FUNC([getppid], [], [AC_MSG_ERROR([missed])])\n"
            "AC_CHECK_FUNC([absent], [AC_MSG_ERROR([invented])])\n"
            "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
            "Makefile.am": "lib_LTLIBRARIES = libanswer.la\nlibanswer_la_SOURCES = library.c\n"
            "bin_PROGRAMS = program\nprogram_SOURCES = main.c\nprogram_LDADD = libanswer.la\n",
        },
        'autoreconf -i && ./configure --host="$HOST" --disable-shared && make',
        "program",
    ),
    "cmake": (
        {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(p C)\n"
            "include(CheckFunctionExists)\ncheck_function_exists(getppid FOUND)\n"
            "check_function_exists(absent INVENTED)\n"
            "if(NOT FOUND OR INVENTED)\nmessage(FATAL_ERROR probe)\nendif()\n"
            "add_library(answer library.c)\nadd_executable(program main.c)\n"
            "target_link_libraries(program answer)\n"
        },
        "cmake -B out -G Ninja -DCMAKE_SYSTEM_NAME=Linux && ninja -C out",
        "out/program",
    ),
    "meson": (
        {
            "meson.build": "project('p', 'c')\ncc = meson.get_compiler('c')\n"
            "assert(cc.has_function('getppid') and not cc.has_function('absent'))\n"
            "executable('program', 'main.c', link_with: static_library('answer', 'library.c'))\n",
        },
        """printf "[binaries]\\nc = ['sysweir-cc', '--target=$HOST']\\nar = 'llvm-ar-19'\\n" >cross
        printf "[properties]\\nneeds_exe_wrapper = true\\n" >>cross
        CC=gcc meson setup --werror --cross-file cross out && ninja -C out""",
        "out/program",
    ),
}


@pytest.mark.wide("aarch64")
@pytest.mark.parametrize("system", BUILD_SYSTEMS)
def test_build_system(arch, project, system):
    files, script, program = BUILD_SYSTEMS[system]
    for name, text in files.items():
        (project / name).write_text(text)
    host = f"{arch}-linux-musl"
    environment = {"PATH": f"{BUILD}/bin:/usr/bin:/bin", "HOST": host, "CFLAGS": "-O2 -Werror"}
    call("sh", "-ec", script, cwd=project, env={**environment, "CC": f"sysweir-cc --target={host}"})
    assert_protected(project / program)


SHARED_PROJECTS = {
    "libtool": (
        {
            **BUILD_SYSTEMS["autotools"][0],
            "Makefile.am": BUILD_SYSTEMS["autotools"][0]["Makefile.am"] + "TESTS = program\n",
        },
        'autoreconf -i && ./configure --host="$HOST" --disable-static && make',
        (
            "make libanswer.la",
            ".libs/program",
            ".libs",
            "make check-TESTS AM_MAKEFLAGS=-oprogram -o program",
        ),
    ),
    "cmake": (
        {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(p C CXX)\n"
            "set_source_files_properties(main.c library.c PROPERTIES LANGUAGE CXX)\n"
            "add_library(answer SHARED library.c)\nadd_executable(program main.c)\n"
            "target_link_libraries(program answer)\nenable_testing()\nadd_test(one program)\n"
        },
        'cmake -B out -G Ninja --toolchain "$CROSS.cmake" && ninja -C out',
        ("ninja -C out answer", "out/program", "out", "cd out && ctest"),
    ),
    "meson": (
        {
            "meson.build": "project('p', 'c')\nanswer = shared_library('answer', 'library.c')\n"
            "test('one', executable('program', 'main.c', link_with: answer))\n"
        },
        'CC=gcc meson setup --werror --cross-file "$CROSS.ini" out && ninja -C out',
        ("ninja -C out libanswer.so", "out/program", "out", "meson test --no-rebuild -C out"),
    ),
}


@pytest.mark.guest
@pytest.mark.wide("aarch64")
@pytest.mark.parametrize(
    "system", [pytest.param(s, marks=[pytest.mark.wide] * (s != "cmake")) for s in SHARED_PROJECTS]
)
def test_project_with_a_shared_library(arch, project, system):
    files, script, (library_alone, program, libraries, check) = SHARED_PROJECTS[system]
    for name, text in files.items():
        (project / name).write_text(text)
    host = f"{arch}-linux-musl"
    environment = {"PATH": f"{BUILD}/bin:/usr/bin:/bin", "HOST": host}
    environment |= {
        "CC": f"sysweir-cc --target={host}",
        "CROSS": f"{BUILD}/lib/sysweir/cross/{arch}",
    }
    # Only this machine's own architecture has the build system in its guest.
    if arch != os.uname().machine:
        check = f"LD_LIBRARY_PATH={libraries} {program}"

    def check_after(commands, status):
        call("sh", "-ec", commands, cwd=project, env=environment)
        options = ("--arch", arch, "--rw", project)
        said = run_in_guest(*options, "/bin/sh", "-c", check, cwd=project, status=None)
        assert bool(said.returncode) == status == ("sysweir: " in said.stderr), said
        return said.stderr

    check_after(script, False)
    assert_protected(project / program)
    (project / "library.c").write_text(LIBRARY.replace("getppid()", "getppid() + getsid(0)"))
    assert "libanswer.so" in check_after(library_alone, True)
    renew = f"sysembed embed {program} --layers origin,flow --library-path {libraries} -o {program}"
    check_after(renew, False)


def test_nested_response_files_and_spaces(arch, project):
    (project / "a dir").mkdir()
    shutil.move(project / "library.c", project / "a dir/the library.c")
    (project / "outer").write_text("-O2 main.c\r\n'@a dir/inner' -o \"second one\"")
    (project / "a dir/inner").write_text(r"a\ dir/the\ library.c -fsysweir=origin")
    cc(arch, "-O2", "main.c", "a dir/the library.c", "-fsysweir=origin", "-o", "first", cwd=project)
    cc(arch, "@outer", cwd=project)
    assert (project / "first").read_bytes() == (project / "second one").read_bytes()
    assert inspect(project / "first")["layers"] == ["origin"]

    (project / "loop").write_text("@loop")
    assert "includes itself" in cc(arch, "@loop", cwd=project, status=1).stderr


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("-Wl,--dynamic-linker=/lib/ld.so", "a dynamic program"),
        ("--target=aarch64-linux-musl -fsysweir=cfi -dynamic", "with cfi"),
        ("-stdlib=libstdc++", "libc++"),
        ("-fsanitize=address", "-fsanitize=address"),
        ("-fuse-ld=bfd", "-fuse-ld=bfd"),
        ("--ld-path=/usr/bin/ld", "--ld-path"),
        ("-m32", "-m32"),
        ("--target=riscv64-linux-musl", "riscv64"),
        ("--target=x86_64-linux-musl -fsysweir=cfi", "cfi"),
        ("-fsysweir=flwo", "flwo"),
        ("-fsysweir-log=all", "'all'"),
    ],
)
def test_refused_by_name(arch, project, args, cause):
    result = cc(arch, *args.split(), "main.c", "library.c", "-o", "out", cwd=project, status=1)
    assert cause in result.stderr and not (project / "out").exists()


def test_only_the_option_turns_protection_off(arch, project):
    environment = {**os.environ, "CCC_OVERRIDE_OPTIONS": "x-Wl,--sysweir=flow"}
    cc(arch, "-Wl,--sysweir=none", "main.c", "library.c", cwd=project, env=environment)
    assert_protected(project / "a.out")
    cc(arch, "-fsysweir=none", "main.c", "library.c", cwd=project)
    assert inspect(project / "a.out")["layers"] == []


def test_facts_live_inside_the_objects(arch, project, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    compile_it = [CC, f"--target={arch}-linux-musl", "-O2", "-c", POINTERS, "-o"]
    environment = {**os.environ, "CCACHE_DIR": str(project / "cache")}
    call(*compile_it, "plain.o", cwd=project)
    for name in ("missed.o", "hit.o"):
        call("ccache", *compile_it, name, cwd=project, env=environment)
    assert "direct_cache_hit\t1" in call("ccache", "--print-stats", env=environment).stdout
    call(LLVM / "llvm-ar", "rc", elsewhere / "moved.a", project / "hit.o")

    cc(arch, "plain.o", "-o", "first", cwd=project)
    cc(
        arch,
        "-Wl,--whole-archive",
        "moved.a",
        "-Wl,--no-whole-archive",
        "-o",
        "second",
        cwd=elsewhere,
    )
    assert (project / "first").read_bytes() == (elsewhere / "second").read_bytes()


@pytest.mark.guest
def test_policy_survives_what_is_done_to_programs(arch, tmp_path):
    strip, objcopy = f"{arch}-linux-gnu-strip", f"{arch}-linux-gnu-objcopy"
    compiler = shell_words(CC, f"--target={arch}-linux-musl", "-O2")
    cc(arch, "-O2", "-g", "-c", POINTERS, "-o", tmp_path / "object.o")
    cc(arch, tmp_path / "object.o", "-o", tmp_path / "program")
    recipes = {
        "gnu-strip": f"{strip} program -o $0",
        "llvm-strip": f"{LLVM}/llvm-strip program -o $0",
        "no-sections": f"{LLVM}/llvm-strip --strip-sections program -o $0",
        "install": f"install -s --strip-program={strip} program $0",
        "debuglink": f"{objcopy} --only-keep-debug program debug && "
        f"{objcopy} --strip-debug --add-gnu-debuglink=debug program $0",
        "linked-stripped": f"{compiler} -s object.o -o $0",
        "partial-link": f"{compiler} -r object.o -o partial.o && {compiler} partial.o -o $0",
        "gnu-partial-link": f"{arch}-linux-gnu-ld -r object.o -o gnu.o && {compiler} gnu.o -o $0",
        "stripped-object": f"{strip} --strip-unneeded object.o -o x.o && {compiler} x.o -o $0",
    }
    expected = inspect(tmp_path / "program")
    for name, recipe in recipes.items():
        assert call("sh", "-ec", recipe, name, cwd=tmp_path).stderr == "", name
        policy = inspect(tmp_path / name)
        assert (policy["layers"], policy["transitions"]) == (BOTH, expected["transitions"]), name
        assert (b"debug_sysweir" in (tmp_path / name).read_bytes()) == (
            "-link" in name or "object" in name
        )

    for outcome in run_batch(
        arch, {name: f"./{name}" for name in recipes}, tmp_path, *ONE_CPU
    ).values():
        assert (outcome.status, outcome.output, outcome.violations) == (0, "done\n", [])
