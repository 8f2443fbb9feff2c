"""SP 800-230, XMSS and HSS through OpenSSL's commands."""

import json

import pyhsslms
import pytest
from cryptography import x509

from lab import example
from machine import VECTORS, need
from openssl_tool import OpenSsl

XMSS, LMS = "XMSS-SHA2_10_256", "LMS_SHA256_M32_H5/LMOTS_SHA256_N32_W4"
OIDS = {"XMSS": "1.3.6.1.5.5.7.6.34", "HSS": "1.2.840.113549.1.9.16.3.17"}
DRAFT_ARC = "2.25.325697168010426912684430316774685586616.1"


def write_public_key(openssl, oid, key):
    (openssl.folder / "key.asn1").write_text(
        "asn1 = SEQUENCE:info\n[info]\nalgorithm = SEQUENCE:algorithm\n"
        f"key = FORMAT:HEX,BITSTRING:{key.hex()}\n[algorithm]\noid = OID:{oid}\n"
    )
    openssl("asn1parse -genconf key.asn1 -noout -out public.der")


def records(operation):
    lines = need(VECTORS / "stateful-answers.jsonl").read_text().splitlines()
    return [record for record in map(json.loads, lines) if record["op"] == operation]


@pytest.mark.parametrize("name", ["hss", "xmss", "xmssmt"])
def test_the_certificates_of_rfc_9802(openssl, name):
    path = need(VECTORS / f"interop/rfc9802/{name}_cert.pem")
    verify = "verify -no_check_time -check_ss_sig -CAfile"
    openssl(verify, path, path)
    assert f"{name.upper()} Public-Key" in openssl("x509 -noout -text -in", path).stdout
    der = bytearray(openssl("x509 -outform DER -in", path, text=False).stdout)
    der[-100] ^= 1
    (openssl.folder / "damaged.der").write_bytes(der)
    openssl("x509 -in damaged.der -out damaged.pem")
    assert "signature failure" in openssl(verify, "damaged.pem", "damaged.pem", check=False).stderr


@pytest.mark.parametrize(("algorithm", "name"), [("XMSS", XMSS), ("HSS", LMS)])
def test_a_ca_with_a_stateful_key(openssl, algorithm, name):
    """The manual's CA, with such keys as the root and the intermediate."""
    script = example("ca.md", "ca")
    for option, old in (("-algorithm", "SLH-DSA-SHA2-128s"), ("-newkey", "SLH-DSA-SHAKE-128f")):
        assert f"{option} {old}" in script
        script = script.replace(f"{option} {old}", f"{option} {algorithm} -pkeyopt set:{name}")
    assert "rsa.crt: revoked" in openssl.shell(script).stdout
    folder = openssl.folder
    assert f"set: {name}" in openssl("pkey -in issuer.key -text -noout").stdout
    issued = [
        x509.load_pem_x509_certificate((folder / f"{leaf}.crt").read_bytes())
        for leaf in ("server", "ecdsa", "rsa")
    ]
    crl = x509.load_pem_x509_crl((folder / "issuer.crl").read_bytes())
    assert {item.signature_algorithm_oid.dotted_string for item in [*issued, crl]} == {
        OIDS[algorithm]
    }
    # The request took the first index. No command takes one that it does not use.
    start = 4 if algorithm == "HSS" else 0
    indices = [int.from_bytes(item.signature[start : start + 4], "big") for item in [*issued, crl]]
    assert indices == [1, 2, 3, 4]
    if algorithm == "HSS":
        public = openssl("pkey -in issuer.key -pubout -outform DER", text=False).stdout[-60:]
        assert pyhsslms.HssPublicKey.deserialize(public).verify(
            crl.tbs_certlist_bytes, crl.signature
        )


@pytest.mark.parametrize(("algorithm", "part"), [("XMSS", "_10_"), ("HSS", "_H5/")])
def test_a_seed_gives_the_known_key_and_never_resets_its_count(openssl, algorithm, part):
    record = next(r for r in records("keygen") if r["scheme"] == algorithm and part in r["set"])
    options = [f"set:{record['set']}", f"hexseed:{record['seed']}"]
    start, indices = 4 if algorithm == "HSS" else 0, []
    for form in ("PEM", "DER"):
        options.reverse()
        words = f"genpkey -algorithm {algorithm} -pkeyopt {' -pkeyopt '.join(options)}"
        openssl(f"{words} -outform {form} -out a.key")
        public = openssl("pkey -in a.key -pubout -outform DER", text=False).stdout
        assert public.endswith(bytes.fromhex(record["pk"]))
        assert bytes.fromhex(record["seed"])[:16] not in (openssl.folder / "a.key").read_bytes()
        if not indices:
            assert "key adopt" in openssl.error("pkeyutl -sign -rawin -inkey a.key -in a.key")
            openssl.shell("hashgrove key adopt a.key --count 0")
        openssl("pkeyutl -sign -rawin -inkey a.key -in a.key -out signature")
        openssl("dgst -prverify a.key -signature signature a.key")
        indices.append((openssl.folder / "signature").read_bytes()[start + 3])
    assert indices == [0, 1]


def test_others_signatures_are_judged_as_recorded(openssl):
    chosen = {(record["scheme"], record["valid"]): record for record in records("verify")}
    assert len(chosen) >= 3
    for (algorithm, valid), record in chosen.items():
        write_public_key(openssl, OIDS[algorithm], bytes.fromhex(record["pk"]))
        for name in ("message", "signature"):
            (openssl.folder / name).write_bytes(bytes.fromhex(record[name]))
        verify = "pkeyutl -verify -rawin -pubin -inkey public.der -in message -sigfile signature"
        assert (openssl(verify, check=False).returncode == 0) == valid


def test_hss_with_several_levels_verifies(openssl):
    key = pyhsslms.HssPrivateKey(
        levels=3, lms_type=pyhsslms.lms_sha256_m32_h5, lmots_type=pyhsslms.lmots_sha256_n32_w2
    )
    write_public_key(openssl, OIDS["HSS"], key.publicKey().serialize())
    (openssl.folder / "message").write_bytes(b"hello")
    (openssl.folder / "signature").write_bytes(key.sign(b"hello"))
    verify = "pkeyutl -verify -rawin -pubin -inkey public.der -sigfile signature -in"
    openssl(verify, "message")
    assert "Failure" in openssl.error(verify, "signature")


@pytest.mark.parametrize(
    ("tree", "ots"),
    [
        ("sha256_m32_h5", "sha256_n32_w2"),
        ("sha256_m24_h5", "sha256_n24_w1"),
        ("shake_m24_h5", "shake_n24_w2"),
    ],
)
def test_bare_lms_works_only_beside_openssls_own(tree, ots, tmp_path):
    openssl = OpenSsl("4.0", tmp_path)
    types = getattr(pyhsslms, f"lms_{tree}"), getattr(pyhsslms, f"lmots_{ots}")
    key = pyhsslms.LmsPrivateKey(*types)
    public, signature = key.publicKey().serialize(), key.sign(b"hello")
    providers = openssl.program("bare_lms", public.hex(), signature.hex(), "mock")
    assert set(providers.split()) == {"hashgrove"}

    write_public_key(openssl, OIDS["HSS"], b"\0\0\0\1" + public)
    (openssl.folder / "message").write_bytes(b"hello")
    (openssl.folder / "signature").write_bytes(signature)
    verify = "pkeyutl -verify -rawin -pubin -inkey public.der -sigfile signature -in message"
    assert "Failure" in openssl.error(verify)


@pytest.mark.parametrize("release", ["3.2", "3.6", "4.0"])
def test_cms_signs_with_stateful_keys(release, tmp_path):
    openssl = OpenSsl(release, tmp_path)
    (tmp_path / "message").write_text("hello")
    shake = "LMS_SHAKE_M24_H5/LMOTS_SHAKE_N24_W2"
    for algorithm, name in (("HSS", LMS), ("HSS", shake), ("XMSS", XMSS)):
        openssl(f"genpkey -algorithm {algorithm} -pkeyopt set:{name} -out a.key")
        openssl("req -x509 -key a.key -subj /CN=a -out a.crt")
        openssl("cms -sign -md sha256 -nodetach -in message -signer a.crt -inkey a.key -out signed")
        assert openssl("cms -verify -CAfile a.crt -in signed").stdout == "hello"
        printed = openssl("cms -cmsout -print -in signed").stdout
        assert OIDS[algorithm] in printed.split("signatureAlgorithm:")[-1]


@pytest.mark.parametrize(
    "check", ["asking_for_a_size_spends_no_index", "the_callback_follows_and_may_end_a_generation"]
)
def test_through_evp(openssl, check):
    openssl.program("checks", check)


def test_bad_input_is_named(openssl):
    for options, cause in {
        "XMSS": "no set is given",
        "XMSSMT": "only verifies",
        f"XMSS -pkeyopt set:{LMS}": "XMSS has no set",
        "SLH-DSA-SHA2-128-24 -pkeyopt hexseed:00": "48 bytes",
        f"HSS -pkeyopt hexseed:00 -pkeyopt set:{LMS}": "48 bytes",
        f"HSS -genparam -pkeyopt set:{LMS}": "no parameters",
    }.items():
        assert cause in openssl.error(f"genpkey -algorithm {options}")
    assert not list(openssl.folder.glob("state/**/*.*"))
    nine_levels = bytes.fromhex("000000090000000500000003") + bytes(48)
    for oid, key in [
        (OIDS["HSS"], nine_levels),
        (OIDS["XMSS"], bytes(68)),
        (f"{DRAFT_ARC}.1", b"x"),
    ]:
        write_public_key(openssl, oid, key)
        assert "malformed key" in openssl.error("pkey -pubin -in public.der")

    openssl(f"genpkey -algorithm HSS -pkeyopt set:{LMS} -out a.key")
    sign = "pkeyutl -sign -rawin -inkey a.key -in a.key"
    assert "no context string" in openssl.error(f"{sign} -pkeyopt context-string:a")
    assert "mask" in openssl.error(sign, env={"HASHGROVE_MASKING": "on"})
    assert "bad signature" in openssl.error("dgst -prverify a.key -signature a.key a.key")
    assert openssl(sign, text=False).stdout[:8] == bytes(8)


def test_the_draft_sets_have_provisional_identifiers(openssl):
    names = [f"SLH-DSA-{h}-{bits}-24" for h in ("SHA2", "SHAKE") for bits in (128, 192, 256)]
    for number, name in enumerate(names):
        write_public_key(openssl, f"{DRAFT_ARC}.{number + 1}", bytes(32 + 16 * (number % 3)))
        assert f"{name} Public-Key" in openssl("pkey -pubin -in public.der -text").stdout
        written = openssl("pkey -pubin -in public.der -outform DER", text=False).stdout
        assert written == (openssl.folder / "public.der").read_bytes()
    if openssl.version >= (3, 5):
        assert "-24" not in openssl("list -tls-signature-algorithms").stdout
