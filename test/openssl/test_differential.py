"""The same seeded calls with and without the provider, on each release."""

import json
import os
from collections import Counter

import pytest

from openssl_tool import OpenSsl

SEED = int(os.environ.get("HG_TEST_SEED", "1"))


def transcript(openssl, count):
    return [json.loads(line) for line in openssl.program("sequences", SEED, count).splitlines()]


def compare(openssl, count):
    ours = transcript(openssl, count)
    stock = transcript(OpenSsl(openssl.release, openssl.folder, stock=True), count)
    # What a release without SLH-DSA refuses is held to the first one that has it.
    later = stock
    if openssl.version < (3, 5):
        later = transcript(OpenSsl("3.5", openssl.folder, stock=True), count)
    compared = Counter()
    for mine, theirs, newer in zip(ours, stock, later, strict=True):
        slh_dsa = mine["algorithm"].startswith("SLH-DSA")
        assert "wrong" not in mine or (not slh_dsa and mine == theirs), mine
        if "result" in mine:
            assert mine["provider"] == ("hashgrove" if slh_dsa else "default"), mine
        if "result" in theirs:
            assert mine.get("result") == theirs["result"], (mine, theirs)
        elif "result" in mine and "result" in newer and slh_dsa:
            assert mine["result"] == newer["result"], (mine, newer)
        compared[mine["step"], slh_dsa] += "result" in mine
    expected = {"signing", "reusing", "printing", "managing", "encoding", "decoding", "certifying"}
    expected |= {"cms", "tls"} if openssl.version >= (3, 2) else set()
    assert all(compared[step, slh_dsa] for step in expected for slh_dsa in (False, True)), compared


def test_what_works_without_the_provider_works_with_it(openssl):
    compare(openssl, 300)


@pytest.mark.full
def test_a_longer_sequence(openssl):
    compare(openssl, int(os.environ.get("HG_TEST_STEPS", "800")))
