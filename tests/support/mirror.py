"""A Debian mirror in a directory, with a key of its own."""

import email.utils
import gzip
import hashlib
import shutil

from .tools import call

CONTROL = "Source: {0}\nMaintainer: Test <test@localhost>\n\nPackage: {0}\nArchitecture: any\n"
CHANGELOG = "{} ({}) unstable; urgency=low\n\n  * Test.\n\n -- Test <test@localhost>  {}\n"


class Key:
    def __init__(self, home):
        home.mkdir(mode=0o700)
        self.home, self.keyring = home, home / "keyring.gpg"
        self.gpg("--passphrase=", "--quick-generate-key", home.name, "ed25519", "sign")
        self.gpg("--output", self.keyring, "--export")

    def gpg(self, *words, **options):
        return call("gpg", "--batch", "--homedir", self.home, *words, **options).stdout

    def close(self):
        call("gpgconf", "--homedir", self.home, "--kill", "gpg-agent")


class Mirror:
    """The main archive is `debian`, and the security archive lies beside it."""

    def __init__(self, directory, key):
        self.directory, self.key = directory, key
        self.archives = {"trixie": "debian", "trixie-security": "debian-security"}
        for suite in self.archives:
            self.pool(suite).mkdir(parents=True)
            self.publish(suite)

    def pool(self, suite):
        return self.directory / self.archives[suite] / "pool"

    def publish(self, suite, key=None):
        archive = self.pool(suite).parent
        # Compressed, since apt keeps only a link to a plain one.
        index = archive / "dists" / suite / "main/source/Sources.gz"
        index.parent.mkdir(parents=True, exist_ok=True)
        plain = call("dpkg-scansources", "pool", cwd=archive).stdout.encode()
        index.write_bytes(gzip.compress(plain))
        release = (
            f"Suite: {suite}\nCodename: {suite}\nComponents: main\nArchitectures: amd64\n"
            f"Date: {email.utils.formatdate(usegmt=True)}\nSHA256:\n"
        )
        for name, data in {"Sources": plain, index.name: index.read_bytes()}.items():
            release += f" {hashlib.sha256(data).hexdigest()} {len(data)} main/source/{name}\n"
        signed = (key or self.key).gpg("--clearsign", input=release)
        (archive / "dists" / suite / "InRelease").write_text(signed)

    def add(self, suite, package, revision, files, patches=()):
        """Each patch adds an empty line to a file of its own name."""
        pool, upstream = self.pool(suite), revision.partition("-")[0]
        tree = pool / "tree"
        (tree / "debian/patches").mkdir(parents=True)
        (tree / "debian/source").mkdir()
        for name, text in files.items():
            (tree / name).write_text(text)
        tarball = f"{package}_{upstream}.orig.tar.gz"
        call(
            "tar",
            "-czf",
            tarball,
            "--mtime=@0",
            "--sort=name",
            "--exclude=debian",
            "tree",
            cwd=pool,
        )
        packaging = {
            "source/format": "3.0 (quilt)\n",
            "control": CONTROL.format(package),
            "changelog": CHANGELOG.format(
                package, revision, email.utils.formatdate(localtime=True)
            ),
            "patches/series": "".join(f"{name}.patch\n" for name in patches),
        }
        for name in patches:
            packaging[f"patches/{name}.patch"] = f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+\n"
        for name, text in packaging.items():
            (tree / "debian" / name).write_text(text)
        call("dpkg-source", "--build", "tree", cwd=pool)
        shutil.rmtree(tree)
        self.publish(suite)

    def drop_files(self, suite, revision):
        for file in self.pool(suite).glob(f"*_{revision}.*"):
            file.unlink()
