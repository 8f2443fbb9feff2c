#!/usr/bin/env python3
"""A signer with its keys in a one-member etcd on loopback, beside one with a folder."""

import argparse
import base64
import hashlib
import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from statistics import median
from typing import Any
from urllib.request import ProxyHandler, build_opener

from lab import (
    HASHGROVE,
    Lab,
    free_port,
    is_listening,
    resident_kib,
    run,
    running,
    wait_for,
)

FAST = "SLH-DSA-SHA2-128f"
LMS = "LMS_SHA256_M24_H15/LMOTS_SHA256_N24_W4"


@contextmanager
def etcd(lab: Lab) -> Iterator[str]:
    port, peer = free_port(), f"http://127.0.0.1:{free_port()}"
    url = f"http://127.0.0.1:{port}"
    options = [f"--{name}-client-urls={url}" for name in ("listen", "advertise")]
    options += [f"--{name}-peer-urls={peer}" for name in ("listen", "initial-advertise")]
    with running(
        "etcd",
        *options,
        f"--initial-cluster=default={peer}",
        cwd=lab.folder,
        stderr=subprocess.DEVNULL,
    ):
        wait_for(lambda: is_listening(port), "etcd")
        yield url


def ask(url: str, method: str, request: dict[str, Any]) -> Any:
    text = json.dumps(request, default=lambda value: base64.b64encode(value).decode())
    return json.load(build_opener(ProxyHandler({})).open(f"{url}/v3/kv/{method}", text.encode()))


def add_fillers(url: str, count: int) -> None:
    """Copies of a FIPS 205 key's record under other public keys. Their secrets do not open."""
    prefix = b"hashgrove/store/key/"
    pairs = ask(url, "range", {"key": prefix, "range_end": prefix + b"~"})["kvs"]
    values = (base64.b64decode(pair["value"]) for pair in pairs)
    entry = next(value for value in values if FAST.encode() in value)
    start = entry.index(FAST.encode()) + len(FAST) + 1
    for first in range(0, count, 100):
        puts = []
        for _ in range(min(100, count - first)):
            public = os.urandom(32)
            record = entry[8:start] + public + entry[start + 32 : -32]
            name = prefix + hashlib.sha256(FAST.encode() + b"\0" + public).hexdigest().encode()
            value = entry[:8] + record + hashlib.sha256(record).digest()
            puts.append({"request_put": {"key": name, "value": value}})
        ask(url, "txn", {"success": puts})


def async_rate(lab: Lab, key: str, options: argparse.Namespace) -> float:
    words = f"bench --json --backend service --op sign --batch async --warm {options.seconds}"
    words += f" --seconds {options.seconds} --set SHA2-128f --key {key}"
    client = lab.environment(service=lab.socket)
    report = run(HASHGROVE, *words.split(), env=client, cwd=lab.folder).stdout
    return float(json.loads(report)["results"][0]["per_second"])


def file_rate(lab: Lab, key: str, options: argparse.Namespace) -> float:
    files = [lab.folder / f"file{number}" for number in range(options.files)]
    for file in files:
        file.write_text(file.name)
    client = lab.environment(service=lab.socket)
    run(HASHGROVE, "sign", "--key", key, files[0], env=client, cwd=lab.folder)
    start = time.monotonic()
    run(HASHGROVE, "sign", "--key", key, *files, env=client, cwd=lab.folder)
    return len(files) / (time.monotonic() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=10_000)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3)
    options = parser.parse_args()
    with closing(Lab()) as lab, etcd(lab) as url:
        store_key = lab.folder / "store.key"
        store_key.touch(0o600)
        store_key.write_bytes(os.urandom(32))
        stores = {
            name: lab.environment(keys=keys, store_key=store_key)
            | {"XDG_STATE_HOME": str(lab.folder)}
            for name, keys in (("folder", str(lab.keys)), ("etcd", f"etcd:{url}"))
        }
        for kind, algorithm, rate in (("FIPS 205", FAST, async_rate), ("LMS", LMS, file_rate)):
            rates: dict[str, list[float]] = {name: [] for name in stores}
            for name, env in stores.items():
                words = f"key new --algorithm {algorithm} --out {name}.ref"
                run(HASHGROVE, *words.split(), env=env, cwd=lab.folder)
            for _ in range(options.rounds):
                for name, env in stores.items():
                    with lab.service(env):
                        wait_for(lambda: lab.status()["cuda"] != "starting", "the GPU")
                        rates[name].append(rate(lab, f"{name}.ref", options))
            folder, shared = map(median, rates.values())
            print(
                f"{kind}: {shared:.0f} a second, {shared / folder:.0%} of a folder's {folder:.0f}"
            )
        add_fillers(url, options.keys)
        start = time.monotonic()
        with lab.service(stores["etcd"]) as service:
            seconds, mib = time.monotonic() - start, resident_kib(service.pid) >> 10
            print(f"Start with {options.keys} keys: {seconds:.2f} s, {mib} MiB")


if __name__ == "__main__":
    main()
