"""Libraries that are opened by a name known only at run time, found from the root."""

import shutil

import pytest

from support.roots import MARKS, System
from support.stock import LOADERS, calls_of, extract, gcc, glibc_file, write_json
from support.tools import SYSEMBED, call, inspect

LIBRARIES = "/usr/lib/x86_64-linux-gnu"
LOAD = """void load(const char *name) {
      char path[99];
      sprintf(path, FORMAT, name);
      ((int (*)(void))dlsym(dlopen(path, RTLD_NOW), SYMBOL))();
    }"""


@pytest.fixture
def system(tmp_path):
    return System(tmp_path / "root")


def loader(form="%s%%", symbol="name"):
    return LOAD.replace("FORMAT", f'"{form}"').replace("SYMBOL", symbol)


def with_library(system, name, text, *flags):
    library = system.library(f"{LIBRARIES}/{name}", text, *flags)
    return system.program(
        "/usr/bin/p", "load(words[1]);", library, f"-Wl,-rpath-link={library.parent}"
    )


def marks(system, *options):
    policy = extract("/usr/bin/p", "--root", system.root, *options)
    assert policy["complete"], policy["gaps"]
    assert options or policy["assumed"]
    return set(MARKS) & set(policy["syscalls"])


@pytest.mark.parametrize("form", ["/opt/app/%s.so", "/opt/app:%s", "/a/b:/opt/app/../app/?.so;%s"])
def test_a_directory_among_its_strings(system, form, tmp_path):
    system.program("/usr/bin/p", "load(words[1]);", before=loader(form))
    system.plugin("/opt/app/one.so", "acct")
    system.plugin("/opt/other/two.so", "swapon")
    assert marks(system) == {"acct"}

    policy = write_json(tmp_path / "p.json", extract("/usr/bin/p", "--root", system.root))
    check = (SYSEMBED, "inspect", "--check", "--root", system.root, policy)
    assert "assumed   p loads only these: /opt/app" in call(*check).stdout
    system.plugin("/opt/app/new.so", "syncfs")
    assert "stale" in call(*check, status=1).stdout
    assert marks(system) == {"acct", "syncfs"}


def test_a_set_that_rests_on_assumptions_does_not_kill(system, tmp_path):
    system.program("/usr/bin/p", "load(words[1]);", before=loader("/opt/app/%s.so"))
    embed = (SYSEMBED, "embed", "/usr/bin/p", "--root", system.root, "-o", tmp_path / "out")
    call(*embed)
    assert inspect(tmp_path / "out")["filters"][0]["actions"] == ["errno"]
    call(*embed, "--dl-file", write_json(tmp_path / "dl.json", []))
    assert inspect(tmp_path / "out")["filters"][0]["actions"] == ["kill"]


def test_a_directory_that_is_empty_today(system, tmp_path):
    system.program("/usr/bin/p", "load(words[1]);", before=loader("/usr/lib/app/plugins/%s"))
    assert marks(system) == set()
    policy = write_json(tmp_path / "p.json", extract("/usr/bin/p", "--root", system.root))
    system.plugin("/usr/lib/app/plugins/deep/one.so", "acct")
    call(SYSEMBED, "inspect", "--check", "--root", system.root, policy, status=1)
    assert marks(system) == {"acct"}


def test_a_plugin_that_imports_the_programs_symbols(system):
    system.program(
        "/usr/bin/p", "load(words[1]);", "-rdynamic", before=f"void serve() {{}} {loader()}"
    )
    system.plugin("/usr/lib/far/away/own.so", "acct", "serve();")
    system.plugin("/usr/lib/far/away/other.so", "swapon")
    assert marks(system) == {"acct"}


def test_a_plugin_that_exports_what_a_library_looks_up(system):
    with_library(system, "libhost.so.1", loader(symbol='"init"'))
    system.plugin("/usr/lib/far/own.so", "acct")
    system.library("/usr/lib/far/other.so", "int other(void) { return swapon(0, 0); }")
    assert marks(system) == {"acct"}


NOTE = r"""__asm__(".section .note.dlopen,\"a\",@note; .long 4, 28, 0x407c0c0a; .asciz \"FDO\";"
    ".asciz \"[{\\\"soname\\\":[\\\"libx.so.1\\\"]}]\"; .balign 4; .text");"""


@pytest.mark.parametrize("naming", [NOTE, 'const char *volatile name = "libx.so.1";'])
def test_a_library_that_it_names(system, naming):
    system.program("/usr/bin/p", "load(words[1]);", before=f"{naming}\n{loader()}")
    system.plugin(f"{LIBRARIES}/libx.so.1", "acct")
    system.plugin(f"{LIBRARIES}/liby.so.1", "swapon")
    assert marks(system) == {"acct"}


def test_symbols_that_it_names(system):
    names = 'const char *volatile names[] = {"acct", "no such"};'
    system.program("/usr/bin/p", "((int (*)(int))dlsym(0, names[count]))(0);", before=names)
    assert marks(system) == {"acct"}


@pytest.mark.parametrize(
    ("library", "configuration", "takes_all"),
    [
        ("libpam.so.0", "/etc/pam.d/login", False),
        ("libp11-kit.so.0", "/usr/share/p11-kit/modules/own.module", False),
        ("libcrypto.so.3", "/etc/ssl/openssl.cnf", True),
        ("libkrb5support.so.0", "/etc/krb5.conf", True),
    ],
)
def test_what_a_librarys_configuration_names(system, library, configuration, takes_all):
    with_library(system, library, loader(f"{LIBRARIES}/own/%s"))
    system.plugin(f"{LIBRARIES}/own/listed.so", "acct")
    system.plugin(f"{LIBRARIES}/own/unlisted.so", "swapon")
    system.plugin("/srv/far.so", "syncfs")
    system.write(configuration, "auth required listed.so\r\n# unlisted.so\nmodule = /srv/far.so")
    assert marks(system) == {"acct", "syncfs", *["swapon"] * takes_all}


def test_a_new_file_of_configuration_makes_it_stale(system, tmp_path):
    with_library(system, "libcrypto.so.3", loader(f"{LIBRARIES}/own/%s"))
    system.write("/etc/ssl/openssl.cnf", "")
    policy = write_json(tmp_path / "p.json", extract("/usr/bin/p", "--root", system.root))
    check = (SYSEMBED, "inspect", "--check", "--root", system.root, policy)
    call(*check)
    system.write("/etc/ssl/more.cnf", "module = /srv/far.so")
    assert "stale" in call(*check, status=1).stdout


@pytest.mark.parametrize(
    "library", ["libgmodule-2.0.so.0", "libltdl.so.7", "libkrb5support.so.0", "libxml2.so.2"]
)
def test_a_library_that_loads_for_its_users(system, library):
    general = system.library(
        f"{LIBRARIES}/{library}", loader().replace("void load", "void open_module")
    )
    user = 'void load(char *name) { chdir("/usr/lib/user/modules"); open_module(name); }'
    with_library(system, "libuser.so.1", user, general)
    system.plugin("/usr/lib/user/modules/one.so", "acct")
    assert marks(system) == {"acct"}


@pytest.mark.parametrize("library", ["libseccomp.so.2", "libother.so.2"])
def test_a_number_that_a_library_keeps_in_a_variable(system, library):
    with_library(system, library, "volatile int number; void load(void) { syscall(number); }")
    policy = extract("/usr/bin/p", "--root", system.root)
    assert policy["complete"] == ("seccomp" in policy["syscalls"]) == ("seccomp" in library)


def test_a_gap_suggests_candidates_and_a_list_takes_them(system, tmp_path):
    system.program("/usr/bin/viewer", "load(words[1]);", before=loader())
    system.path("/usr/bin/p").symlink_to("viewer")
    system.plugin("/usr/lib/viewer-2/a.so", "acct")
    system.plugin("/usr/lib/viewer-2/more/b.so", "swapon")
    gaps = extract("/usr/bin/viewer", "--root", system.root)["gaps"]
    assert "calls dlopen" in gaps[0] and "it may mean /usr/lib/viewer-2" in gaps[0]

    def listing(path):
        return "--dl-file", write_json(tmp_path / "dl.json", [{"path": path}])

    assert marks(system, *listing("/usr/lib/viewer-2")) == {"acct", "swapon"}
    assert marks(system, *listing("/usr/lib/viewer-*/*.so")) == {"acct"}
    options = ("/usr/bin/p", "--root", system.root, *listing("/usr/lib/*.none"))
    assert "has no library" in call(SYSEMBED, "extract", *options, status=2).stderr


@pytest.mark.only("x86_64")
def test_a_pattern_means_the_roots_files_before_this_machines(arch, tmp_path):
    root, place = tmp_path / "root", tmp_path / "plugins"
    for directory, name in {place: "vhangup", root / str(place)[1:]: "syncfs"}.items():
        directory.mkdir(parents=True)
        gcc(arch, f"void run(void) {{ {name}(0); }}", directory / "one.so", "-shared", "-fPIC")
    for name in ("libc.so.6", LOADERS[arch]):
        shutil.copy(glibc_file(arch, name), root)
    source = 'int main(int count, char **words) { dlsym(dlopen(words[1], 1), "run"); }'
    flags = (f"-Wl,--dynamic-linker=/{LOADERS[arch]},-rpath=/",)
    program = gcc(arch, source, root / "program", *flags)
    listed = write_json(tmp_path / "dl.json", [{"path": f"{place}/*.so"}])
    calls = calls_of(program, "--root", root, "--dl-file", listed)
    assert calls & {"vhangup", "syncfs"} == {"syncfs"}
