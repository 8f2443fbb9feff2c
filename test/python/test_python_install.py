"""The two ways to install the Python package, each in a fresh environment outside the checkout."""

import os
import re
import shutil
import sys

import pytest

from authority import check_the_example
from lab import BUILD, ROOT, example, run

pytestmark = pytest.mark.full


@pytest.fixture
def repository(tmp_path):
    """The working tree, committed."""
    folder = tmp_path / "repository"
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listing.stdout.split("\0")):
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name)
    for words in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit -m all"):
        run("git", *words.split(), cwd=folder)
    return folder


class Environment:
    def __init__(self, folder, **variables):
        self.folder = folder / "venv"
        run(sys.executable, "-m", "venv", self.folder)
        # With these the compiler's command lines are those of scripts/test, whose ccache serves.
        self.building = {
            "SKBUILD_BUILD_DIR": "build",
            "CXX": "c++",
            "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
            "CMAKE_CUDA_COMPILER_LAUNCHER": "ccache",
            "CCACHE_BASEDIR": str(folder),
            "TMPDIR": str(folder),
            **variables,
        }

    def __call__(self, *arguments, env=None, **options):
        env = {**os.environ, "OPENSSL_CONF": os.devnull, **(env or {})}
        return run(self.folder / "bin/python", *arguments, env=env, **options)

    def pip(self, *arguments):
        self("-m", "pip", *arguments, env=self.building, timeout=3000)

    def has(self, pattern):
        return any(self.folder.glob(f"lib/*/site-packages/hashgrove/{pattern}"))


def test_a_wheel(tmp_path, repository):
    cards = re.search("CMAKE_CUDA_ARCHITECTURES:.*=(.*)", (BUILD / "CMakeCache.txt").read_text())
    python = Environment(tmp_path, CUDAARCHS=cards[1] if cards else "75")
    python.pip("wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
    shutil.rmtree(repository)
    (wheel,) = tmp_path.glob("hashgrove-*-cp311-abi3-linux_*.whl")
    python.pip("install", wheel)
    module = "lib/hashgrove/hashgrove-cuda.so"
    assert python.has(module) == (BUILD / module).exists()
    check_the_example(python, tmp_path)

    # With the type hints that were installed.
    mypy = (sys.executable, "-m", "mypy", "--strict", "--python-executable")
    run(*mypy, python.folder / "bin/python", ROOT / "docs/examples/issue.py", cwd=tmp_path)

    python.pip(
        *example("ca.md", "acme-install").replace("/path/to/hashgrove", str(wheel)).split()[1:]
    )
    python(
        "-c",
        "import acme_handler, certbot, waitress",
        env={"PYTHONPATH": ROOT / "docs/examples", "PYTHONDONTWRITEBYTECODE": "1"},
    )


def test_a_git_url(tmp_path, repository):
    python = Environment(tmp_path, HASHGROVE_CUDA="OFF")
    python.pip("install", f"git+{repository.as_uri()}")
    shutil.rmtree(repository)
    assert python.has("lib/libhashgrove.so.0") and not python.has("lib/hashgrove")
    check_the_example(python, tmp_path)
