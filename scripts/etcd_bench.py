#!/usr/bin/env python3
"""A signer with its keys in a one-member etcd on loopback, beside one with a folder."""

import argparse
import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from statistics import median

from lab import (
    HASHGROVE,
    Environment,
    Lab,
    free_port,
    is_listening,
    resident_kib,
    run,
    running,
    wait_for,
)

FAST = "SLH-DSA-SHA2-128f"
ALGORITHMS = {"FIPS 205": FAST, "LMS": "LMS_SHA256_M24_H15/LMOTS_SHA256_N24_W4"}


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


def new_key(lab: Lab, env: Environment, algorithm: str, out: str) -> None:
    run(HASHGROVE, "key", "new", "--algorithm", algorithm, "--out", out, env=env, cwd=lab.folder)


def rate(lab: Lab, env: Environment, key: str, count: int) -> float:
    """Of one `hashgrove sign` of many files, through the service."""
    files = [lab.folder / f"file{number}" for number in range(count)]
    for file in files:
        file.write_text(file.name)
    client = lab.environment(service=lab.socket)
    with lab.service(env):
        run(HASHGROVE, "sign", "--key", key, files[0], env=client, cwd=lab.folder)
        start = time.monotonic()
        run(HASHGROVE, "sign", "--key", key, *files, env=client, cwd=lab.folder)
        return count / (time.monotonic() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=10_000)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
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
        for kind, algorithm in ALGORITHMS.items():
            rates: dict[str, list[float]] = {name: [] for name in stores}
            for name, env in stores.items():
                new_key(lab, env, algorithm, f"{name}.ref")
            for _ in range(options.rounds):
                for name, env in stores.items():
                    rates[name].append(rate(lab, env, f"{name}.ref", options.files))
            folder, shared = map(median, rates.values())
            print(
                f"{kind}: {shared:.0f} a second, {shared / folder:.0%} of a folder's {folder:.0f}"
            )
        with ThreadPoolExecutor(64) as pool:
            list(pool.map(lambda _: new_key(lab, stores["etcd"], FAST, "-"), range(options.keys)))
        start = time.monotonic()
        with lab.service(stores["etcd"]) as service:
            seconds, mib = time.monotonic() - start, resident_kib(service.pid) >> 10
            print(f"Start with {options.keys} keys: {seconds:.2f} s, {mib} MiB")


if __name__ == "__main__":
    main()
