# SPDX-License-Identifier: MIT
"""sysweir-cc: clang, told to use our sysroot, our backend pass and our linker.

This runs once for every file of a build, so it imports as little as it can.
"""

import os
import sys

CLANG = "/usr/lib/llvm-19/bin/clang"
ARCHITECTURES = ("x86_64", "aarch64")
LEVELS = ("none", "origin", "flow", "cfi")

HELP = """\
usage: sysweir-cc [--target=aarch64-linux-musl] [-fsysweir=LEVEL]
                  [-fsysweir-fallback] [-fsysweir-log=LAYER,...]
                  [-fsysweir-deny=NAME,...] [-fhardened] CLANG-ARGS...

A drop-in C compiler for musl. It links a static PIE, unless told -static or
-no-pie, and gives it a policy that a Sysweir kernel enforces.

  -fsysweir=cfi       also control-flow integrity, on AArch64 with pointer
                      authentication; give it to every compile and the link
  -fsysweir=flow      system calls only from their own instructions, and only
                      in an order that the code allows (the default)
  -fsysweir=origin    only from their own instructions
  -fsysweir=none      the same compiler and libc, unprotected
  -fsysweir-fallback  accept a lower level than -fsysweir= names, with a
                      warning, as the link does when none is named
  -fsysweir-log=...   log violations of these layers instead of killing
  -fsysweir-deny=...  make these system calls or powers fail with EPERM; the
                      powers are exec, make-code, write-files, listen, connect,
                      namespaces, trace and kernel
  -fhardened          stack protector, stack clash and branch protection, and
                      full RELRO, as everything in an image has

examples:
  sysweir-cc -O2 hello.c -o hello
  make CC=sysweir-cc
  ./configure --host=aarch64-linux-musl CC='sysweir-cc --target=aarch64-linux-musl'

Every other option is clang's: see clang-19 --help.
"""

# The next argument is such an option's value, whatever it looks like.
TAKES_VALUE = frozenset(
    "-o -x -I -L -D -U -l -T -u -e -z -B -MF -MT -MQ -MJ -include -imacros -isystem -iquote "
    "-idirafter -isysroot -iprefix -iwithprefix -Xlinker -Xclang -Xassembler -Xpreprocessor "
    "-mllvm -target --param --sysroot".split()
)
STOPS_BEFORE_LINK = frozenset("-c -S -E -M -MM -fsyntax-only -emit-ast --analyze".split())
NOT_PASSED = frozenset(
    "-fhardened -fsysweir-fallback -fuse-ld=lld -pie -no-pie -nopie -static-pie -static".split()
)
# Options, without their values, by the library that they need and the sysroot lacks.
NEED_A_RUNTIME = {
    "profiling runtime": "--coverage -coverage -fprofile-arcs -fprofile-generate "
    "-fprofile-instr-generate -fcs-profile-generate -fmemory-profile",
    "mcount": "-pg -p",
    "OpenMP runtime": "-fopenmp",
    "XRay runtime": "-fxray-instrument",
    "__morestack": "-fsplit-stack",
}
BRANCH_PROTECTION = {"x86_64": "-fcf-protection=full", "aarch64": "-mbranch-protection=standard"}
CXX_SUFFIXES = (".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CC", ".CPP", ".CXX", ".ii", ".mm")


class UsageError(Exception):
    pass


def split_response_file(text: str) -> list[str]:
    """Split as clang does: a backslash escapes anything, also inside either kind of quotes."""
    words: list[str] = []
    word, quote = "", ""
    characters = iter(text)
    for character in characters:
        if character == "\\":
            word += next(characters, "\\")
        elif character == quote:
            quote = ""
        elif not quote and character in "'\"":
            quote = character
        elif not quote and character in " \t\r\n":
            words.append(word)
            word = ""
        else:
            word += character
    return [word for word in (*words, word) if word]


def expand(args: list[str], open_files: tuple[str, ...] = ()) -> list[str]:
    """Replace each @file by its words. One that does not exist is clang's to report."""
    expanded = []
    for arg in args:
        if not arg.startswith("@") or not os.path.exists(arg[1:]):
            expanded.append(arg)
            continue
        path = os.path.realpath(arg[1:])
        if path in open_files:
            raise UsageError(f"the response file '{arg[1:]}' includes itself")
        # A path in it may be any bytes.
        with open(arg[1:], encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            words = split_response_file(file.read())
        expanded += expand(words, (*open_files, path))
    return expanded


def architecture_of(triple: str) -> str:
    for arch in ARCHITECTURES:
        if triple in (f"{arch}{vendor}-linux-musl" for vendor in ("", "-unknown", "-pc")):
            return arch
    raise UsageError(f"unsupported target '{triple}': use x86_64-linux-musl or aarch64-linux-musl")


def refuse_if_unsupported(option: str, value: str) -> None:
    if option in ("-shared", "--shared"):
        raise UsageError("-shared is not supported: a policy covers one static program")
    for runtime, options in NEED_A_RUNTIME.items():
        if option.partition("=")[0] in options.split():
            raise UsageError(f"{option} is not supported: the sysroot has no {runtime}")
    if option.startswith(("-fuse-ld=", "--ld-path=")):
        raise UsageError(f"{option} is not supported: only Sysweir's own lld can add the policy")
    if option in ("-m32", "-mx32", "-m16"):
        raise UsageError(f"{option} is not supported: programs are 64-bit")
    if option.startswith("-x") and "c++" in option + value:
        raise UsageError("C++ is not supported: the sysroot has no C++ library")


def refuse_sanitizer_runtimes(arch: str, passed: list[str]) -> None:
    """A check that traps needs no runtime. Only clang knows which checks a group stands for."""
    named = [option for option in passed if option.startswith("-fsanitize=")]
    if not named:
        return
    import subprocess

    deciding = ("-fsanitize", "-fno-sanitize", "-flto", "-fvisibility", "-ffixed")
    probe = [CLANG, "-###", f"--target={arch}-linux-musl", "-fsyntax-only", "-xc", os.devnull]
    probe += [option for option in passed if option.startswith(deciding)]
    plan = subprocess.run(probe, capture_output=True, text=True, check=False).stderr
    lists = dict(word.strip('"').partition("=")[::2] for word in plan.split())
    enabled, trapping = (
        set(lists.get(key, "").split(",")) for key in ("-fsanitize", "-fsanitize-trap")
    )
    if enabled - trapping - {"", "local-bounds"}:
        raise UsageError(
            f"{' '.join(named)} is not supported: the sysroot has no sanitizer runtime. "
            "The checks of -fsanitize=undefined work with -fsanitize-trap=all"
        )


class Invocation:
    """What the user asked for. `passed` holds the arguments that go on to clang."""

    def __init__(self, args: list[str]) -> None:
        self.arch = os.uname().machine
        self.level = "flow"
        self.names_level = False
        self.log_layers: list[str] = []
        self.denied: list[str] = []
        self.options: set[str] = set()
        self.passed: list[str] = []
        self.has_linker_input = False
        self.language = "none"

        remaining = iter(args)
        for arg in remaining:
            if arg == "-" or not arg.startswith("-"):
                self.add_input(arg)
            elif arg == "--":
                for path in remaining:
                    self.add_input("./" + path if path.startswith("-") else path)
            elif arg not in TAKES_VALUE:
                self.add_option(arg, [])
            elif (value := next(remaining, None)) is not None:
                self.add_option(arg, [value])
            else:
                raise UsageError(f"{arg} needs a value")
        self.check_layers()
        refuse_sanitizer_runtimes(self.arch, self.passed)

    def add_input(self, path: str) -> None:
        if self.language == "none" and path.endswith(CXX_SUFFIXES):
            raise UsageError(f"C++ is not supported, and '{path}' is a C++ source")
        is_header = self.language == "c-header" or (self.language == "none" and path.endswith(".h"))
        self.has_linker_input |= not is_header
        self.passed.append(path)

    def add_option(self, option: str, values: list[str]) -> None:
        self.options.add(option)
        value = values[0] if values else option.partition("=")[2]
        if option == "-target" or option.startswith("--target="):
            self.arch = architecture_of(value)
        elif option.startswith("-fsysweir="):
            self.level, self.names_level = value, True
        elif option.startswith("-fsysweir-log="):
            self.log_layers += value.split(",")
        elif option.startswith("-fsysweir-deny="):
            self.denied.append(value)
        elif option not in NOT_PASSED:
            refuse_if_unsupported(option, value)
            if option.startswith("-x"):
                self.language = value or option[2:]
            self.passed += [option, *values]

    def check_layers(self) -> None:
        if self.level not in LEVELS:
            raise UsageError(f"unknown level in -fsysweir={self.level}: use {', '.join(LEVELS)}")
        for layer in self.log_layers:
            if layer not in LEVELS[1:]:
                known = ", ".join(LEVELS[1:])
                raise UsageError(f"unknown layer '{layer}' in -fsysweir-log: use {known}")
        if self.level == "cfi" and self.arch != "aarch64":
            raise UsageError("-fsysweir=cfi needs --target=aarch64-linux-musl")

    def makes_program(self) -> bool:
        if self.options & STOPS_BEFORE_LINK or "-r" in self.options:
            return False
        # A linker option counts as an input, so we must not add the first.
        return self.has_linker_input or any(
            option.startswith(("-l", "-Wl,", "-Xlinker", "--for-linker", "-z", "-e", "-rpath"))
            for option in self.options
        )


def quietly(options: list[str]) -> list[str]:
    return ["--start-no-unused-arguments", *options, "--end-no-unused-arguments"]


def cfi_options(wanted: Invocation, plugin: str) -> list[str]:
    options = ["-ffixed-x27", "-ffixed-x28", "-D__SYSWEIR_CFI__=1"]
    # Loaded a second way, so that it is there when clang reads its option.
    for word in ("-load", plugin, "-mllvm", "-sysweir-cfi"):
        options += ["-Xclang", word]
    # The assembler needs the feature too. The default is the oldest CPU that may have it.
    chosen = [option for option in wanted.passed if option.startswith(("-march=", "-mcpu="))]
    return options + [f"{cpu}+pauth" for cpu in chosen or ["-march=armv8.2-a"]]


def hardening_options(wanted: Invocation) -> list[str]:
    options = [
        "-fstack-protector-strong",
        "-fstack-clash-protection",
        BRANCH_PROTECTION[wanted.arch],
    ]
    if wanted.makes_program():
        # musl leaves a static program's RELRO writable, unless this function is linked in.
        options.append("-Wl,-z,relro,-z,now,--undefined=__protect_relro")
    return options


def clang_arguments(wanted: Invocation, lib: str) -> list[str]:
    sysroot = f"{lib}/{wanted.arch}/sysroot" + "-cfi" * (wanted.level == "cfi")
    plugin = f"{lib}/sysweir-plugin.so"
    if not os.path.isdir(sysroot):
        raise UsageError(f"there is no sysroot for {wanted.arch}: run 'make ARCH={wanted.arch}'")

    defaults = [
        f"--target={wanted.arch}-unknown-linux-musl",
        f"--sysroot={sysroot}",
        f"--gcc-toolchain={sysroot}",
        f"-resource-dir={sysroot}/clang",
        "--rtlib=compiler-rt",
        "--unwindlib=none",
        # The analysis tells data apart by its section.
        "-ffunction-sections",
        "-fdata-sections",
    ]
    if "-fhardened" in wanted.options:
        defaults += hardening_options(wanted)
    # These come last, where nothing overrides them.
    required = ["-fuse-ld=lld", f"--ld-path={lib}/ld.lld"]
    # A static program has no PLT to avoid: -fno-plt would only make direct calls indirect.
    required.append("-fplt")
    if wanted.level != "none":
        required.append(f"-fpass-plugin={plugin}")
    if wanted.level == "cfi":
        required += cfi_options(wanted, plugin)
    if wanted.makes_program():
        is_pie = "-static-pie" in wanted.options or not wanted.options & {
            "-static",
            "-no-pie",
            "-nopie",
        }
        defaults += ["-static-pie" if is_pie else "-static", "-Wl,--build-id"]
        required.append(f"-Wl,--sysweir={wanted.level}")
        if not wanted.names_level or "-fsysweir-fallback" in wanted.options:
            required.append("-Wl,--sysweir-fallback")
        required += [f"-Wl,--sysweir-log={layer}" for layer in wanted.log_layers]
        for names in wanted.denied:
            required += ["-Xlinker", f"--sysweir-deny={names}"]
    return quietly(defaults) + wanted.passed + quietly(required)


def as_response_file(args: list[str]) -> str:
    """What came in a response file may be too long for a command line."""
    descriptor = os.memfd_create("arguments", 0)
    with open(descriptor, "wb", closefd=False) as file:
        for arg in args:
            escaped = arg.replace("\\", "\\\\").replace('"', '\\"')
            file.write(os.fsencode(f'"{escaped}"\n'))
    return f"@/proc/self/fd/{descriptor}"


def print_version(lib: str) -> int:
    """Clang's comes first, as build systems take the first number that they see."""
    status = os.spawnv(os.P_WAIT, CLANG, [CLANG, *clang_arguments(Invocation(["--version"]), lib)])
    with open(lib + "/VERSION") as version:
        print("sysweir-cc", version.read().strip())
    return status


def main(lib: str) -> int:
    typed = sys.argv[1:]
    if typed == ["--help"]:
        print(HELP, end="")
        return 0
    try:
        if typed == ["--version"]:
            return print_version(lib)
        expanded = expand(typed)
        args = clang_arguments(Invocation(expanded), lib)
        if expanded != typed:
            args = [as_response_file(args)]
        # It would let the environment edit our options away.
        os.environ.pop("CCC_OVERRIDE_OPTIONS", None)
        os.execv(CLANG, [CLANG, *args])
    except (UsageError, OSError) as error:
        print(f"sysweir-cc: error: {error}", file=sys.stderr)
        return 1
