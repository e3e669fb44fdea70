"""An image whose own source builds a program, a library and a plug-in."""

import re

import pytest

from support.image import build_image, make_key, programs_of, run_script
from support.tools import KILLED, TOP, symbol_address

pytestmark = [pytest.mark.guest, pytest.mark.wide("aarch64")]

# CMake edits the run path as it installs, and then the files are stripped.
FILES = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
        project(p CXX)
        add_library(words SHARED words.cpp)
        add_library(greet MODULE greet.cpp)
        add_executable(host host.cpp)
        set_target_properties(host PROPERTIES ENABLE_EXPORTS ON)
        target_link_libraries(host words)
        install(TARGETS host words)
        install(TARGETS greet DESTINATION lib/host)""",
    "words.cpp": '#include <string>\nstd::string word() { return "hello"; }',
    "greet.cpp": """#include <string>
        #include <unistd.h>
        std::string from_host();
        extern "C" void greet() { getsid(0); throw from_host(); }""",
    "host.cpp": """#include <cstdio>
        #include <dlfcn.h>
        #include <string>
        #include <unistd.h>
        std::string word();
        std::string from_host() { return word(); }
        int main(int count, char **words) {
            auto greet = (char *)dlsym(dlopen(words[1], RTLD_NOW), "greet");
            try { ((void (*)())greet)(); } catch (std::string &text) { puts(text.c_str()); }
            getppid();
            // A corrupted pointer, to what libc was never asked for.
            if (count > 2)
                ((int (*)())((long)getppid + atol(words[2])))();
        }""",
}
SPEC = 'packages = ["busybox"]\n[sources.own]\npath = "own"\ndynamic = true\n'


def test_its_program_has_every_layer_and_its_plugin(arch, tmp_path):
    (tmp_path / "own").mkdir()
    for name, text in FILES.items():
        (tmp_path / "own" / name).write_text(text)
    (tmp_path / "spec.toml").write_text(SPEC)
    image, key = tmp_path / "image", make_key(tmp_path / "key.pem")
    for _ in range(2):
        build_image(tmp_path / "spec.toml", image, key, "--arch", arch)

    host = programs_of(image)["/usr/bin/host"]
    assert host["layers"] == ["set", "origin", "flow"] and not host["stale"]
    assert "getsid" in host["syscalls"] and "/usr/lib/host/libgreet.so" in host["modules"]
    assert str(TOP).encode() not in (image / "disk.ext4").read_bytes()

    libc = image / f"debug/usr/lib/ld-musl-{arch}.so.1"
    distance = symbol_address(libc, "sync") - symbol_address(libc, "getppid")
    command = "host /usr/lib/host/libgreet.so"
    result = run_script(image, f"{command}; {command} {distance}", status=KILLED)
    assert result.stdout == "hello\n" * 2
    assert re.search(r"in +sync \(sync\.c:\d+\) of /lib/ld-musl", result.stderr), result.stderr
