"""Which source a build takes from a mirror, which it refuses, and what it builds again."""

import os
import shutil

import pytest

from support.mirror import Key, Mirror
from support.tools import BUILD, TOP, call, inspect
from sysweir_image import archive
from sysweir_image.host import ImageError, Installation
from sysweir_image.packages import Builder, Flavour
from sysweir_image.recipe import Recipe
from sysweir_image.source import Source

MAIN, SECURITY = "trixie", "trixie-security"
FILES = {
    "hello.c": "int main(void) { return 0; }\n",
    "Makefile": "hello: hello.o\n\t$(CC) hello.o -o $@ && echo linked >>steps\n"
    "hello.o: hello.c\n\t$(CC) -c hello.c && echo compiled >>steps\n",
}
RECIPE = """suite = "trixie"
configure = ['echo configured >>steps']
build = ['make']
install = ['install hello steps "$DESTDIR$PREFIX/bin/"']
"""
HELLO = Source("hello", "hello", MAIN, {"packaging.patch": "For Debian alone"})


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    made = [Key(tmp_path_factory.mktemp("key") / name) for name in ("debian", "stranger")]
    yield made
    for key in made:
        key.close()


@pytest.fixture
def mirror(keys, tmp_path, monkeypatch):
    """This machine follows another suite, names no security archive, and trusts anything."""
    mirror = Mirror(tmp_path / "mirror", keys[0])
    mirror.add(MAIN, "hello", "1.0-9", FILES, ["packaging"])
    mirror.add(SECURITY, "hello", "1.0-10", FILES, ["packaging", "fix"])
    (tmp_path / "sources.list").write_text(f"deb file:{mirror.directory}/debian bookworm main\n")
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc::SourceList "{tmp_path}/sources.list"; Dir::Etc::SourceParts "/dev/null";\n'
        f'Dir::Etc::Trusted "{keys[1].keyring}"; Dir::Cache "{tmp_path}";\n'
        'Acquire::AllowInsecureRepositories "true"; APT::Get::AllowUnauthenticated "true";\n'
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setenv("SYSWEIR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(archive, "KEYRING", keys[0].keyring)
    return mirror


@pytest.fixture
def a_day_passes(monkeypatch):
    return lambda: monkeypatch.setattr(archive, "FRESH_SECONDS", 0)


def test_the_newest_comes_with_its_patches_but_those_left_out(mirror, tmp_path, capfd):
    assert HELLO.fetch(None) == "1.0-10" and not capfd.readouterr().err
    HELLO.unpack("1.0-10", tmp_path / "tree")
    assert (tmp_path / "tree/fix").exists() and not (tmp_path / "tree/packaging").exists()


def test_a_later_fix_is_picked_up(mirror, a_day_passes):
    assert HELLO.fetch(None) == "1.0-10"
    mirror.add(SECURITY, "hello", "1.0-11", FILES)
    assert HELLO.fetch(None) == "1.0-10"
    a_day_passes()
    assert HELLO.fetch(None) == "1.0-11"


def test_a_revision_that_has_gone_since_the_index_gives_way_to_its_successor(mirror):
    archive.Archive(MAIN, "deb-src").update()
    mirror.drop_files(SECURITY, "1.0-10")
    mirror.add(SECURITY, "hello", "1.0-11", FILES)
    assert HELLO.fetch(None) == "1.0-11"


def test_an_older_revision_stands_in_and_that_is_said(mirror, capfd):
    mirror.drop_files(SECURITY, "1.0-10")
    assert HELLO.fetch(None) == "1.0-9"
    assert "hello: the mirror lacks 1.0-10, so this is 1.0-9" in capfd.readouterr().err


def test_a_hold_outlives_the_mirrors_copy(mirror, a_day_passes):
    assert HELLO.fetch("1.0-9") == "1.0-9"
    mirror.drop_files(MAIN, "1.0-9")
    mirror.add(MAIN, "other", "1.0-1", FILES)
    a_day_passes()
    assert (HELLO.fetch("1.0-9"), HELLO.fetch(None)) == ("1.0-9", "1.0-10")
    with pytest.raises(ImageError, match=r"held to 1\.0-8, which is neither .* lists: 1\.0-10"):
        HELLO.fetch("1.0-8")


def test_without_the_mirror_the_cache_serves_and_that_is_said(mirror, a_day_passes, capfd):
    HELLO.fetch(None)
    shutil.rmtree(mirror.directory)
    a_day_passes()
    assert HELLO.fetch(None) == "1.0-10" and "may be out of date" in capfd.readouterr().err


def test_a_changed_file_is_refused(mirror):
    (file,) = mirror.pool(SECURITY).glob("*.debian.tar.*")
    file.write_bytes(file.read_bytes()[::-1])
    with pytest.raises(ImageError, match=r"hello 1\.0-10 is not what Debian signed"):
        HELLO.fetch(None)
    assert not HELLO.files("1.0-10").exists()


@pytest.mark.parametrize("suite", [MAIN, SECURITY])
def test_an_index_with_another_signature_is_refused(mirror, keys, suite):
    mirror.publish(suite, keys[1])
    with pytest.raises(ImageError, match=f"an index of {suite} that Debian has signed"):
        HELLO.fetch(None)


def test_a_mirror_without_security_fixes_is_refused(mirror):
    shutil.rmtree(mirror.directory / "debian-security")
    with pytest.raises(ImageError, match=f"an index of {SECURITY}"):
        HELLO.fetch(None)


@pytest.mark.parametrize(
    ("revisions", "message"), [("msul=1", "did you mean 'musl'?"), ("musl", "must be like")]
)
def test_a_mistyped_hold_is_no_hold_ignored(revisions, message):
    environment = {**os.environ, "SYSWEIR_REVISIONS": revisions}
    assert message in call(TOP / "scripts/source.py", "musl", env=environment, status=1).stderr


@pytest.mark.only("x86_64")
def test_a_new_linker_links_again_and_a_new_compiler_starts_over(arch, mirror, tmp_path):
    lib = tmp_path / "installed/lib/sysweir"
    ignored = shutil.ignore_patterns("aarch64", "kernel*")
    shutil.copytree(BUILD / "lib/sysweir", lib, symlinks=True, ignore=ignored)
    (tmp_path / "installed/bin").mkdir()
    shutil.copy(BUILD / "bin/sysweir-cc", tmp_path / "installed/bin")
    (tmp_path / "hello.toml").write_text(RECIPE)

    def steps_after_changing(*names, held=()):
        for name in names:
            with (lib / name).open("ab") as file:
                file.write(b"\n")
        recipes = {"hello": Recipe.load(tmp_path / "hello.toml")}
        root = Builder(Installation(lib), recipes, dict(held)).build("hello", Flavour(arch, "flow"))
        assert inspect(root / "usr/bin/hello")["layers"] == ["origin", "flow"]
        return (root / "usr/bin/steps").read_text().split()

    whole = ["configured", "compiled", "linked"]
    assert steps_after_changing() == steps_after_changing() == whole
    assert steps_after_changing("ld.lld") == [*whole, "linked"]
    assert steps_after_changing("sysweir-plugin.so") == whole
    assert steps_after_changing("ld.lld") == [*whole, "linked"]
    assert steps_after_changing(held={"hello": "1.0-9"}) == whole
