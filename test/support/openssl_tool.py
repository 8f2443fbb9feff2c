"""Each OpenSSL release's command, and the algorithms' names there."""

import os
import re
import socket
import sys
import sysconfig
from pathlib import Path

from OpenSSL import SSL

from lab import HASHGROVE, ROOT, TOOLS, run
from machine import need, other_build

SETS = [f"{h}-{bits}{v}" for h in ("SHA2", "SHAKE") for bits in (128, 192, 256) for v in "sf"]
TLS_NAMES = {name: "slhdsa_" + name.lower().replace("-", "_") for name in SETS}
RELEASES = ("system", "3.2", "3.4", "3.5", "3.6", "4.0")


def prehash_name(name):
    weak = "128" in name
    digest = ("SHA256", "SHA512") if name.startswith("SHA2") else ("SHAKE128", "SHAKE256")
    return f"SLH-DSA-{name}-WITH-{digest[0 if weak else 1]}"


def independent_client(port, certificate):
    """pyOpenSSL has its own OpenSSL, and none of our code. It offers SLH-DSA when asked to."""
    context = SSL.Context(SSL.TLS_CLIENT_METHOD)
    schemes = ":".join(["ECDSA+SHA256", *TLS_NAMES.values()])
    assert SSL._lib.SSL_CTX_set1_sigalgs_list(context._context, schemes.encode()) == 1
    context.load_verify_locations(str(certificate))
    context.set_verify(SSL.VERIFY_PEER)
    client = SSL.Connection(context, socket.create_connection(("127.0.0.1", port)))
    client.set_connect_state()
    return client


class OpenSsl:
    """One release's command, run in a folder: with Hashgrove, or as it ships."""

    def __init__(self, release, folder, *, stock=False):
        self.release, self.folder = release, folder
        prefix = Path("/usr") if release == "system" else need(TOOLS / f"openssl-{release}")
        multiarch = sysconfig.get_config_var("MULTIARCH") if release == "system" else ""
        self.libraries = prefix / "lib" / multiarch
        self.hashgrove = (
            need(other_build("openssl-4.0") / "bin/hashgrove") if release == "4.0" else HASHGROVE
        )
        self.config = folder / f"{release}-{'stock' if stock else 'hashgrove'}.cnf"
        self.config.write_text("" if stock else run(self.hashgrove, "config").stdout)
        path = f"{self.hashgrove.parent}:{prefix / 'bin'}:{os.environ['PATH']}"
        self.env = {**os.environ, "OPENSSL_CONF": str(self.config), "PATH": path}
        self.env["XDG_STATE_HOME"] = str(folder / "state")
        # The default store, but by name, since a temporary folder may be in memory.
        self.env["HASHGROVE_KEYS"] = str(folder / "state/hashgrove/keys")
        self.version = tuple(map(int, re.search(r"(\d+)\.(\d+)", self("version").stdout).groups()))

    def __call__(self, words, *more, env=None, **options):
        env = {**self.env, **(env or {})}
        return run("openssl", *words.split(), *more, env=env, cwd=self.folder, **options)

    def error(self, words, *more, **options):
        result = self(words, *more, check=False, **options)
        assert result.returncode == 1, result
        return result.stdout + result.stderr

    def shell(self, script):
        return run("bash", "-euo", "pipefail", "-c", script, env=self.env, cwd=self.folder)

    def program(self, name, *arguments, env=None):
        """One of test/evp, which calls this release's libraries."""
        script, env = ROOT / f"test/support/evp/{name}.py", {**self.env, **(env or {})}
        return run(
            sys.executable, script, self.libraries, *arguments, env=env, cwd=self.folder
        ).stdout

    def assert_hashgrove_runs(self, words, *more):
        """A service that is not there makes a command fail only if its work is Hashgrove's."""
        absent = {"HASHGROVE_BACKEND": "service", "HASHGROVE_SERVICE": str(self.folder / "absent")}
        assert "the service is not listening" in self.error(words, *more, env=absent)
