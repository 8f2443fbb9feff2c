"""Which key of a file is used: the first, or none."""

import pytest

from key_tool import FAST, KeyTool
from openssl_tool import OpenSsl

MARK = "\ufeff"


@pytest.fixture
def tool(tmp_path):
    """The held key ca.ref, with ca.crt, has signed `file`."""
    tool = KeyTool(tmp_path)
    tool.new(FAST, "ca.ref")
    tool.openssl = OpenSsl("3.6", tmp_path)
    tool.openssl.env.update(HASHGROVE_KEYS=str(tool.store))
    tool.openssl("req -x509 -key ca.ref -subj /CN=issuer -out ca.crt")
    tool.sign("ca.ref")
    return tool


def issue(tool, algorithm):
    words = "-subj /CN=leaf -CA ca.crt -CAkey ca.ref -noenc -keyout leaf.key -out leaf.crt"
    tool.openssl(f"req -x509 -newkey {algorithm} {words}")


def join(tool, *parts):
    texts = [(tool.folder / part).read_text() if "." in part else part for part in parts]
    (tool.folder / "chain.pem").write_text("".join(texts))


@pytest.mark.parametrize("algorithm", ["ML-DSA-44", "ED25519", "rsa:2048"])
def test_a_chain_with_a_foreign_leaf_never_stands_for_its_issuer(tool, algorithm):
    issue(tool, algorithm)
    tool.openssl("x509 -in leaf.crt -trustout -out trusted.crt")
    for first in (["leaf.crt"], ["trusted.crt"], ["a note\n", MARK, "leaf.crt", MARK]):
        join(tool, *first, "ca.crt")
        for words in (
            "verify --key chain.pem file",
            "key delete chain.pem",
            "key deny chain.pem 0",
        ):
            assert "first certificate, /CN=leaf, is of type" in tool.error(words)
    tool.sign("ca.ref")


def test_nor_does_a_file_whose_first_key_is_foreign_or_damaged(tool):
    issue(tool, "rsa:2048")
    tool.openssl("pkey -in leaf.key -pubout -out leaf.pub")
    tool.openssl("rsa -in leaf.key -RSAPublicKey_out -out leaf.rsa")
    tool.openssl("pkey -in leaf.key -traditional -out leaf.old")
    for first in ("leaf.key", "leaf.old", "leaf.pub", "leaf.rsa"):
        join(tool, first, "ca.ref")
        assert "not SLH-DSA" in tool.error("verify --key chain.pem file")
    for first in ("leaf.key", "leaf.old"):
        join(tool, first, "ca.ref")
        assert "not SLH-DSA" in tool.error("sign --key chain.pem file")
    lines = (tool.folder / "leaf.crt").read_text().splitlines(keepends=True)
    for damaged in (lines[:3] + lines[4:], lines[:5]):
        join(tool, *damaged, "ca.crt")
        assert "damaged" in tool.error("verify --key chain.pem file")
    for key in ("-nokeys", "-inkey leaf.key"):
        tool.openssl(
            f"pkcs12 -export {key} -in leaf.crt -certfile ca.crt -passout pass: -out a.p12"
        )
        assert "not SLH-DSA" in tool.error("verify --key a.p12 file")


def test_a_chain_or_bundle_stands_for_its_leaf(tool):
    issue(tool, FAST)
    join(tool, "leaf.crt", "\n", MARK, "ca.crt", "\n", MARK, "leaf.key")
    tool("verify --key chain.pem file", status=1)
    tool.sign("chain.pem")
    bundle = "pkcs12 -export -inkey leaf.key -in leaf.crt -certfile ca.crt -out a.p12"
    for options, passin in (
        ("-passout pass:", ""),
        ("-passout pass:word -keypbe NONE -certpbe NONE", "--passin pass:word"),
        ("-passout pass:word -nomac", "--passin pass:word"),
    ):
        tool.openssl(f"{bundle} {options}")
        tool(f"sign --key a.p12 {passin} file")
        tool(f"verify --key a.p12 {passin} file")
        tool("verify --key leaf.crt file")
        if passin:
            assert "give --passin" in tool.error("sign --key a.p12 file", start_new_session=True)
            assert "does not open" in tool.error("sign --key a.p12 --passin pass:other file")
