"""hashgrove.x509, its example, and its page of the manual."""

from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa, rsa, x25519
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    PrivateFormat,
)
from cryptography.x509 import ocsp

from conftest import VECTORS, OpenSsl, need
from lab import ROOT, example
from python_package import FAST, SMALL_LMS, hashgrove, own_engine, python

__all__ = ["own_engine"]
NOW = datetime.now(UTC) - timedelta(minutes=1)
LATER = NOW + timedelta(days=1)


def name(text):
    if isinstance(text, x509.Name):
        return text
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


class Authority:
    def __init__(self, algorithm=FAST, subject="CA", **options):
        self.key = hashgrove.generate_private_key(algorithm, **options)
        self.name = name(subject)
        self.identifier = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        builder = self.leaf(subject, self.key.public_key())
        builder = builder.add_extension(x509.BasicConstraints(True, None), True)
        self.certificate = hashgrove.x509.sign(builder.add_extension(usage, True), self.key)

    def leaf(self, subject, key=None):
        key = key or ed25519.Ed25519PrivateKey.generate().public_key()
        return (
            x509.CertificateBuilder()
            .issuer_name(self.name)
            .subject_name(name(subject))
            .public_key(key)
            .serial_number(x509.random_serial_number())
            .not_valid_before(NOW)
            .not_valid_after(LATER)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), False)
            .add_extension(self.identifier, False)
        )

    def crl(self, *revoked, until=LATER):
        builder = x509.CertificateRevocationListBuilder(self.name, NOW, until)
        for each in revoked:
            entry = x509.RevokedCertificateBuilder(each.serial_number, NOW).build()
            builder = builder.add_revoked_certificate(entry)
        return builder.add_extension(self.identifier, False).add_extension(x509.CRLNumber(1), False)

    def response(self, leaf, encoding=ocsp.OCSPResponderEncoding.HASH):
        status = (ocsp.OCSPCertStatus.GOOD, NOW, LATER, None, None)
        builder = ocsp.OCSPResponseBuilder()
        builder = builder.add_response(leaf, self.certificate, hashes.SHA1(), *status)
        return builder.responder_id(encoding, self.certificate)


@pytest.fixture
def ca():
    return Authority()


def write(folder, **objects):
    for label, each in objects.items():
        encoding = Encoding.DER if isinstance(each, ocsp.OCSPResponse) else Encoding.PEM
        (folder / label).write_bytes(each.public_bytes(encoding))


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


def check_the_example(interpreter, folder):
    """Against a CA and requests that stock OpenSSL made."""
    stock = OpenSsl("4.0", folder, stock=True)
    (folder / "requests").mkdir()
    stock(
        f"req -x509 -newkey {FAST} -keyout ca.key -passout pass:word -subj /CN=CA -out ca.crt"
        " -addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign"
        " -addext subjectKeyIdentifier=hash"
    )
    kinds = {"ed": "ED25519", "slh": FAST, "der": "ec -pkeyopt group:P-256 -outform DER"}
    for label, kind in kinds.items():
        stock(
            f"req -new -newkey {kind} -noenc -keyout key -subj /CN={label}"
            f" -addext subjectAltName=DNS:{label}.example -out requests/{label}.csr"
        )
    pem, der = ((folder / f"requests/{each}.csr").read_bytes() for each in ("slh", "der"))
    (folder / "requests/windows.csr").write_bytes(b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n"))
    (folder / "requests/forged.csr").write_bytes(der.replace(b"der.example", b"red.example"))
    (folder / "requests/empty.csr").touch()

    words = (ROOT / "docs/examples/issue.py", "--key", "ca.key", "--issuer", "ca.crt")
    words += ("requests", "issued")
    result = interpreter(*words, env={"CA_PASSWORD": "wrong"}, cwd=folder, check=False)
    assert result.returncode == 2 and "password" in result.stderr
    result = interpreter(*words, env={"CA_PASSWORD": "word"}, cwd=folder, check=False)
    assert result.returncode == 1, result.stderr
    for line in (
        "'forged.csr': the request's key",
        "'empty.csr': ",
        "3 of 6",
        "4 issued, 2 failed",
    ):
        assert line in result.stderr
    issued = sorted((folder / "issued").iterdir())
    assert [path.name for path in issued] == ["der.crt", "ed.crt", "slh.crt", "windows.crt"]
    stock("verify -x509_strict -CAfile ca.crt", *issued)
    stock("verify -CAfile ca.crt -verify_hostname slh.example issued/slh.crt")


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
