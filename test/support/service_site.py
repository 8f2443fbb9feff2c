"""A service with held keys, and its other users."""

import json
import os
import struct
import subprocess
from contextlib import contextmanager, suppress

from key_tool import FAST
from lab import HASHGROVE, run, running, wait_for
from wire import HELLO, connect

AS_NOBODY = {"user": "nobody", "group": "nogroup", "extra_groups": []}


class Site:
    """A service with a store and an audit log, and clients that have no store of their own."""

    def __init__(self, lab):
        self.lab = lab
        self.audit = lab.folder / "audit.log"
        self.holder = lab.environment(keys=lab.keys, backend="cpu")
        self.client = lab.environment(service=lab.socket, keys=lab.folder / "none")
        self.message = lab.folder / "message"
        self.message.write_bytes(b"firmware")

    def command(self, *words, env=None, **options):
        return run(HASHGROVE, *words, env=env or self.client, cwd=self.lab.folder, **options)

    def new_key(self, algorithm=FAST):
        """Writes key.pem, and returns the key's id."""
        (self.lab.folder / "key.pem").unlink(missing_ok=True)
        before = self.ids()
        self.command("key", "new", "--algorithm", algorithm, "--out", "key.pem", env=self.holder)
        return bytes.fromhex((self.ids() - before).pop())

    def ids(self):
        return {key["id"] for key in self.listed()} if self.lab.keys.exists() else set()

    def listed(self):
        return json.loads(self.command("key", "list", "--json", env=self.holder).stdout)

    def serving(self, *options):
        return self.lab.service(self.holder, "--audit", self.audit, *options, right="--allow")

    def sign(self, **options):
        return self.command("sign", "--key", "key.pem", "message", check=False, **options)

    def expect_signs(self):
        assert (result := self.sign()).returncode == 0, result.stderr
        self.command("verify", "--key", "key.pem", "message")

    def lines(self):
        return [json.loads(line) for line in self.audit.read_text().splitlines()]

    @contextmanager
    def conversation(self):
        with connect(self.lab) as client, client.makefile("rb") as stream:
            client.sendall(HELLO)
            assert stream.read(16) == HELLO

            def exchange(data):
                with suppress(BrokenPipeError):  # it may have answered, and closed
                    client.sendall(data)
                while (header := struct.unpack("<IBBHI", stream.read(12)))[1] == 5:
                    pass
                return header[1], header[2], stream.read(header[4])

            yield exchange


@contextmanager
def acting_as(user):
    """The service learns who connected, so a connection that is made here stays that user's."""
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)


@contextmanager
def serving(site, *options, env=None):
    serve = (HASHGROVE, "serve", "--socket", site.lab.socket, *options)
    with running(*serve, env=env or site.holder, stderr=subprocess.DEVNULL):
        wait_for(site.lab.status, "the service")
        yield
