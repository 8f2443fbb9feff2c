"""hashgrove.x509, its example, and its page of the manual."""

from datetime import datetime

import pytest
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa, rsa, x25519
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    PrivateFormat,
)
from cryptography.x509 import ocsp

from authority import LATER, NOW, Authority, check_the_example, name, write
from lab import ROOT, example
from machine import VECTORS, need
from python_package import FAST, SMALL_LMS, hashgrove, python


def test_stock_openssl_accepts_certificates_for_every_kind_of_key(stock, tmp_path, ca):
    keys = [
        rsa.generate_private_key(65537, 2048),
        ec.generate_private_key(ec.SECP384R1()),
        ed25519.Ed25519PrivateKey.generate(),
        x25519.X25519PrivateKey.generate(),
        mldsa.MLDSA44PrivateKey.generate(),
        hashgrove.generate_private_key("SLH-DSA-SHAKE-192f"),
    ]
    builders = [ca.leaf(f"leaf {i}", key.public_key()) for i, key in enumerate(keys)]
    issued = hashgrove.x509.sign_many(builders, ca.key, ca.certificate)
    assert [hashgrove.x509.public_key(each) for each in issued] == [k.public_key() for k in keys]
    files = {f"leaf{i}": each for i, each in enumerate(issued)}
    write(tmp_path, ca=ca.certificate, **files)
    output = stock("verify -x509_strict -check_ss_sig -CAfile ca ca", *files).stdout
    assert output.count(": OK") == len(keys) + 1
    assert hashgrove.x509.verify_many(issued, ca.certificate) == [True] * len(keys)


def test_stock_openssl_accepts_crls_requests_and_responses(stock, tmp_path, ca):
    good, revoked = hashgrove.x509.sign_many([ca.leaf("good"), ca.leaf("revoked")], ca.key)
    names = x509.SubjectAlternativeName([x509.DNSName("example.com")])
    by_name = ca.response(good, ocsp.OCSPResponderEncoding.NAME).certificates([ca.certificate])
    builders = {
        "crl": ca.crl(revoked),
        "empty": ca.crl(until=datetime(2060, 1, 1)),
        "request": x509.CertificateSigningRequestBuilder(name("r")).add_extension(names, False),
        "by_hash": ca.response(good),
        "by_name": by_name.add_extension(x509.OCSPNonce(b"nonce"), False),
    }
    made = dict(zip(builders, hashgrove.x509.sign_many(builders.values(), ca.key), strict=True))
    write(tmp_path, ca=ca.certificate, good=good, revoked=revoked, **made)

    check = "verify -x509_strict -CAfile ca -crl_check -CRLfile"
    stock(check, "crl", "good")
    stock(check, "empty", "revoked")
    assert "certificate revoked" in stock(check, "crl", "revoked", check=False).stderr
    assert "verify OK" in str(stock("req -verify -noout -in request"))
    for each in ("by_hash", "by_name"):
        result = stock(f"ocsp -respin {each} -no_nonce -CAfile ca -issuer ca -cert good")
        assert "Response verify OK" in result.stderr and "good: good" in result.stdout
    assert made["by_name"].certificates == [ca.certificate]
    assert made["request"].extensions[0].value == names
    hashgrove.x509.verify_request(made["request"])
    assert all(hashgrove.x509.verify_many(made.values(), ca.certificate))


@pytest.mark.parametrize("algorithm", [FAST + "-WITH-SHA256", SMALL_LMS])
def test_prehash_held_and_tall_keys_issue(system, tmp_path, algorithm):
    ca = Authority(algorithm, held=True)
    (leaf,) = hashgrove.x509.sign_many([ca.leaf("leaf")], ca.key, ca.certificate)
    write(tmp_path, ca=ca.certificate, leaf=leaf)
    system("verify -x509_strict -check_ss_sig -CAfile ca leaf")
    hashgrove.x509.verify(leaf, ca.certificate)


def test_other_vendors_certificates_verify():
    folder = need(VECTORS / "interop")
    roots = [x509.load_der_x509_certificate(p.read_bytes()) for p in folder.glob("bc/*/*_ta.der")]
    roots += [x509.load_pem_x509_certificate(p.read_bytes()) for p in folder.glob("rfc*/*.pem")]
    assert len(roots) == 28
    for root in roots:
        hashgrove.x509.verify(root, root)


def test_one_bad_builder_fails_alone_and_is_named(ca):
    other = Authority(subject="Other")
    leaf = hashgrove.x509.sign(ca.leaf("leaf"), ca.key)
    bad = {
        1: (x509.CertificateBuilder(), "must have a subject name"),
        2: (None, "NoneType builds no certificate"),
        35: (other.leaf("leaf"), "its issuer is 'CN=Other', not 'CN=CA'"),
        36: (other.response(leaf), "not the one in the certificate of the responder 'CN=Other'"),
        37: (ocsp.OCSPResponseBuilder(), "must add a response"),
    }
    builders = [bad[i][0] if i in bad else ca.leaf(str(i)) for i in range(40)]
    for i, result in enumerate(hashgrove.x509.sign_many(builders, ca.key, ca.certificate)):
        if i in bad:
            assert not result and str(result).startswith(f"item {i}: ") and bad[i][1] in str(result)
        else:
            assert result.subject == name(str(i))


def test_a_builder_counts_as_it_was_when_it_was_drawn(ca):
    def builders():
        revoked, extensions = [], []
        crl = x509.CertificateRevocationListBuilder(ca.name, NOW, LATER, extensions, revoked)
        for i in range(1, 41):
            revoked[:] = [x509.RevokedCertificateBuilder(i, NOW).build()]
            extensions[:] = [x509.Extension(x509.CRLNumber.oid, False, x509.CRLNumber(i))]
            yield crl

    crls = hashgrove.x509.sign_many(builders(), ca.key, ca.certificate)
    numbers = [(crl[0].serial_number, crl.extensions[0].value.crl_number) for crl in crls]
    assert numbers == [(i, i) for i in range(1, 41)]
    assert hashgrove.x509.verify_many(iter(crls), ca.certificate) == [True] * 40


def test_large_objects_are_drawn_only_a_little_ahead(ca):
    ballast = x509.UnrecognizedExtension(x509.ObjectIdentifier("2.999"), bytes(20 << 20))
    large = ca.leaf("large").add_extension(ballast, False)
    response = ca.response(ca.certificate).certificates([hashgrove.x509.sign(large, ca.key)])
    for builder in (large, response):
        builders = iter([builder] * 7)
        assert next(hashgrove.x509.sign_each(builders, ca.key))
        assert list(builders)


def test_a_wrong_key_or_issuer_raises(ca):
    other, namesake = Authority(subject="Other"), Authority()
    leaf = hashgrove.x509.sign(ca.leaf("leaf"), ca.key)
    with pytest.raises(hashgrove.WrongKey, match="certificate of the issuer 'CN=CA'"):
        hashgrove.x509.sign_many([ca.leaf("leaf")], other.key, ca.certificate)
    with pytest.raises(hashgrove.WrongIssuer, match="'CN=CA', not 'CN=Other'"):
        hashgrove.x509.sign_many([ca.leaf("leaf")], other.key, other.certificate)
    with pytest.raises(hashgrove.WrongIssuer, match="authority key identifier"):
        hashgrove.x509.sign_many([ca.leaf("leaf")], namesake.key, namesake.certificate)
    with pytest.raises(hashgrove.WrongIssuer, match="'CN=CA', not 'CN=Other'"):
        hashgrove.x509.verify_many([leaf, leaf], other.certificate)
    with pytest.raises(hashgrove.WrongIssuer, match="no key of ours"):
        hashgrove.x509.verify_many([leaf], leaf)
    with pytest.raises(InvalidSignature):
        hashgrove.x509.verify(leaf, namesake.key.public_key())
    with pytest.raises(TypeError, match="PrivateKey"):
        hashgrove.x509.sign_many([], ed25519.Ed25519PrivateKey.generate())


def test_verification_finds_each_change(ca):
    leaf = hashgrove.x509.sign(ca.leaf("leaf"), ca.key)
    der = leaf.public_bytes(Encoding.DER)
    identifier = bytes.fromhex("608648016503040315")
    outer = der.rindex(identifier, 0, len(der) - len(leaf.signature)) + len(identifier) - 1
    changed = [
        der.replace(b"leaf", b"loaf"),
        der[:-1] + bytes([der[-1] ^ 1]),
        der[:outer] + b"\x14" + der[outer + 1 :],
    ]
    objects = [
        leaf,
        *map(x509.load_der_x509_certificate, changed),
        Authority(subject="B").certificate,
    ]
    unsigned = ocsp.OCSPResponseBuilder.build_unsuccessful(ocsp.OCSPResponseStatus.TRY_LATER)
    results = hashgrove.x509.verify_many([*objects, der, unsigned], ca.certificate)
    assert results[:3] == [True, False, False]
    for result, cause in zip(results[3:], ["algorithm", "CN=B", "bytes", "TRY_LATER"], strict=True):
        assert not result and cause in str(result)


def test_the_example(tmp_path):
    check_the_example(python, tmp_path)


def test_the_manuals_examples(stock, tmp_path):
    script = example("python.md", "python").replace("128s", "128f")
    python("-c", script, cwd=tmp_path, env={"HASHGROVE_KEYS": tmp_path / "keys"})
    stock("verify -x509_strict -CAfile ca.crt device-0.crt")


def test_the_example_refuses_another_key(tmp_path, ca):
    key = Authority().key
    protection = BestAvailableEncryption(b"word")
    (tmp_path / "key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, protection))
    request = hashgrove.x509.sign(x509.CertificateSigningRequestBuilder(name("r")), key)
    write(tmp_path, **{"ca": ca.certificate, "r.csr": request})
    words = (ROOT / "docs/examples/issue.py", "--key", "key", "--issuer", "ca", ".", "issued")
    result = python(*words, env={"CA_PASSWORD": "word"}, cwd=tmp_path, check=False)
    assert result.returncode == 2 and "not the one in the certificate" in result.stderr
    assert not (tmp_path / "issued").exists()
