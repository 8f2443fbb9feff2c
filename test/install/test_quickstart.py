"""Which GPUs scripts/quickstart builds for."""

import pytest

from lab import ROOT, run


@pytest.mark.parametrize(
    ("cards", "built"),
    [
        ("echo 9.0; echo 8.0; echo 9.0", "80;90"),
        ("echo 7.0; echo 9.0", "90"),
        ("echo 6.1", ""),
        ("echo 12.0", ""),
        ("echo NVIDIA-SMI has failed; exit 9", ""),
        ("exit 127", ""),
    ],
)
def test_only_cards_that_nvcc_and_the_kernels_support(cards, built, tmp_path):
    for name, script in {"nvidia-smi": cards, "nvcc": r"printf 'sm_%s\n' 70 75 80 90"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "HOME": str(tmp_path)}
    script = "source scripts/setup.sh; usable_cards"
    assert run("bash", "-euo", "pipefail", "-c", script, cwd=ROOT, env=env).stdout.strip() == built
