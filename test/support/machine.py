"""What this machine has, for the tests that skip without it."""

import os
from functools import cache
from pathlib import Path

import pytest

from lab import BUILD, HASHGROVE, ROOT, run

VECTORS = Path(os.environ.get("HG_TEST_VECTORS", ROOT / "../shared/vectors"))


def other_build(name):
    return BUILD.with_name(f"{BUILD.name}-{name}")


def need(path):
    if not path.exists():
        pytest.skip(f"{path} is not there")
    return path


@cache
def has_gpu():
    return "device 0" in run(HASHGROVE, "info").stdout


def need_root():
    if os.geteuid() != 0:
        pytest.skip("only root can change its user, root folder or network")
