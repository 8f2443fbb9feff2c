"""`hashgrove` with a key store of its own, and what else its tests share."""

import json
import os
import pty
import subprocess
import threading
from contextlib import contextmanager, suppress

from lab import HASHGROVE, run

FAST = "SLH-DSA-SHA2-128f"
LMS = "LMS_SHA256_M24_H5/LMOTS_SHA256_N24_W4"
XMSS = "XMSS-SHA2_10_256"
NOBODY = 65534


def run_on_a_terminal(command, **options):
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen(command, stderr=terminal, **options) as process:
        os.close(terminal)
        with suppress(OSError):  # which is how a terminal ends
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    return process.returncode, shown


@contextmanager
def being_written(path):
    """A large file that changes a thousand times a second."""
    done = threading.Event()
    with path.open("wb", buffering=0) as file:
        file.truncate(256 << 20)

        def scribble():
            while not done.wait(0.001):
                os.pwrite(file.fileno(), os.urandom(8), 0)

        writer = threading.Thread(target=scribble)
        writer.start()
        try:
            yield
        finally:
            done.set()
            writer.join()


class KeyTool:
    def __init__(self, folder, store="keys"):
        self.folder = folder
        self.store = folder / store
        self.env = {"HASHGROVE_KEYS": str(self.store), "PATH": os.environ["PATH"]}
        (folder / "file").write_text("hello")

    def __call__(self, words, *more, status=0, env=None, under=(), program=HASHGROVE, **options):
        env = {**self.env, **(env or {})}
        command = [*under, program, *words.split(), *more]
        result = run(*command, cwd=self.folder, env=env, check=False, **options)
        assert status is None or result.returncode == status, result.stderr
        return result

    def error(self, words, *more, **options):
        return self(words, *more, status=2, **options).stderr

    def start(self, words, **options):
        return subprocess.Popen(
            [HASHGROVE, *words.split()], cwd=self.folder, env=self.env, **options
        )

    def new(self, algorithm, out="key.ref"):
        return self("key new --algorithm", algorithm, "--out", out).stdout.strip()

    def listed(self, **options):
        return json.loads(self("key list --json", **options).stdout)

    def only_key(self, **options):
        (key,) = self.listed(**options)
        return key

    def file(self, suffix):
        (path,) = self.store.glob(f"*.{suffix}")
        return path

    def contents(self):
        return {path.name: path.read_bytes() for path in self.store.glob("*")}

    def sign(self, key="key.ref", **options):
        """Returns a signature that has been verified."""
        self(f"sign --key {key} file", **options)
        self(f"verify --key {key} file")
        return (self.folder / "file.sig").read_bytes()

    def index(self, key="key.ref", **options):
        """Signs with an LMS key, and returns the index that it took."""
        return int.from_bytes(self.sign(key, **options)[4:8], "big")

    def with_faults(self, words, fault, **options):
        """Runs a command again and again, with the fault at each call that changes the store."""
        for call in ("pwrite64", "fsync", "renameat", "unlinkat"):
            for turn in range(1, 100):
                log = self.folder / "calls"
                tracer = ["strace", "-o", log, f"-etrace={call}"]
                tracer.append(f"-einject={call}:{fault}:when={turn}")
                result = self(words, under=tracer, status=None, **options)
                yield result
                if "INJECTED" not in log.read_text() and result.returncode >= 0:
                    break
