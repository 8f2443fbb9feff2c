#!/usr/bin/env python3
"""Draws signatures a second by set and back end as SVG, from `hashgrove bench --json` files."""

import argparse
import json
import math
from html import escape
from pathlib import Path

COLOURS = {"stock": "#8c959f", "cpu": "#0969da", "cuda": "#1a7f37"}
LEFT, WIDTH, BAR, TOP = 100, 620, 13, 84

Rates = dict[str, dict[str, float]]


def read_reports(paths: list[Path]) -> tuple[Rates, dict[str, str]]:
    """The best uncached signing rate of each set on each back end, and the back ends' labels."""
    rates: Rates = {}
    labels: dict[str, str] = {}
    for path in paths:
        report = json.loads(path.read_text(encoding="utf-8-sig"))
        for row in report["results"]:
            backend = row["backend"]
            if row["operation"] != "sign" or row["cache"] != "off" or backend not in COLOURS:
                continue
            by_backend = rates.setdefault(row["set"], {})
            by_backend[backend] = max(by_backend.get(backend, 0), row["per_second"])
            if backend == "stock":
                labels[backend] = " ".join(report["openssl"].split()[:2]) + ", 1 thread"
            else:
                labels[backend] = "Hashgrove, " + report["hardware"][backend]["name"]
    return rates, labels


def draw(rates: Rates, labels: dict[str, str]) -> str:
    values = [rate for by_backend in rates.values() for rate in by_backend.values()]
    low, high = math.log10(min(values)) - 0.3, math.log10(max(values))
    backends = [backend for backend in COLOURS if backend in labels]
    group = BAR * len(backends) + 10
    height = TOP + group * len(rates)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 70}" height="{height}"'
        ' font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="18" font-size="14">Signatures a second, cache off, log scale</text>',
    ]

    def bar(y: int, length: float, backend: str, label: str) -> None:
        parts.append(
            f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="{BAR - 2}" '
            f'fill="{COLOURS[backend]}"/>'
            f'<text x="{LEFT + length + 5:.0f}" y="{y + 10}">{escape(label)}</text>'
        )

    for index, backend in enumerate(backends):
        bar(28 + index * (BAR + 2), BAR, backend, labels[backend])
    for row, (name, by_backend) in enumerate(rates.items()):
        top = TOP + row * group
        parts.append(
            f'<text x="{LEFT - 8}" y="{top + group // 2}" text-anchor="end">{escape(name)}</text>'
        )
        for backend, rate in by_backend.items():
            length = WIDTH * (math.log10(rate) - low) / (high - low)
            bar(
                top + backends.index(backend) * BAR,
                length,
                backend,
                f"{rate:,.{1 if rate < 100 else 0}f}",
            )
    return "\n".join([*parts, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path, nargs="+")
    rates, labels = read_reports(parser.parse_args().reports)
    if not rates:
        raise SystemExit("the reports have no uncached signing figure")
    print(draw(rates, labels))


if __name__ == "__main__":
    main()
