# SPDX-License-Identifier: MIT
"""sysweir-cc and sysweir-c++: clang, told to use our sysroot, our backend pass and our linker.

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
                  [-fsysweir-deny=NAME,...] [-fhardened] [-dynamic] CLANG-ARGS...

A drop-in C compiler for musl, and as sysweir-c++ one for C++. It links a static
PIE, unless told -static, -no-pie or -dynamic, and gives it a policy that a
Sysweir kernel enforces.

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
  -dynamic            link with the shared libc, as dlopen needs; implied by a
                      shared library among the inputs
  -shared             a library, which its programs' policies will cover

examples:
  sysweir-cc -O2 hello.c -o hello
  make CC=sysweir-cc CXX=sysweir-c++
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
    "-fhardened -fsysweir-fallback -fuse-ld=lld -pie -no-pie -nopie -static-pie -static "
    "-dynamic".split()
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
CXX_SUFFIXES = ".cc .cp .cpp .cppm .cxx .c++ .C .CC .CPP .CXX .ii .mm .hh .hpp .hxx".split()
CXX_LIBRARIES = frozenset("stdc++ c++ c++abi c++experimental".split())
NO_CXX_LIBRARY = frozenset(("-nostdlib", "-nostdlib++", "-nodefaultlibs"))
IN_THE_SYSROOT = CXX_LIBRARIES | set("atomic c crypt dl m pthread resolv rt unwind util".split())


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


def is_shared_library(path: str) -> bool:
    return os.path.basename(path).rstrip("0123456789.").endswith(".so")


def refuse_if_unsupported(option: str) -> None:
    for runtime, options in NEED_A_RUNTIME.items():
        if option.partition("=")[0] in options.split():
            raise UsageError(f"{option} is not supported: the sysroot has no {runtime}")
    if option.startswith(("-fuse-ld=", "--ld-path=")):
        raise UsageError(f"{option} is not supported: only Sysweir's own lld can add the policy")
    if option in ("-m32", "-mx32", "-m16"):
        raise UsageError(f"{option} is not supported: programs are 64-bit")
    if option.startswith(("-stdlib=", "--stdlib=")) and not option.endswith("=libc++"):
        raise UsageError(f"{option} is not supported: the C++ library is libc++")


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

    def __init__(self, args: list[str], is_cxx: bool = False) -> None:
        self.is_cxx = is_cxx
        self.arch = os.uname().machine
        self.level = "flow"
        self.names_level = False
        self.log_layers: list[str] = []
        self.denied: list[str] = []
        self.options: set[str] = set()
        self.passed: list[str] = []
        self.has_linker_input = False
        self.language = "none"
        self.has_cxx_source = False
        self.has_shared_input = False
        self.libraries: list[str] = []
        self.directories: list[str] = []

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
        suffix = os.path.splitext(path)[1] if self.language == "none" else ""
        self.has_cxx_source |= "c++" in self.language or suffix in CXX_SUFFIXES
        self.has_shared_input |= is_shared_library(path)
        is_header = self.language.endswith("-header") or suffix in (".h", ".hh", ".hpp", ".hxx")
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
            refuse_if_unsupported(option)
            if option.startswith("-x"):
                self.language = value or option[2:]
            elif option.startswith("-l"):
                self.libraries += values or [option[2:]]
            elif option.startswith("-L"):
                self.directories += values or [option[2:]]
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

    def links(self) -> bool:
        if self.options & STOPS_BEFORE_LINK or "-r" in self.options:
            return False
        # A linker option counts as an input, so we must not add the first.
        return self.has_linker_input or any(
            option.startswith(("-l", "-Wl,", "-Xlinker", "--for-linker", "-z", "-e", "-rpath"))
            for option in self.options
        )

    def makes_library(self) -> bool:
        return bool(self.options & {"-shared", "--shared"})

    def is_only_shared(self, library: str) -> bool:
        """Where there is an archive too, a program stays static."""
        if library.startswith(":"):
            return is_shared_library(library[1:])
        shared, static = (
            any(os.path.exists(f"{where}/lib{library}{suffix}") for where in self.directories)
            for suffix in (".so", ".a")
        )
        return shared and not static and library not in IN_THE_SYSROOT

    def is_dynamic(self) -> bool:
        if self.makes_library() or self.options & {"-static", "-static-pie"}:
            return self.makes_library()
        return (
            "-dynamic" in self.options
            or self.has_shared_input
            or any(map(self.is_only_shared, self.libraries))
        )

    def needs_cxx_runtime(self) -> bool:
        is_cxx = self.is_cxx or self.has_cxx_source
        if is_cxx and not self.options & {"-nostdinc", "-nostdinc++"}:
            return True
        return self.links() and (
            (is_cxx and not self.options & NO_CXX_LIBRARY)
            or not CXX_LIBRARIES.isdisjoint(self.libraries)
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
    if wanted.links():
        options.append("-Wl,-z,relro,-z,now")
    if wanted.links() and not wanted.is_dynamic():
        # musl leaves a static program's RELRO writable, unless this function is linked in.
        options.append("-Wl,--undefined=__protect_relro")
    return options


def build_cxx_runtime(lib: str, name: str) -> None:
    """Only where Sysweir runs from its build tree: an installation has it."""
    build = os.path.dirname(os.path.dirname(lib))
    stamp = f"stamps/cxx-{name}"
    if os.path.exists(f"{build}/{stamp}") or not os.path.exists(f"{build}/stamps/python"):
        return
    import fcntl
    import subprocess

    with open(f"{build}/cxx.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.path.exists(f"{build}/{stamp}"):
            return
        print("sysweir-c++: building the C++ runtime, once; it takes minutes", file=sys.stderr)
        # Not what the user's own build has set, such as CXXFLAGS.
        kept = ("HOME", "JOBS", "SYSWEIR_CACHE", "XDG_CACHE_HOME")
        variables = {name: os.environ[name] for name in kept if name in os.environ}
        command = ["make", "-s", "-C", os.path.dirname(build), f"build/{stamp}"]
        variables["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin"
        if subprocess.call(command, env=variables, stdin=subprocess.DEVNULL, stdout=sys.stderr):
            raise UsageError("cannot build the C++ runtime")


def linkage_options(wanted: Invocation, shared: str) -> list[str]:
    is_pie = "-static-pie" in wanted.options or not wanted.options & {
        "-static",
        "-no-pie",
        "-nopie",
    }
    if not wanted.is_dynamic():
        return ["-static-pie" if is_pie else "-static"]
    if wanted.makes_library():
        # The kernel digests whole pages of code, so nothing that a tool may edit lies in them.
        return [f"-L{shared}", "-Wl,-z,separate-code"]
    loader = ["-Xlinker", f"--sysweir-loader={shared}/libc.so"]
    return [f"-L{shared}", "-pie" if is_pie else "-no-pie", *loader]


def policy_options(wanted: Invocation) -> list[str]:
    options = [f"-Wl,--sysweir={wanted.level}"]
    if not wanted.names_level or "-fsysweir-fallback" in wanted.options:
        options.append("-Wl,--sysweir-fallback")
    options += [f"-Wl,--sysweir-log={layer}" for layer in wanted.log_layers]
    # A build gives the same options to its libraries, which have no policy of their own.
    for names in [] if wanted.makes_library() else wanted.denied:
        options += ["-Xlinker", f"--sysweir-deny={names}"]
    return options


def clang_arguments(wanted: Invocation, lib: str) -> list[str]:
    variant = "-cfi" * (wanted.level == "cfi")
    sysroot = f"{lib}/{wanted.arch}/sysroot{variant}"
    plugin = f"{lib}/sysweir-plugin.so"
    if not os.path.isdir(sysroot):
        raise UsageError(f"there is no sysroot for {wanted.arch}: run 'make ARCH={wanted.arch}'")

    defaults = [
        f"--target={wanted.arch}-unknown-linux-musl",
        f"--sysroot={sysroot}",
        f"--gcc-toolchain={sysroot}",
        f"-resource-dir={sysroot}/clang",
        "--rtlib=compiler-rt",
        "--unwindlib=libunwind",
        "-stdlib=libc++",
        # The analysis tells data apart by its section.
        "-ffunction-sections",
        "-fdata-sections",
    ]
    if "-fhardened" in wanted.options:
        defaults += hardening_options(wanted)
    # These come last, where nothing overrides them.
    required = ["-fuse-ld=lld", f"--ld-path={lib}/ld.lld"]
    # -fno-plt would only make direct calls indirect.
    required.append("-fplt")
    if wanted.level != "none":
        required.append(f"-fpass-plugin={plugin}")
    if wanted.level == "cfi":
        required += cfi_options(wanted, plugin)
    if wanted.is_cxx or wanted.has_cxx_source:
        # The pass knows a virtual call by the names that clang gives its values.
        required.append("-fno-discard-value-names")
    if wanted.links():
        defaults.append("-Wl,--build-id")
        required += linkage_options(wanted, f"{lib}/{wanted.arch}/shared") + policy_options(wanted)
    if wanted.needs_cxx_runtime():
        build_cxx_runtime(lib, wanted.arch + variant)
        runtime = f"{lib}/{wanted.arch}/cxx{variant}"
        required += ["-stdlib++-isystem", f"{runtime}/include/c++/v1", f"-L{runtime}/lib"]
    if wanted.has_cxx_source and wanted.links() and not wanted.is_cxx:
        required += [] if wanted.options & NO_CXX_LIBRARY else ["-lc++"]
    mode = ["--driver-mode=g++"] * wanted.is_cxx
    return mode + quietly(defaults) + wanted.passed + quietly(required)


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
    name, typed = os.path.basename(os.path.realpath(sys.argv[0])), sys.argv[1:]
    if typed == ["--help"]:
        print(HELP, end="")
        return 0
    try:
        if typed == ["--version"]:
            return print_version(lib)
        expanded = expand(typed)
        args = clang_arguments(Invocation(expanded, name.endswith("++")), lib)
        if expanded != typed:
            args = [as_response_file(args)]
        # It would let the environment edit our options away.
        os.environ.pop("CCC_OVERRIDE_OPTIONS", None)
        os.execv(CLANG, [CLANG, *args])
    except (UsageError, OSError) as error:
        print(f"{name}: error: {error}", file=sys.stderr)
        return 1
