"""Every front end, with every kind of key and route: the same bytes, or the same cause."""

import os
import shutil
from contextlib import contextmanager, nullcontext

import pytest

from key_tool import FAST, LMS, XMSS
from lab import HASHGROVE, ROOT, run
from openssl_tool import prehash_name
from python_package import SITE, python

PREHASH = prehash_name("SHA2-128f")
GENERATE = {
    FAST: (FAST, 48),
    PREHASH: (PREHASH, 48),
    LMS: (f"HSS -pkeyopt set:{LMS}", 40),
    XMSS: (f"XMSS -pkeyopt set:{XMSS}", 96),
}
FILE_ROUTES = [(name, route) for name in (FAST, PREHASH) for route in ("file", "file, service")]
HELD_ROUTES = [(name, route) for name in GENERATE for route in ("store", "store, service")]
# The package hands its arguments to the C API's hashgrove_key_sign(), so this is both.
PYTHON = """
import sys, hashgrove
from pathlib import Path
key = hashgrove.load_pem_private_key(Path("key.pem").read_bytes())
message, context = Path("message").read_bytes(), sys.argv[1].encode() or None
signature = key.sign(message, context=context, deterministic=True)
key.public_key().verify(signature, message, context=context)
Path("out").write_bytes(signature)
"""


class Site:
    def __init__(self, lab, algorithm, route):
        self.lab, self.algorithm, self.route = lab, algorithm, route
        self.holder = lab.environment(keys=lab.keys, backend="cpu")
        remote = lab.environment(service=lab.socket, keys=lab.folder / "none")
        self.env = dict(remote if "service" in route else self.holder)
        self.front_ends = (self.command, self.pipe, self.openssl, self.python)

    def key(self, *words):
        run(HASHGROVE, "key", *words, env=self.holder, cwd=self.lab.folder)

    def new_key(self):
        """Always the same one, in an empty store, so that a stateful key starts at index 0."""
        for folder in self.lab.folder.glob("keys*"):
            shutil.rmtree(folder)
        words, size = GENERATE[self.algorithm]
        seed = f"-pkeyopt hexseed:{bytes(range(size)).hex()}"
        self.lab.openssl(
            *f"genpkey -algorithm {words} {seed} -out key.pem".split(), env=self.holder
        )
        if self.algorithm in (LMS, XMSS):
            self.key("adopt", "key.pem", "--count", "0")
        elif "store" in self.route:
            (self.lab.folder / "key.pem").rename(self.lab.folder / "private.pem")
            self.key("import", "--key", "private.pem", "--out", "key.pem")

    def serving(self, *options):
        return self.lab.service(self.holder, *options) if "service" in self.route else nullcontext()

    def run(self, *words, **options):
        return run(*words, env=self.env, cwd=self.lab.folder, check=False, **options)

    def command(self, context, name="message", under=()):
        words = ("--deterministic", "--key", "key.pem", "--context", context, "--signature", "out")
        return self.run(*under, HASHGROVE, "sign", *words, name)

    def pipe(self, context):
        return self.command(context, "-", ("sh", "-c", 'cat message | "$@"', "sh"))

    def openssl(self, context):
        options = ["-sigopt", "deterministic:1"] + ["-sigopt", f"context-string:{context}"] * bool(
            context
        )
        if self.algorithm != PREHASH:
            options = [word.replace("-sigopt", "-pkeyopt") for word in options]
            words = ("pkeyutl", "-sign", "-rawin", "-inkey", "key.pem", "-in", "message")
            return self.run("openssl", *words, *options, "-out", "out")
        return self.run("openssl", "dgst", "-sign", "key.pem", *options, "-out", "out", "message")

    def python(self, context):
        env = {**self.env, "PYTHONPATH": SITE}
        return python("-c", PYTHON, context, env=env, cwd=self.lab.folder, check=False)

    def signature(self, front_end, context):
        out = self.lab.folder / "out"
        out.unlink(missing_ok=True)
        assert (result := front_end(context)).returncode == 0, result.stderr
        return out.read_bytes()

    def expect_cause(self, cause, context=""):
        out = self.lab.folder / "out"
        for front_end in self.front_ends:
            result = front_end(context)
            assert result.returncode > 0, front_end
            assert cause in result.stderr, front_end
            assert not out.exists() or out.read_bytes() == b""

    @contextmanager
    def setting(self, name, value):
        self.env[name] = value
        yield
        del self.env[name]


@pytest.mark.parametrize(("algorithm", "route"), FILE_ROUTES + HELD_ROUTES)
def test_all_give_the_same_bytes(tls, algorithm, route):
    site = Site(tls, algorithm, route)
    plain = Site(tls, algorithm, "file")
    stateful = algorithm in (LMS, XMSS)
    context = "" if stateful else "release"
    with site.serving():
        for size in (1, 200_000):
            (tls.folder / "message").write_bytes(os.urandom(size))
            plain.new_key()
            expected = plain.signature(plain.command, context)
            verify = ("verify", "--key", "key.pem", "--context", context, "--signature", "out")
            assert plain.run(HASHGROVE, *verify, "message").returncode == 0
            for front_end in site.front_ends:
                if stateful or front_end == site.command:
                    site.new_key()
                assert site.signature(front_end, context) == expected, front_end
        if "service" in route:
            assert tls.status()["signatures"] == 2 * len(site.front_ends)


@pytest.mark.full
def test_so_does_a_key_of_sp_800_230(tls):
    shutil.copytree(ROOT / "test/data/store-v1/keys", tls.keys)
    run("chmod", "-R", "go=", tls.keys)
    shutil.copy(ROOT / "test/data/store-v1/draft.ref", tls.folder / "key.pem")
    (tls.folder / "message").write_bytes(os.urandom(200_000))
    signatures = set()
    for route in ("store", "store, service"):
        site = Site(tls, "SLH-DSA-SHA2-128-24", route)
        with site.serving():
            signatures |= {site.signature(each, "v1") for each in site.front_ends[1:]}
    assert len(signatures) == 1


@pytest.mark.parametrize("size", [1, 200_000])
@pytest.mark.parametrize(("algorithm", "route"), FILE_ROUTES + HELD_ROUTES)
def test_all_give_the_same_cause(tls, algorithm, route, size):
    site = Site(tls, algorithm, route)
    (tls.folder / "message").write_bytes(bytes(size))
    site.new_key()
    stateful = algorithm in (LMS, XMSS)
    if "service" in route:
        with site.serving("--audit", "/dev/full"):
            site.expect_cause("writing the audit log: No space left on device")
    with site.serving():
        site.expect_cause("longer than 255 bytes", "x" * 256)
        with site.setting("HASHGROVE_MASKING", "on"):
            site.expect_cause("refused by the settings")
        if stateful:
            site.expect_cause("takes no context string", "v1")
            site.key("adopt", "key.pem", "--count", "1024", "--force")
            site.expect_cause("is spent")
        if "store" in route:
            site.key("deny", "key.pem", os.geteuid())
            site.expect_cause(f"does not allow user {os.geteuid()}")
            site.key("delete", "key.pem")
            site.expect_cause("has no key")
