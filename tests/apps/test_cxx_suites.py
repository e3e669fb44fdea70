"""The tests of LLVM's C++ runtimes, and Ninja's, with flow and without."""

import os
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.batch import ONE_CPU, run_batch
from support.cxx_suites import LIBCXX_PARTS, compare, unpack
from support.tools import CXX, app_root, call, inspect

LIBCXX_COUNTS = {"x86_64": 400, "aarch64": 100}


@pytest.fixture(scope="module")
def llvm(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("llvm"))


@pytest.mark.app("cxx")
@pytest.mark.only("x86_64")
@pytest.mark.parametrize("runtime", ["libunwind", "libcxxabi"])
def test_runtime(arch, llvm, runtime, tmp_path):
    compare(arch, llvm, sorted((llvm / runtime / "test").glob("*.pass.cpp")), tmp_path)


@pytest.mark.app("cxx")
def test_libcxx(arch, llvm, tmp_path):
    parts = (llvm / "libcxx/test/std" / part for part in LIBCXX_PARTS)
    sources = sorted(source for part in parts for source in part.rglob("*.pass.cpp"))
    # The others are only compiled, or are for some other configuration.
    sources = [
        s for s in sources if s.suffixes[-3:-2] != [".compile"] and "REQUIRES" not in s.read_text()
    ]
    random.Random(0).shuffle(sources)
    compare(arch, llvm, sources, tmp_path, LIBCXX_COUNTS[arch])


@pytest.mark.app("ninja")
def test_ninjas_unit_tests(arch, tmp_path):
    tree = app_root(arch, "flow") / "ninja"
    listed = re.search(
        r"(?s)add_executable\(ninja_test(.*?)\)", (tree / "CMakeLists.txt").read_text()
    )
    gtest = "/usr/src/googletest/googletest"
    sources = [*(tree / name for name in listed[1].split()), f"{gtest}/src/gtest-all.cc"]
    compiler = (CXX, f"--target={arch}-linux-musl", "-fhardened", "-DUSE_PPOLL=1")

    def compile_it(source):
        call(*compiler, "-w", f"-I{gtest}", f"-I{gtest}/include", "-c", source, cwd=tmp_path)

    with ThreadPoolExecutor(os.cpu_count()) as workers:
        list(workers.map(compile_it, sources))
    objects = [*tmp_path.glob("*.o"), *tree.glob("out/CMakeFiles/libninja*/src/*.o")]
    commands = {}
    for level in ("none", "flow"):
        call(*compiler, f"-fsysweir={level}", *objects, "-o", tmp_path / level)
        commands[level] = f"cd /dev/shm && {tmp_path / level} --gtest_print_time=0 | grep '^\\['"
    outcomes = run_batch(arch, commands, tmp_path, *ONE_CPU)
    assert outcomes["flow"] == outcomes["none"] and outcomes["none"].output.count(" OK ]") > 350

    policy = inspect(app_root(arch, "flow") / "prefix/bin/ninja")
    cut = 1 - policy["mean_next"] / len(policy["syscalls"])
    print(outcomes["flow"].output.splitlines()[-1], f"Ninja's cut is {cut:.0%}")
    assert cut >= 0.45
