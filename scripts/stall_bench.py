#!/usr/bin/env python3
"""How long an established connection waits while the service is frozen, on each of nginx's paths.

One worker has a held key. A connection asks it for a page every 2 ms, while handshakes come one
after another. The table has that connection's longest wait, and how long the first handshake and
the slowest later one took to fail, a client's start included. It needs what scripts/tls_bench.py
needs, and nginx's stream and mail modules.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from lab import Lab, frozen
from nginx_paths import PATHS, Paths


def handshake_times(paths: Paths, path: str, count: int) -> list[float]:
    times = []
    for _ in range(count):
        start = time.monotonic()
        if paths.ask(path):
            raise SystemExit(f"{path}: a handshake succeeded without the service")
        times.append(time.monotonic() - start)
    return times


def measure(paths: Paths, path: str, service: int, count: int) -> list[float]:
    if not paths.ask(path):
        raise SystemExit(f"{path}: a handshake failed with the service running")
    longest = 0.0
    with paths.connect("plain") as established, ThreadPoolExecutor(1) as pool, frozen(service):
        handshakes = pool.submit(handshake_times, paths, path, count)
        while not handshakes.done():
            start = time.monotonic()
            paths.ping(established)
            longest = max(longest, time.monotonic() - start)
            time.sleep(0.002)
    first, *later = handshakes.result()
    return [longest, first, max(later)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--paths", nargs="+", choices=PATHS, default=PATHS, help="where the handshakes are made")
    add("--max-wait-ms", type=int, default=2000, help="the provider's setting")
    add("--no-module", action="store_true", help="so that handshakes block, as QUIC's always do")
    options = parser.parse_args()
    print(f"{'path':16}{'established ms':>16}{'first ms':>10}{'later ms':>10}")
    with closing(Lab()) as lab:
        certificate = lab.held(lab.certificate("SHA2-128f"))
        env = lab.environment(service=lab.socket, max_wait_ms=options.max_wait_ms, syslog="off")
        with lab.service(lab.environment(backend="cpu", keys=lab.keys)) as service:
            for path in options.paths:
                paths = Paths(lab, certificate)
                module = not options.no_module
                with lab.nginx(certificate, env, workers=1, module=module, edit=paths.edit):
                    waits = [1e3 * time for time in measure(paths, path, service.pid, 5)]
                print(f"{path:16}{waits[0]:16.0f}{waits[1]:10.0f}{waits[2]:10.0f}")


if __name__ == "__main__":
    main()
