"""The guides' recipes for many requests, RAUC and SWUpdate."""

import hashlib
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from lab import BUILD, ROOT, example, run
from machine import need
from openssl_tool import OpenSsl
from python_package import SITE

IMAGE = bytes(range(256)) * 16 + os.urandom(16384)


def quick(page, *names):
    return "".join(example(page, name) for name in names).replace("128s", "128f")


@pytest.fixture
def signer(tmp_path):
    return OpenSsl("3.6", tmp_path)


def test_ca_issues_many_requests_in_one_run(signer, stock, tmp_path):
    signer.shell(quick("ca.md", "ca"))
    (tmp_path / "requests").mkdir()
    for i in range(3):
        signer(f"req -new -key ecdsa.key -subj /CN=device-{i} -out requests/{i}.csr")
    before = set((tmp_path / "issued").iterdir())
    (tmp_path / "requests/bad.csr").touch()
    with pytest.raises(RuntimeError):
        signer.shell(quick("ca.md", "infiles"))
    assert set((tmp_path / "issued").iterdir()) == before
    (tmp_path / "requests/bad.csr").unlink()
    signer.shell(quick("ca.md", "infiles"))
    issued = set((tmp_path / "issued").iterdir()) - before
    assert len(issued) == 3
    stock("verify -x509_strict -CAfile root.crt -untrusted issuer.crt", *issued)

    shutil.copy(ROOT / "docs/examples/issue.py", tmp_path)
    signer.env |= {
        "PYTHONPATH": str(SITE),
        "PATH": f"{Path(sys.executable).parent}:{signer.env['PATH']}",
    }
    assert "3 issued, 0 failed, 0 issued" in signer.shell(example("ca.md", "issue")).stderr
    first = {path: path.read_bytes() for path in (tmp_path / "certificates").iterdir()}
    stock("verify -CAfile root.crt -untrusted issuer.crt", *first)
    (tmp_path / "certificates/0.crt").rename(tmp_path / "certificates/0.partial")
    assert "1 issued, 0 failed, 2 issued before" in signer.shell(example("ca.md", "issue")).stderr
    signer("req -new -key rsa.key -subj /CN=device-1 -out requests/1.csr")
    with pytest.raises(RuntimeError, match=r"1\.crt' is another request's certificate"):
        signer.shell(example("ca.md", "issue"))
    assert sorted(path.name for path in first if path.read_bytes() == first[path]) == [
        "1.crt",
        "2.crt",
    ]
    assert len(list((tmp_path / "certificates").iterdir())) == 3


@pytest.mark.full
def test_rauc(signer, tmp_path):
    need(Path("/usr/bin/rauc"))
    (tmp_path / "bundle").mkdir()
    (tmp_path / "bundle/rootfs.img").write_bytes(IMAGE)
    (tmp_path / "bundle/manifest.raucm").write_text(
        "[update]\ncompatible=board\n[bundle]\nformat=verity\n[image.rootfs]\nfilename=rootfs.img\n"
    )
    output = signer.shell(quick("files.md", "release-key", "rauc")).stdout
    assert "Subject: CN = Example Releases" in output
    assert hashlib.sha256(IMAGE).hexdigest() in output
    signer.shell(quick("files.md", "release-key"))
    with pytest.raises(RuntimeError, match="signature verification failed"):
        signer.shell("rauc info --keyring release.crt release.raucb")


@pytest.mark.full
def test_swupdate(signer, tmp_path):
    swupdate = need(Path("/usr/bin/swupdate"))
    (tmp_path / "rootfs.img").write_bytes(IMAGE)
    (tmp_path / "sw-description").write_text(
        'software = { version = "1"; hardware-compatibility = ["1"]; files: ({ path = "/tmp/image";'
        f' filename = "rootfs.img"; sha256 = "{hashlib.sha256(IMAGE).hexdigest()}"; }}); }};\n'
    )
    signer.shell(quick("files.md", "release-key", "swupdate"))

    # Its sockets have fixed names in /tmp. So it gets a /tmp of its own, which hides our files from
    # all but relative paths.
    shutil.copy(BUILD / "lib/ossl-modules/hashgrove.so", tmp_path)
    config = signer.config.read_text()
    config = re.sub(r"(?m)^module *=.*", "module = /proc/self/cwd/hashgrove.so", config)
    (tmp_path / "device.cnf").write_text(config)
    script = (
        f"mount -t tmpfs none /tmp && OPENSSL_CONF=device.cnf {swupdate} --check"
        " --hwrevision board:1 --key release.crt --image release.swu 2>&1"
    )
    device = ("unshare", "--map-root-user", "--mount", "--net", "sh", "-c", script)
    assert run(*device, cwd=tmp_path, check=False).returncode == 0
    signer.shell(quick("files.md", "release-key"))
    refusal = run(*device, cwd=tmp_path, check=False)
    assert refusal.returncode != 0 and "Authentication of all signatures failed" in refusal.stdout
