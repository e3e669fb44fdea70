"""Builds tests/programs/dynamic: a program, its library, and two plug-ins with their own."""

from .stock import gcc, write_json
from .tools import SYSEMBED, TOP, call, cc

SOURCES = TOP / "tests/programs/dynamic"
PLUGINS = {"one.so": "SYS_getrusage", "two.so": "SYS_getcpu"}


def compile_with(arch, maker, source, output, *flags):
    """The maker is "ours" or "stock"."""
    flags = ("-g", "-Wl,-rpath,$ORIGIN", f"-L{output.parent}", *flags)
    if maker == "stock":
        # Or on AArch64 the headers, which strip edits, would be part of a library's code.
        gcc(arch, SOURCES / source, output, *flags, "-Wl,-z,separate-code")
    else:
        cc(arch, "-O2", SOURCES / source, "-o", output, *flags)
    return output


def build_library(arch, maker, output, *flags):
    script = f"-Wl,--version-script={SOURCES}/library.map,-soname=liblibrary.so"
    return compile_with(arch, maker, "library.c", output, "-shared", "-fPIC", script, *flags)


def build_plugin(arch, maker, output, number):
    flags = ("-shared", "-fPIC", f"-DCALL={number}", "-lhelper")
    return compile_with(arch, maker, "plugin.c", output, *flags)


def build_all(arch, maker, directory, *flags):
    """Returns the program, as it was linked."""
    directory.mkdir(exist_ok=True)
    build_library(arch, maker, directory / "liblibrary.so")
    compile_with(arch, maker, "helper.c", directory / "libhelper.so", "-shared", "-fPIC")
    for name, number in PLUGINS.items():
        build_plugin(arch, maker, directory / name, number)
    flags += ("-llibrary", "-rdynamic")
    return compile_with(arch, maker, "host.c", directory / "linked", *flags)


def with_layers(program, output, layers="origin,flow", *options):
    named = [{"path": str(program.with_name(name))} for name in PLUGINS]
    options += ("--dl-file", write_json(program.with_name("plugins.json"), named))
    call(SYSEMBED, "embed", program, "--layers", layers, *options, "-o", output)
    return output
