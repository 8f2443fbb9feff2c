#!/usr/bin/env python3
"""Flips one bit of a vector register in each of many runs of a release build.

Each run is a whole command whose result is known, with the default settings unless --fault-check
is given. It exits with 1 if any run gave other bytes. It needs cc and openssl.
"""

import argparse
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from lab import HASHGROVE, ROOT, Argument, run

LMS = "LMS_SHA256_M32_H5/LMOTS_SHA256_N32_W8"
TALLER_LMS = "LMS_SHA256_M24_H10/LMOTS_SHA256_N24_W4"
XMSS = "XMSS-SHA2_10_192"
MIB = 1 << 20
OUTCOMES = ("unharmed", "mended", "failed", "wrong")


@dataclass(frozen=True)
class Case:
    name: str
    share: int  # of 1,000 faults
    algorithm: str
    seed_bytes: int
    files: int = 0  # to sign; with none, it is the key's generation that is struck
    file_bytes: int = 100
    loses_nodes: bool = False

    @property
    def stateful(self) -> bool:
        return not self.algorithm.startswith("SLH-DSA")


CASES = (
    Case("sign SHA2-128f", 110, "SLH-DSA-SHA2-128f", 48, files=16),
    Case("sign SHA2-192f", 50, "SLH-DSA-SHA2-192f", 72, files=8),
    Case("sign SHA2-256f", 50, "SLH-DSA-SHA2-256f", 96, files=4),
    Case("sign SHAKE-128f", 80, "SLH-DSA-SHAKE-128f", 48, files=6),
    Case("sign SHA2-128s", 100, "SLH-DSA-SHA2-128s", 48, files=1),
    Case("sign SHAKE-128s", 20, "SLH-DSA-SHAKE-128s", 48, files=1),
    Case("sign LMS", 60, LMS, 48, files=12),
    Case("sign XMSS", 40, XMSS, 72, files=12),
    Case("sign SP 800-230", 10, "SLH-DSA-SHA2-128-24", 48, files=1),
    Case("repair LMS", 40, TALLER_LMS, 40, files=1, loses_nodes=True),
    Case("generate SHA2-192s", 40, "SLH-DSA-SHA2-192s", 72),
    Case("generate SHAKE-192s", 60, "SLH-DSA-SHAKE-192s", 72),
    Case("generate LMS", 60, TALLER_LMS, 40),
    Case("generate XMSS", 40, XMSS, 72),
    Case("long pure SHA2", 60, "SLH-DSA-SHA2-128f", 48, files=1, file_bytes=12 * MIB),
    Case("long pure SHAKE", 30, "SLH-DSA-SHAKE-128f", 48, files=1, file_bytes=4 * MIB),
    Case("long pre-hash SHA2", 70, "SLH-DSA-SHA2-128f-WITH-SHA256", 48, 1, 32 * MIB),
    Case("long pre-hash SHAKE", 30, "SLH-DSA-SHAKE-128f-WITH-SHAKE128", 48, 1, 12 * MIB),
    Case("long LMS", 50, LMS, 48, files=1, file_bytes=32 * MIB),
)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Trial:
    """One case in a folder of its own: its right result, and runs of it that are struck."""

    def __init__(self, case: Case, folder: Path, env: dict[str, str], dice: random.Random) -> None:
        self.case, self.folder, self.dice = case, folder, dice
        self.store = folder / "state"
        self.env = {**env, "HASHGROVE_KEYS": str(self.store / "keys")}
        self.seed = dice.randbytes(case.seed_bytes).hex()
        self.files = [f"file-{i}" for i in range(case.files)]
        folder.mkdir()
        for name in self.files:
            (folder / name).write_bytes(dice.randbytes(case.file_bytes))
        self.outputs = [folder / f"{name}.sig" for name in self.files] or [folder / "key"]
        self.reset()
        before = children_cpu_seconds()
        run(*self.command(), cwd=folder, env=self.env)
        self.seconds = children_cpu_seconds() - before
        self.expected = [path.read_bytes() for path in self.outputs]

    def generation(self) -> list[Argument]:
        name = self.case.algorithm
        kind = "HSS" if name.startswith("LMS") else "XMSS" if self.case.stateful else name
        options = [f"set:{name}"] * self.case.stateful + [f"hexseed:{self.seed}"]
        words = [word for option in options for word in ("-pkeyopt", option)]
        return ["openssl", "genpkey", "-algorithm", kind, *words, "-out", "key"]

    def command(self) -> list[Argument]:
        if not self.files:
            return self.generation()
        options = [] if self.case.stateful else ["--deterministic"]
        return [HASHGROVE, "sign", *options, "--key", "key", *self.files]

    def reset(self) -> None:
        """A stateful key starts again in a new store, so that it takes the same indices."""
        for path in self.outputs:
            path.unlink(missing_ok=True)
        if self.case.stateful:
            shutil.rmtree(self.store, ignore_errors=True)
            (self.folder / "key").unlink(missing_ok=True)
        if self.files and not (self.folder / "key").exists():
            run(
                *self.generation(),
                cwd=self.folder,
                env={**self.env, "HASHGROVE_FAULT_CHECK": "off"},
            )
            if self.case.stateful:
                run(HASHGROVE, "key", "adopt", "key", "--count", 0, cwd=self.folder, env=self.env)
        if self.case.loses_nodes:
            (nodes,) = self.store.rglob("*.nodes")
            nodes.unlink()

    def strike(self, library: Path) -> str:
        """A run that ends before its flip is made again."""
        log = self.folder / "log"
        for _ in range(100):
            self.reset()
            flip = {
                "LD_PRELOAD": str(library),
                "FLIP_LOG": str(log),
                "FLIP_BIT": str(self.dice.getrandbits(31)),
                "FLIP_AFTER_US": str(1 + int(self.dice.random() * self.seconds * 1e6)),
            }
            try:
                env = {**self.env, **flip}
                result = run(*self.command(), cwd=self.folder, env=env, check=False)
                status, said = result.returncode, result.stderr
            except subprocess.TimeoutExpired:
                status, said = -1, ""
            if "flipped" in log.read_text():
                return self.outcome(status, log.read_text() + said)
        raise RuntimeError(f"no flip struck {self.case.name}")

    def outcome(self, status: int, log: str) -> str:
        for path, expected in zip(self.outputs, self.expected, strict=True):
            found = path.read_bytes() if path.exists() else b""
            if found != expected and (status == 0 or found):
                return "wrong"
        if status != 0:
            return "failed"
        return "mended" if "a fault was detected" in log else "unharmed"


def row(name: str, cells: list[object]) -> None:
    print(f"{name:<22}" + "".join(f"{cell:>10}" for cell in cells), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000, help="over all the cases (1000)")
    parser.add_argument("--seed", type=int, default=1, help="for keys, files, times and bits")
    parser.add_argument("--fault-check", choices=("on", "off"))
    parser.add_argument("--only", default="", help="the cases whose names contain this")
    options = parser.parse_args()
    cases = [case for case in CASES if options.only in case.name]
    shares = sum(case.share for case in cases)
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        library = folder / "flip.so"
        run("cc", "-O2", "-shared", "-fPIC", "-o", library, ROOT / "scripts/fault_model.c")
        (folder / "openssl.cnf").write_text(run(HASHGROVE, "config").stdout)
        env = {"PATH": os.environ["PATH"], "HOME": name, "OPENSSL_CONF": f"{name}/openssl.cnf"}
        if options.fault_check:
            env["HASHGROVE_FAULT_CHECK"] = options.fault_check
        row("", list(OUTCOMES))
        for case in cases:
            if faults := round(options.faults * case.share / shares):
                dice = random.Random(f"{options.seed} {case.name}")
                trial = Trial(case, folder / "trial", env, dice)
                counts = Counter(trial.strike(library) for _ in range(faults))
                shutil.rmtree(trial.folder)
                row(case.name, [counts[outcome] for outcome in OUTCOMES])
                total += counts
    row("all", [total[outcome] for outcome in OUTCOMES])
    return 1 if total["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
