"""The Python package as a wheel lays it out: its binding, and links to the sources and build."""

import importlib
import os
import sys
import sysconfig
import tempfile
from pathlib import Path

from lab import BUILD, ROOT, run

_site = tempfile.TemporaryDirectory(prefix="hashgrove-site-")
SITE = Path(_site.name)
(SITE / "hashgrove").mkdir()
(SITE / "hashgrove/lib").symlink_to(BUILD / "lib")
for source in (ROOT / "provider/python/hashgrove").glob("*.py"):
    (SITE / "hashgrove" / source.name).symlink_to(source)
run(sys.executable, ROOT / "provider/python/write_binding.py", SITE / "_native.c")
run(
    *("cc", "-shared", "-fPIC", "-Wall", "-Werror", "_native.c", "-o", "hashgrove/_native.so"),
    *("-I", sysconfig.get_path("include"), "-I", ROOT / "provider/api"),
    *("-L", BUILD / "lib", "-lhashgrove", "-Wl,-rpath,$ORIGIN/lib"),
    cwd=SITE,
)
sys.path.insert(0, str(SITE))
hashgrove = importlib.import_module("hashgrove")

FAST = "SLH-DSA-SHA2-128f"
SMALL_LMS = "LMS_SHA256_M32_H5/LMOTS_SHA256_N32_W4"


def python_environment(**more):
    return {**os.environ, "PYTHONPATH": str(SITE), **{k: str(v) for k, v in more.items()}}


def python(*arguments, env=None, **options):
    return run(sys.executable, *arguments, env=python_environment(**(env or {})), **options)
