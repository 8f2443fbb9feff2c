#!/usr/bin/env python3
"""Drives nginx, the module and the service on loopback with mixed keys, reloads and kills.

Two of the keys are held by the service, and a stream server has one of each kind. Clients verify
every signature. It fails on a failed handshake, a complaint in nginx's log, or growth in memory or
descriptors. It needs what scripts/tls_bench.py needs, and nginx's stream module.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from lab import (
    Lab,
    Nginx,
    descriptor_count,
    free_port,
    frozen,
    load_module,
    resident_kib,
    tls_directives,
    wait_for,
)

ALGORITHMS = ("SHA2-128f", "SHA2-128s", "SHAKE-128f", "SHA2-256f", "ECDSA")
HELD = ("SHA2-128f", "SHA2-128s")
# Each has a small cache, so that one that fills is not taken for a leak.
CACHES = {"cache_mib": 1, "gpu_cache_mib": 256}
# A handshake with a held key has no CPU to fall back on, so it must outwait each upset.
MAX_WAIT_MS = 20_000
TOLERATED_GROWTH_KIB = 4096


@dataclass
class Usage:
    kib: int
    descriptors: int


class Soak:
    def __init__(self, lab: Lab, stack: ExitStack, workers: int) -> None:
        self.lab = lab
        self.workers = workers
        self.env = lab.environment(
            service=lab.socket, keys=lab.keys, max_wait_ms=MAX_WAIT_MS, syslog="off", **CACHES
        )
        certificates = [lab.certificate(algorithm) for algorithm in ALGORITHMS]
        certificates += [lab.held(lab.certificate(algorithm)) for algorithm in HELD]
        self.ports = {free_port(): certificate for certificate in certificates}
        self.streams = {free_port(): certificates[0], free_port(): certificates[len(ALGORITHMS)]}
        self.services = stack.enter_context(ExitStack())
        self.service = self.services.enter_context(lab.service(self.env))
        first = lab.certificate(ALGORITHMS[0])
        self.nginx: Nginx = stack.enter_context(
            lab.nginx(first, self.env, workers=workers, module=True, edit=self.add_servers)
        )
        self.handshakes = 0
        self.problems: list[str] = []

    def add_servers(self, text: str) -> str:
        def servers(ports: dict[int, Path], action: str) -> str:
            return "".join(
                f"server {{ listen 127.0.0.1:{port} ssl; {tls_directives(certificate)} {action}; }}"
                for port, certificate in ports.items()
            )

        plain = f"127.0.0.1:{free_port()}"
        http = servers(self.ports, "return 204") + f"server {{ listen {plain}; return 204; }}"
        stream = f"stream {{ {servers(self.streams, f'proxy_pass {plain}')} }}"
        return load_module("stream") + text.replace("server {", http + "server {", 1) + stream

    def upset(self, turn: int) -> None:
        if turn % 3 == 0:
            self.nginx.reload()
        elif turn % 3 == 1:
            with frozen(self.service.pid):
                time.sleep(1.5)
        else:
            self.service.kill()
            self.services.close()
            time.sleep(0.5)
            self.service = self.services.enter_context(self.lab.service(self.env))

    def drive(self, seconds: float, upsets: int) -> None:
        ports = self.ports | self.streams
        with ThreadPoolExecutor(len(ports)) as pool:
            loads = [
                pool.submit(self.lab.load, port, certificate, seconds, 1, 4, 9)
                for port, certificate in ports.items()
            ]
            start = time.monotonic()
            for turn in range(upsets):
                time.sleep(max(0, start + seconds * (turn + 0.5) / upsets - time.monotonic()))
                self.upset(turn)
        for result in (load.result() for load in loads):
            self.handshakes += result["handshakes"]
            if result["failures"] or not result["handshakes"]:
                self.problems.append(str(result))

    def usage(self) -> dict[int, Usage]:
        wait_for(lambda: len(self.nginx.workers()) == self.workers, "old workers to leave")
        wait_for(lambda: self.lab.status()["queue_depth"] == 0, "the service to drain")
        time.sleep(0.5)
        pids = [self.service.pid, *self.nginx.workers()]
        return {pid: Usage(resident_kib(pid), descriptor_count(pid)) for pid in pids}

    def run(self, seconds: float) -> None:
        self.drive(seconds * 0.45, upsets=3 * max(1, int(seconds / 45)))
        # Reloads and kills replace the processes, so growth is measured over a quiet stretch.
        self.drive(seconds * 0.2, upsets=0)
        before = self.usage()
        self.drive(seconds * 0.35, upsets=0)
        for pid, after in self.usage().items():
            name = "service" if pid == self.service.pid else "worker"
            print(f"{name}: {before[pid]} -> {after}")
            # A worker that first signs late opens three descriptors for the service.
            if (
                after.kib - before[pid].kib > TOLERATED_GROWTH_KIB
                or after.descriptors > before[pid].descriptors + 3
            ):
                self.problems.append(f"the {name} grew")
        self.problems += [line for line in self.nginx.complaints() if "falling back" not in line]
        print(
            f"{self.handshakes} verified handshakes; the service's last status: {self.lab.status()}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--workers", type=int, default=4)
    options = parser.parse_args()
    with closing(Lab()) as lab, ExitStack() as stack:
        soak = Soak(lab, stack, options.workers)
        soak.run(options.seconds)
    if soak.problems:
        raise SystemExit("\n".join(soak.problems))
    print("No failed handshake, and no growth.")


if __name__ == "__main__":
    main()
