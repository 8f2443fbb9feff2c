#!/usr/bin/env python3
"""Signatures a second with a stateful key, through the service and with its store in TMPDIR.

It needs the Python package.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median

import hashgrove
from lab import HASHGROVE, Lab, run


def rate(work: Callable[[], int], rounds: int) -> float:
    def once() -> float:
        start = time.monotonic()
        return work() / (time.monotonic() - start)

    return median(once() for _ in range(rounds))


def measure(lab: Lab, options: argparse.Namespace) -> None:
    hashgrove.configure(service=str(lab.socket))
    key = hashgrove.load_pem_private_key((lab.folder / "key.ref").read_bytes())
    messages = [number.to_bytes(32) for number in range(options.count)]
    few = messages[: options.count // 10]
    files = [lab.folder / message.hex() for message in few]
    for file, message in zip(files, few, strict=True):
        file.write_bytes(message)
    client = lab.environment(service=lab.socket)

    def batch() -> int:
        return sum(map(bool, key.sign_many(messages)))

    def callers(count: int) -> int:
        with ThreadPoolExecutor(count) as pool:
            return len(list(pool.map(key.sign, few)))

    def command() -> int:
        run(HASHGROVE, "sign", "--key", "key.ref", *files, env=client, cwd=lab.folder)
        return len(files)

    loads: dict[str, Callable[[], int]] = {
        "A batch": batch,
        "One caller": lambda: callers(1),
        f"{options.callers} callers": lambda: callers(options.callers),
        "hashgrove sign, which syncs each .sig": command,
    }
    for name, work in loads.items():
        print(f"{name}: {rate(work, options.rounds):.0f} a second", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", default="LMS_SHA256_M32_H20/LMOTS_SHA256_N32_W8")
    parser.add_argument("--count", type=int, default=10_000, help="in a batch; a tenth otherwise")
    parser.add_argument("--callers", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with closing(Lab()) as lab:
        holder = lab.environment(keys=lab.keys)
        words = ("key", "new", "--algorithm", options.set, "--out", "key.ref")
        run(HASHGROVE, *words, env=holder, cwd=lab.folder, timeout=None)
        with lab.service(holder):
            measure(lab, options)


if __name__ == "__main__":
    main()
