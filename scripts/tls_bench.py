#!/usr/bin/env python3
"""Full TLS handshakes a second through nginx on loopback, beside ECDSA P-256.

It needs Debian's nginx, and the build and the OpenSSL 3.6 that scripts/test prepares.
"""

import argparse
from contextlib import closing, nullcontext

from lab import Lab, wait_for

SETUPS = ("CPU only", "service", "service and module")


def measure(lab: Lab, options: argparse.Namespace, algorithm: str, setup: str) -> dict[str, float]:
    certificate = lab.certificate(algorithm)
    uses_service = "service" in setup
    env = lab.environment(service=lab.socket) if uses_service else lab.env

    def share_port(text: str) -> str:
        return text.replace(" ssl;", " ssl reuseport;")

    with (
        lab.service(env) if uses_service else nullcontext(),
        lab.nginx(
            certificate, env, workers=options.workers, module="module" in setup, edit=share_port
        ) as nginx,
    ):
        if uses_service:
            wait_for(lambda: lab.status()["cuda"] != "starting", "the GPU")
        for seconds in (options.seconds / 3, options.seconds):
            result = lab.load(
                nginx.port, certificate, seconds, options.clients, options.connections
            )
        if result["failures"] or (uses_service and lab.status()["client_fallbacks"]):
            raise SystemExit(f"{algorithm}, {setup}: {result}, {lab.status()}")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", default="SHA2-128f,SHA2-128s")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--clients", type=int, default=8, help="client threads")
    parser.add_argument("--connections", type=int, default=8, help="for each client thread")
    options = parser.parse_args()
    rows = [("ECDSA", SETUPS[0])] + [
        (name, setup) for name in options.sets.split(",") for setup in SETUPS
    ]
    print(f"{'key':11}{'set-up':20}{'per second':>11}{'of ECDSA':>10}{'p50 ms':>9}{'p99 ms':>9}")
    with closing(Lab()) as lab:
        baseline = 0.0
        for algorithm, setup in rows:
            result = measure(lab, options, algorithm, setup)
            rate = result["per_second"]
            baseline = baseline or rate
            figures = (
                f"{rate:11.0f}{rate / baseline:10.0%}{result['p50_ms']:9.1f}{result['p99_ms']:9.1f}"
            )
            print(f"{algorithm:11}{setup:20}{figures}", flush=True)


if __name__ == "__main__":
    main()
