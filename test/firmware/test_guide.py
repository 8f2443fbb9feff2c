"""The guide to firmware as it is printed, with the verifiers that it names."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lab import HASHGROVE, ROOT, TOOLS, example, replaced, run, running, wait_for
from machine import VECTORS, need, need_root
from service_site import AS_NOBODY

MBEDTLS = TOOLS / "mbedtls-3.6"
# What each needs, and what it says of a good image and of a changed one.
VERIFIERS = {
    "mbedtls": (MBEDTLS, "valid", "not valid"),
    "pyhsslms": (Path(sys.executable).with_name("hsslms"), "is valid", "failed"),
    "bouncy-castle": (Path("/usr/share/java/bcprov.jar"), "valid", "not valid"),
    "botan": (Path("/usr/bin/botan"), "is valid", "is invalid"),
}


def guide(name):
    return example("firmware.md", name)


@pytest.fixture
def maker(system):
    shutil.copytree(ROOT / "docs/examples", system.folder, dirs_exist_ok=True)
    for name in ("boot.bin", "app.bin"):
        (system.folder / name).write_bytes(os.urandom(100_000))
    system.shell(guide("ceremony"))
    system.env |= {
        "HASHGROVE_STORE_KEY": str(system.folder / "store.key"),
        "PATH": f"{system.env['PATH']}:{Path(sys.executable).parent}",
        "CPATH": str(MBEDTLS / "include"),
        "LIBRARY_PATH": str(MBEDTLS / "lib"),
        "LD_RUN_PATH": str(MBEDTLS / "lib"),
    }
    return system


@pytest.mark.parametrize("name", VERIFIERS)
def test_each_verifier_takes_the_files_as_they_are_written(maker, name):
    needed, good, bad = VERIFIERS[name]
    need(needed)
    verdict = maker.shell(guide(name)).stdout.splitlines()[-1]
    assert good in verdict and bad not in verdict
    again = f"echo >> boot.bin; {guide(name).splitlines()[-1]} || :"
    assert bad in maker.shell(again).stdout


def test_bouncy_castle_takes_xmss_too(maker):
    need(VERIFIERS["bouncy-castle"][0])
    maker.shell("hashgrove key new --algorithm XMSS-SHA2_10_256 --out xmss.ref")
    assert maker.shell(guide("bouncy-castle").replace("firmware", "xmss")).stdout == "valid\n"


def test_a_job_signs_with_nothing_but_the_reference(maker, lab):
    need_root()
    names = {"@firmware": f"@{lab.folder.name}", "=signer": "=root", " ci": " nobody"}
    allow, serve = replaced(guide("serve"), names).splitlines()
    maker.shell(allow)
    job = lab.folder / "job"
    job.mkdir()
    shutil.chown(job, "nobody")
    for file in ("firmware.ref", "firmware.pem", "boot.bin", "app.bin", HASHGROVE):
        shutil.copy(maker.folder / file, job)
    with running(*serve.split(), env=maker.env, cwd=maker.folder, stderr=subprocess.DEVNULL):
        lab.socket = names["@firmware"]
        wait_for(lab.status, "the service")
        script = replaced(guide("job"), names)
        env = {"PATH": f"{job}:/bin", "HASHGROVE_THREADS": "1"}  # which keeps the lines in order
        output = run("sh", "-ec", script, cwd=job, env=env, **AS_NOBODY).stdout
    assert "boot.bin: OK (index 0)\napp.bin: OK (index 1)" in output and " 1022 " in output
    assert (maker.folder / "audit.log").read_text().count('"user":"nobody"') == 2


def test_openssl_and_an_old_key(maker):
    assert "Verified Successfully" in maker.shell(guide("genpkey")).stdout
    for ending in ("prv", "pub"):
        sample = need(VECTORS / f"foreign-keys/hash-sigs.{ending}")
        shutil.copy(sample, maker.folder / f"old.{ending}")
    maker.shell(guide("foreign") + "hashgrove sign --key old.ref boot.bin")
    assert "is valid" in maker.shell("hsslms verify old boot.bin").stdout


@pytest.mark.parametrize(("line", "index"), [(0, 2), (1, 2), (2, 500)])
def test_each_way_to_adopt(maker, line, index):
    store = maker.env["HASHGROVE_KEYS"]
    sign = "hashgrove sign --key firmware.ref app.bin boot.bin"
    maker.shell(example("operate.md", "backup") + sign)
    for lost in [store] + [f"{store}.witness"] * (line > 0):
        shutil.rmtree(lost)
    assert "copied" in maker.shell(example("operate.md", "restore")).stdout
    maker.shell(f"{guide('adopt').splitlines()[line]}; {sign}")
    assert f"(index {index})" in maker.shell("hashgrove verify --key firmware.pem app.bin").stdout
