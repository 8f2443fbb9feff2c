#!/usr/bin/env python3
"""Full TLS handshakes a second through nginx on loopback, beside ECDSA P-256.

The servers take turns under load, because a machine's speed drifts. Each figure is the median of
the rounds. It needs Debian's nginx, and the build and the OpenSSL 3.6 that scripts/test prepares.
"""

import argparse
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from statistics import median

from lab import Lab, wait_for

SETUPS = ("CPU only", "service", "service and module")


@dataclass
class Row:
    algorithm: str
    setup: str
    port: int = 0
    rounds: list[dict[str, float]] = field(default_factory=list)

    def figures(self, name: str) -> list[float]:
        return [result[name] for result in self.rounds]


def share_port(config: str) -> str:
    return config.replace(" ssl;", " ssl reuseport;")


def measure(lab: Lab, options: argparse.Namespace, rows: list[Row]) -> None:
    def load(row: Row, seconds: float) -> dict[str, float]:
        certificate = lab.certificate(row.algorithm)
        result = lab.load(row.port, certificate, seconds, options.clients, options.connections)
        if result["failures"] or lab.status()["client_fallbacks"]:
            raise SystemExit(f"{row.algorithm}, {row.setup}: {result}, {lab.status()}")
        return result

    with_service = lab.environment(service=lab.socket)
    with lab.service(with_service), ExitStack() as servers:
        wait_for(lambda: lab.status()["cuda"] != "starting", "the GPU")
        for row in rows:
            nginx = lab.nginx(
                lab.certificate(row.algorithm),
                with_service if "service" in row.setup else lab.env,
                workers=options.workers,
                module="module" in row.setup,
                edit=share_port,
            )
            row.port = servers.enter_context(nginx).port
            load(row, options.seconds / 2)
        for _ in range(options.rounds):
            for row in rows:
                row.rounds.append(load(row, options.seconds))


def report(baseline: Row, row: Row) -> None:
    rates = row.figures("per_second")
    shares = [ours / its for ours, its in zip(rates, baseline.figures("per_second"), strict=True)]
    spread = f"{min(shares):.0%} to {max(shares):.0%}"
    print(
        f"{row.algorithm:11}{row.setup:20}{median(rates):11.0f}{median(shares):10.0%}{spread:>14}"
        f"{median(row.figures('p50_ms')):9.1f}{median(row.figures('p99_ms')):9.1f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", default="SHA2-128f,SHA2-128s")
    parser.add_argument("--seconds", type=float, default=1, help="for each server in each round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--clients", type=int, default=8, help="client threads")
    parser.add_argument("--connections", type=int, default=8, help="for each client thread")
    options = parser.parse_args()
    if (
        min(options.seconds, options.rounds, options.workers, options.clients, options.connections)
        <= 0
    ):
        parser.error("every number must be above 0")
    rows = [Row("ECDSA", SETUPS[0])] + [
        Row(name, setup) for name in options.sets.split(",") for setup in SETUPS
    ]
    with closing(Lab()) as lab:
        measure(lab, options, rows)
    print(
        f"{'key':11}{'set-up':20}{'per second':>11}{'of ECDSA':>10}{'by round':>14}"
        f"{'p50 ms':>9}{'p99 ms':>9}"
    )
    for row in rows:
        report(rows[0], row)


if __name__ == "__main__":
    main()
