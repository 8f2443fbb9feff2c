"""Tall keys' signatures, to and from PyCryptodome, pyhsslms and Bouncy Castle."""

import hashlib
import hmac
from pathlib import Path

import pyhsslms
import pytest
from Crypto.PublicKey import SLHDSA
from Crypto.Signature import slhdsa
from Crypto.Util.asn1 import DerBitString, DerObjectId, DerSequence

from key_tool import XMSS
from lab import ROOT, run
from machine import need

OIDS = {
    "HSS": "1.2.840.113549.1.9.16.3.17",
    "XMSS": "1.3.6.1.5.5.7.6.34",
    "XMSSMT": "1.3.6.1.5.5.7.6.35",
}


def check_we_accept(tool, scheme, public_key, signature):
    identifier = DerSequence([DerObjectId(OIDS[scheme])])
    (tool.folder / "theirs.der").write_bytes(
        DerSequence([identifier, DerBitString(public_key)]).encode()
    )
    flipped = signature[:-1] + bytes([signature[-1] ^ 1])
    for variant, status in ((signature, 0), (flipped, 1), (signature + b"\0", 1), (b"", 1)):
        (tool.folder / "file.sig").write_bytes(variant)
        tool("verify --key theirs.der file", status=status)


@pytest.mark.parametrize(
    ("family", "n", "w", "levels"),
    [("SHA256", 32, 1, 1), ("SHA256", 24, 4, 2), ("SHAKE", 32, 2, 3), ("SHAKE", 24, 8, 1)],
)
def test_pyhsslms(tool, family, n, w, levels):
    tool.new(f"LMS_{family}_M{n}_H5/LMOTS_{family}_N{n}_W{w}")
    ours = pyhsslms.HssPublicKey.deserialize(bytes.fromhex(tool.only_key()["public_key"]))
    for _ in range(2):
        signature = tool.sign()
        assert ours.verify(b"hello", signature)
        assert not ours.verify(b"hullo", signature)

    theirs = pyhsslms.HssPrivateKey(
        levels=levels,
        lms_type=getattr(pyhsslms, f"lms_{family.lower()}_m{n}_h5"),
        lmots_type=getattr(pyhsslms, f"lmots_{family.lower()}_n{n}_w{w}"),
    )
    theirs.sign(b"another")
    check_we_accept(tool, "HSS", theirs.publicKey().serialize(), theirs.sign(b"hello"))


@pytest.mark.full
def test_bouncy_castle(tool):
    ours = []
    for scheme, name in (("HSS", "LMS_SHA256_M32_H10/LMOTS_SHA256_N32_W4"), ("XMSS", XMSS)):
        tool.new(name)
        tool("key adopt key.ref --skip 777 --force")
        ours += [scheme, tool.only_key()["public_key"], tool.sign().hex()]
        tool("key delete key.ref")
    library = need(Path("/usr/share/java/bcprov.jar"))
    lines = run(
        "java", "-cp", library, ROOT / "test/support/BouncyCastle.java", *ours
    ).stdout.splitlines()
    assert lines[:2] == ["HSS true false", "XMSS true false"]
    theirs = [line.split() for line in lines[2:]]
    assert [scheme for scheme, *_ in theirs] == ["HSS", "HSS", "XMSS", "XMSSMT"]
    for scheme, public_key, signature in theirs:
        check_we_accept(tool, scheme, bytes.fromhex(public_key), bytes.fromhex(signature))


@pytest.mark.full
def test_a_real_sp_800_230_key_with_pycryptodome_up_to_its_limit(tool, system, tmp_path):
    seed = bytes(range(48))
    options = f"-algorithm SLH-DSA-SHA2-128-24 -pkeyopt hexseed:{seed.hex()}"
    system(f"genpkey {options} -out key.ref", env=tool.env, timeout=3000)
    assert tool.only_key()["left"] == 2**24
    assert sum(map(len, tool.contents().values())) < 160 << 20
    tool(f"key adopt key.ref --skip {2**24 - 1} --force")
    (tmp_path / "file").write_bytes(b"firmware")
    tool("sign --key key.ref --deterministic --context v1 file", timeout=3000)
    assert "is spent" in tool.error("sign --key key.ref file")
    tool("verify --key key.ref --context v1 file")
    tool("verify --key key.ref file", status=1)

    signature = (tmp_path / "file.sig").read_bytes()
    public = SLHDSA.construct(
        param_set=SLHDSA.SLH_DSA_SHA2_128_24, pk=bytes.fromhex(tool.only_key()["public_key"])
    )
    slhdsa.new(public, context=b"v1").verify(b"firmware", signature)
    assert signature[:16] == hmac.digest(seed[16:32], seed[32:] + b"\0\2v1firmware", "sha256")[:16]
    # PyCryptodome 4.8 takes minutes to make the same deterministic signature.
    assert (
        hashlib.sha256(signature).hexdigest()
        == "a6272e2e9682614ce662a6ef2af1433a29ab9406270ee422b5cea8f504d26e4c"
    )
