"""A seeded sample of scripts/fault_model.py: flipped bits in the build as it ships."""

import sys

import pytest

from lab import ROOT, run

pytestmark = pytest.mark.full


def model(*options):
    result = run(sys.executable, ROOT / "scripts/fault_model.py", *options, check=False)
    assert "all" in result.stdout, result.stderr
    head, *_, total = result.stdout.splitlines()
    counts = dict(zip(head.split(), map(int, total.split()[1:]), strict=True))
    assert result.returncode == (counts["wrong"] != 0)
    return counts, result.stdout


def test_no_flip_changes_a_byte_by_default():
    # Too few to reach SP 800-230, whose key takes many seconds.
    counts, table = model("--faults", 45)
    assert counts["wrong"] == 0, table
    signing = [line.split() for line in table.splitlines() if line.startswith("sign")]
    assert sum(int(row[-3]) for row in signing) > 0, f"none was mended:\n{table}"


def test_flips_change_signatures_without_the_check():
    counts, table = model("--faults", 30, "--only", "sign SHA2-128s", "--fault-check", "off")
    assert counts["wrong"] > 0, table
