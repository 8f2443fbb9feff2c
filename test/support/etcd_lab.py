"""A one-member etcd on loopback, and signers that keep their keys in it."""

import base64
import json
import os
import shutil
import subprocess
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from key_tool import KeyTool
from lab import HASHGROVE, free_port, run, running, wait_for
from machine import need


def etcd_program():
    return need(Path(shutil.which("etcd") or "/usr/bin/etcd"))


def etcdctl(*words, wrapper=()):
    return run(*wrapper, "etcdctl", *words, env={"PATH": os.environ["PATH"], "ETCDCTL_API": "3"})


class Etcd:
    def __init__(self, folder):
        self.folder = folder
        self.url, self.peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.cluster = (
            f"--initial-cluster=default={self.peer}",
            f"--initial-advertise-peer-urls={self.peer}",
        )
        self.data = folder / "etcd"
        self.store_key = folder / "store.key"
        self.store_key.write_bytes(os.urandom(32))
        self.store_key.chmod(0o600)
        self.stack = ExitStack()
        self.process = None

    def start(self, *options):
        command = (
            etcd_program(),
            f"--data-dir={self.data}",
            f"--listen-peer-urls={self.peer}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            *self.cluster,
            *options,
        )
        self.process = self.stack.enter_context(running(*command, stderr=subprocess.DEVNULL))

        def answers():
            with suppress(OSError):
                return self.call("range", key=b"x")

        wait_for(answers, "etcd")

    def close(self):
        if self.process:
            self.process.kill()
        self.stack.close()

    def call(self, method, **fields):
        body = {name: base64.b64encode(value).decode() for name, value in fields.items()}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return json.load(direct.open(f"{self.url}/v3/kv/{method}", json.dumps(body).encode(), 30))

    def entries(self, prefix="hashgrove/"):
        pairs = self.call("range", key=prefix.encode(), range_end=prefix.encode() + b"~").get(
            "kvs", []
        )
        return {base64.b64decode(pair["key"]): base64.b64decode(pair["value"]) for pair in pairs}

    def revision(self):
        return int(self.call("range", key=b"x")["header"]["revision"])

    def snapshot(self):
        etcdctl("--endpoints", self.url, "snapshot", "save", self.folder / "snapshot")

    def restore(self):
        self.close()
        shutil.rmtree(self.data)
        etcdctl(
            "snapshot",
            "restore",
            self.folder / "snapshot",
            f"--data-dir={self.data}",
            *self.cluster,
        )
        self.start()


class Signer(KeyTool):
    """A machine of its own. Its commands go to etcd, or with `client` to its service."""

    def __init__(self, etcd, name):
        (etcd.folder / name).mkdir()
        super().__init__(etcd.folder / name)
        self.socket = self.folder / "sign.sock"
        self.log = self.folder / "service.log"
        self.client = {"HASHGROVE_SERVICE": str(self.socket), "HASHGROVE_KEYS": ""}
        self.env |= {
            "HASHGROVE_KEYS": f"etcd:{etcd.url}",
            "HASHGROVE_STORE_KEY": str(etcd.store_key),
            "HASHGROVE_BACKEND": "cpu",
            "HASHGROVE_SYSLOG": "off",
            "XDG_STATE_HOME": str(self.folder / "state"),
        }
        self.client["HASHGROVE_BACKEND"] = "auto"

    def status(self):
        return json.loads(self("status --json --socket", self.socket, status=None).stdout or "{}")

    @contextmanager
    def serving(self, *options):
        serve = (HASHGROVE, "serve", "--socket", self.socket, *options)
        with self.log.open("w") as log, running(*serve, env=self.env, stderr=log) as service:
            wait_for(self.status, "the service")
            yield service

    def reference(self, label):
        self("key reference", label, "--out", "key.ref")
