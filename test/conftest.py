import os
import re
import socket
import sys
import sysconfig
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest
from OpenSSL import SSL

from lab import BUILD, HASHGROVE, ROOT, SYSTEM_NGINX, TOOLS, Lab, run

SETS = [f"{h}-{bits}{v}" for h in ("SHA2", "SHAKE") for bits in (128, 192, 256) for v in "sf"]
TLS_NAMES = {name: "slhdsa_" + name.lower().replace("-", "_") for name in SETS}
RELEASES = ("system", "3.2", "3.4", "3.5", "3.6", "4.0")
VECTORS = Path(os.environ.get("HG_TEST_VECTORS", ROOT / "../shared/vectors"))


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


def other_build(name):
    return BUILD.with_name(f"{BUILD.name}-{name}")


def need(path):
    if not path.exists():
        pytest.skip(f"{path} is not there")
    return path


@cache
def has_gpu():
    return "device 0" in run(HASHGROVE, "info").stdout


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
        script, env = ROOT / f"test/evp/{name}.py", {**self.env, **(env or {})}
        return run(
            sys.executable, script, self.libraries, *arguments, env=env, cwd=self.folder
        ).stdout

    def assert_hashgrove_runs(self, words, *more):
        """A service that is not there makes a command fail only if its work is Hashgrove's."""
        absent = {"HASHGROVE_BACKEND": "service", "HASHGROVE_SERVICE": str(self.folder / "absent")}
        assert "the service is not listening" in self.error(words, *more, env=absent)


@pytest.fixture(params=RELEASES)
def openssl(request, tmp_path):
    return OpenSsl(request.param, tmp_path)


@pytest.fixture
def system(tmp_path):
    return OpenSsl("system", tmp_path)


@pytest.fixture
def stock(tmp_path):
    return OpenSsl("4.0" if (TOOLS / "openssl-4.0").exists() else "3.6", tmp_path, stock=True)


@pytest.fixture
def lab():
    with closing(Lab()) as laboratory:
        yield laboratory


@pytest.fixture
def tls(lab):
    need(lab.prefix)
    need(SYSTEM_NGINX)
    return lab


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if (
        report.skipped
        and os.environ.get("HG_TEST_STRICT")
        and not re.search("no GPU|processor lacks", str(report.longrepr))
    ):
        report.outcome = "failed"
        report.longrepr = f"in CI only GPU tests may skip: {report.longrepr}"
    return report
