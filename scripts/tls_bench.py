#!/usr/bin/env python3
"""Full TLS handshakes a second through nginx on loopback, beside ECDSA P-256.

nginx and the service are confined to a few cores and the clients have the others, so the server is
the bottleneck. The servers take turns under load, because a machine's speed drifts. Each figure is
the median of the rounds. The CPU times are for one handshake, "by CPU" is the share of ECDSA that
they imply, "busy" is how full the server's cores were, and "clients" how full the others. A set's
limit is ECDSA with a certificate that is padded until the handshake has that set's bytes. It needs
Debian's nginx, and the build and the OpenSSL 3.6 that scripts/test prepares.
"""

import argparse
import os
import ssl
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from statistics import median

from lab import BUILD, Lab, cpu_seconds, wait_for

SETUPS = {
    "limit": "limit: padded ECDSA",
    "cpu": "CPU only",
    "service": "service",
    "module": "service and module",
}
SUITES = ("TLS_AES_256_GCM_SHA384", "TLS_AES_128_GCM_SHA256", "TLS_CHACHA20_POLY1305_SHA256")
KEY_KINDS = ("file", "held")


def der_bytes(certificate: Path) -> int:
    return len(ssl.PEM_cert_to_DER_cert(certificate.read_text()))


def padded_ecdsa(lab: Lab, model: Path) -> Path:
    """A certificate with which a handshake has as many bytes as with `model`."""
    path = model.with_name(f"padded-{model.name}")
    if path.exists():
        return path

    def handshake_bytes(certificate: Path) -> int:
        signature = lab.folder / "signature"
        key = certificate.with_suffix(".key")
        lab.openssl("pkeyutl", "-sign", "-rawin", "-inkey", key, "-in", model, "-out", signature)
        return der_bytes(certificate) + signature.stat().st_size

    padding = handshake_bytes(model) - handshake_bytes(lab.certificate("ECDSA"))
    request = (
        "req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost"
        f" -addext subjectAltName=DNS:localhost -addext nsComment={'x' * padding}"
    )
    lab.openssl(*request.split(), "-keyout", path.with_suffix(".key"), "-out", path)
    return path


@dataclass
class Row:
    lab: Lab
    workers: int
    suite: str
    algorithm: str
    setup: str = "cpu"
    key: str = "file"
    port: int = 0
    processes: dict[str, list[int]] = field(default_factory=dict)
    rounds: list[dict[str, float]] = field(default_factory=list)

    @property
    def uses_service(self) -> bool:
        return self.setup in ("service", "module")

    def certificate(self) -> Path:
        own = self.lab.certificate(self.algorithm)
        return padded_ecdsa(self.lab, own) if self.setup == "limit" else own

    def shares_of(self, other: "Row") -> list[float]:
        pairs = zip(self.figures("per_second"), other.figures("per_second"), strict=True)
        return [ours / its for ours, its in pairs]

    def figures(self, name: str) -> list[float]:
        return [result[name] for result in self.rounds]

    def cpu_times(self) -> dict[str, float]:
        return {name: sum(map(cpu_seconds, pids)) for name, pids in self.processes.items()}


class Bench:
    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self.options = options
        self.stack = stack
        self.services: dict[Lab, int] = {}
        cores = [str(core) for core in sorted(os.sched_getaffinity(0))]
        count = min(options.cores, max(1, len(cores) // 2))
        self.server_cores, self.client_cores = cores[:count], cores[count:] or cores
        self.labs = [self.open_lab(build) for build in [BUILD, *options.compare]]

    def open_lab(self, build: Path) -> Lab:
        lab = self.stack.enter_context(closing(Lab(build=build.resolve())))
        lab.server_wrapper = ("taskset", "-c", ",".join(self.server_cores))
        lab.client_wrapper = ("taskset", "-c", ",".join(self.client_cores))
        # By a variable, which a build without a key store is not given.
        env = lab.environment(service=lab.socket)
        if build == BUILD:
            env["HASHGROVE_KEYS"] = str(lab.keys)
        self.services[lab] = self.stack.enter_context(lab.service(env)).pid
        wait_for(lambda: lab.status()["cuda"] != "starting", "the GPU")
        return lab

    def plan(self) -> list[Row]:
        options, ours = self.options, self.labs[0]
        rows = []
        for workers, suite in product(options.workers, options.suites):
            rows.append(Row(ours, workers, suite, "ECDSA"))
            for name, setup, lab, key in product(
                options.sets, options.setups, self.labs, options.keys
            ):
                row = Row(lab, workers, suite, name, setup, key)
                if key == "held" and not (lab is ours and row.uses_service):
                    continue
                if lab is ours or setup != "limit":
                    rows.append(row)
        return rows

    def start(self, row: Row) -> None:
        lab = row.lab
        certificate = row.certificate()
        listen = " ssl reuseport;" if self.options.reuseport else " ssl backlog=4096;"
        listen += f" ssl_conf_command Ciphersuites {row.suite};"
        nginx = self.stack.enter_context(
            lab.nginx(
                lab.held(certificate) if row.key == "held" else certificate,
                lab.environment(service=lab.socket) if row.uses_service else lab.env,
                workers=row.workers,
                module=row.setup == "module",
                edit=lambda config: config.replace(" ssl;", listen),
            )
        )
        row.port = nginx.port
        service = [self.services[lab]] if row.uses_service else []
        row.processes = {"nginx_ms": nginx.workers(), "service_ms": service}

    def load(self, row: Row, seconds: float) -> dict[str, float]:
        shape = (self.options.clients or len(self.client_cores), self.options.connections)
        signed, before = row.lab.status()["signatures"], row.cpu_times()
        result = self.labs[0].load(row.port, row.certificate(), seconds, *shape)
        after, status = row.cpu_times(), row.lab.status()
        expected = result["handshakes"] if row.uses_service else 0
        if (
            result["failures"]
            or not result["per_second"]
            or status["signatures"] - signed < expected
        ):
            raise SystemExit(f"{row.algorithm}, {SETUPS[row.setup]}: {result}, {status}")
        for name in after:
            result[name] = 1e3 * (after[name] - before[name]) / result["handshakes"]
        result["server_ms"] = result["nginx_ms"] + result["service_ms"]
        result["busy"] = result["server_ms"] * result["per_second"] / 1e3 / len(self.server_cores)
        client_seconds = result["cpu_seconds"] / result["handshakes"]
        result["clients"] = client_seconds * result["per_second"] / len(self.client_cores)
        return result

    def measure(self) -> list[Row]:
        rows = self.plan()
        for row in rows:
            self.start(row)
            self.load(row, self.options.seconds / 2)
        if self.labs[0].status()["cuda"].startswith("ready"):
            time.sleep(self.options.warm)
        for _ in range(self.options.rounds):
            for row in rows:
                row.rounds.append(self.load(row, self.options.seconds))
        return rows


def report(rows: list[Row]) -> None:
    print(
        f"{'key':16}{'set-up':20}{'workers':>8}{'per second':>11}{'of ECDSA':>9}{'by round':>13}"
        f"{'of limit':>9}"
        f"{'CPU ms':>8}{'nginx':>7}{'service':>8}{'by CPU':>8}{'busy':>6}{'clients':>8}"
        f"{'p50 ms':>8}{'p99 ms':>8}  build"
    )
    baseline = rows[0]
    limits = {(r.workers, r.suite, r.algorithm): r for r in rows if r.setup == "limit"}
    for row in rows:
        if row.algorithm == "ECDSA":
            baseline = row
            print(row.suite)
        shares = row.shares_of(baseline)
        limit = limits.get((row.workers, row.suite, row.algorithm))
        of_limit = f"{median(row.shares_of(limit)):.0%}" if limit else "-"
        spread = f"{min(shares):.0%} to {max(shares):.0%}"
        key = row.algorithm + (", held" if row.key == "held" else "")
        names = ("per_second", "server_ms", "nginx_ms", "service_ms", "busy", "p50_ms", "p99_ms")
        rate, server, nginx, service, busy, p50, p99 = (median(row.figures(n)) for n in names)
        print(
            f"{key:16}{SETUPS[row.setup]:20}{row.workers:8}{rate:11.0f}{median(shares):9.0%}"
            f"{spread:>13}{of_limit:>9}{server:8.3f}{nginx:7.3f}{service:8.3f}"
            f"{median(baseline.figures('server_ms')) / server:8.0%}{busy:6.0%}"
            f"{median(row.figures('clients')):8.0%}{p50:8.1f}{p99:8.1f}"
            f"  {'this' if row.lab.build == BUILD else row.lab.build}"
        )


def count(text: str) -> int:
    if int(text) <= 0:
        raise ValueError(text)
    return int(text)


def counts(text: str) -> list[int]:
    return [count(word) for word in text.split(",")]


def some_of(*choices: str) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if not set(text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"expected some of {','.join(choices)}")
        return text.split(",")

    return parse


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add(
        "--sets",
        type=lambda text: text.split(","),
        default="SHA2-128f,SHA2-128s",
        help="parameter sets",
    )
    add("--setups", type=some_of(*SETUPS), default=",".join(SETUPS), help="who signs, and how")
    add("--keys", type=some_of(*KEY_KINDS), default="file", help="file, held, or both")
    add("--workers", type=counts, default="4", help="nginx's; several counts make several tables")
    add("--suites", type=some_of(*SUITES), default=SUITES[0], help="cipher suites, a table each")
    add("--cores", type=count, default=4, help="for the server; at most half of the machine's")
    add(
        "--compare",
        type=Path,
        action="append",
        default=[],
        metavar="BUILD",
        help="another build folder, measured in the same rounds",
    )
    add("--seconds", type=float, default=1, help="for each server in each round")
    add("--reuseport", action="store_true", help="a queue for each worker, in place of one for all")
    add("--rounds", type=count, default=5, help="turns for each server")
    add("--warm", type=float, default=6, help="idle seconds in which a GPU fills its cache")
    add("--clients", type=count, help="client threads, if not one for each of their cores")
    add("--connections", type=count, default=16, help="for each client thread")
    options = parser.parse_args()
    if options.seconds <= 0 or options.warm < 0:
        parser.error("--seconds must be above 0, and --warm not below")
    with ExitStack() as stack:
        report(Bench(options, stack).measure())


if __name__ == "__main__":
    main()
