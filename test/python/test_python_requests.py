"""Requests as other programs make them, through hashgrove.x509 and its example; issuers' names."""

import copy

import pytest
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from authority import Authority, name, write
from lab import ROOT
from openssl_tool import OpenSsl
from python_package import hashgrove, python

RSA, P256 = "RSA -pkeyopt bits:1024", "EC -pkeyopt group:P-256"
PSS = "RSA-PSS -pkeyopt bits:1024"
RECODED = {
    "pss": PSS,
    "restricted": PSS + " -pkeyopt rsa_pss_keygen_md:sha256 -pkeyopt rsa_pss_keygen_saltlen:32",
    "compressed": P256,
    "explicit": P256 + " -pkeyopt encoding:explicit",
}
UNREADABLE = {
    "twisted": "EC -pkeyopt group:brainpoolP256t1",
    "binary": "EC -pkeyopt group:sect283k1",
    "sm2": "SM2",
}


@pytest.fixture
def openssl(tmp_path):
    (tmp_path / "requests").mkdir()
    return OpenSsl("4.0", tmp_path, stock=True)


@pytest.fixture
def make_request(openssl, tmp_path):
    def make(file, algorithm=P256, options=""):
        openssl(f"genpkey -algorithm {algorithm} -out {file}.key")
        if file.startswith("compressed"):
            openssl(f"ec -in {file}.key -conv_form compressed -out {file}.key")
        openssl(f"req -new -key {file}.key -subj /CN={file} -out requests/{file} {options}")
        return x509.load_pem_x509_csr((tmp_path / "requests" / file).read_bytes())

    return make


@pytest.fixture
def issue(tmp_path, ca):
    key = ca.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (tmp_path / "key").write_bytes(key)
    write(tmp_path, ca=ca.certificate)
    words = (ROOT / "docs/examples/issue.py", "--key", "key", "--issuer", "ca", "requests", "out")
    return lambda: python(*words, cwd=tmp_path, check=False)


def key_info(holder, encoding=Encoding.DER):
    key = hashgrove.x509.public_key(holder)
    return key.public_bytes(encoding, PublicFormat.SubjectPublicKeyInfo)


def test_a_certificate_has_its_requests_own_key(tmp_path, openssl, make_request, issue):
    requests = {label: make_request(f"{label}.csr", kind) for label, kind in RECODED.items()}
    assert "4 issued, 0 failed" in issue().stderr
    for label, request in requests.items():
        openssl(f"pkey -in {label}.csr.key -pubout -outform DER -out own")
        own = (tmp_path / "own").read_bytes()
        recoded = request.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        certificate = x509.load_pem_x509_certificate((tmp_path / f"out/{label}.crt").read_bytes())
        assert recoded != own and own in certificate.tbs_certificate_bytes
        openssl(
            f"pkcs12 -export -in out/{label}.crt -inkey {label}.csr.key -passout pass: -out p12"
        )


def test_such_a_key_still_works_as_cryptographys(make_request):
    request = make_request("compressed")
    key = hashgrove.x509.public_key(request)
    assert len(key_info(request)) == 59
    assert isinstance(key, ec.EllipticCurvePublicKey) and key.key_size == 256
    assert key == request.public_key() and request.public_key() == key
    key.verify(request.signature, request.tbs_certrequest_bytes, ec.ECDSA(hashes.SHA256()))
    for each in (copy.copy(key), copy.deepcopy(key)):
        assert each.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo) == key_info(
            request
        )


@pytest.mark.parametrize("kind", UNREADABLE)
def test_a_key_that_nobody_here_reads_is_carried_but_not_believed(openssl, make_request, ca, kind):
    request = make_request("r", UNREADABLE[kind])
    certificate = hashgrove.x509.sign(ca.leaf("r", hashgrove.x509.public_key(request)), ca.key)
    assert key_info(certificate, Encoding.PEM).decode() == openssl("pkey -in r.key -pubout").stdout
    with pytest.raises(InvalidSignature, match=r"cannot be checked: Curve 1\.[0-9.]+ is not supp"):
        hashgrove.x509.verify_request(request)


@pytest.mark.parametrize(
    ("algorithm", "digest", "cause"),
    [
        (RSA, "-sha1", "signed with SHA-1, which is too weak"),
        (P256, "-sha1", "signed with SHA-1, which is too weak"),
        (RSA, "-md5", "signed with MD5, which is too weak"),
        (RSA, "-ripemd160", "cannot be checked: .*1.3.36.3.3.1.2"),
    ],
)
def test_a_request_is_refused_with_the_true_cause(make_request, algorithm, digest, cause):
    with pytest.raises(InvalidSignature, match=cause):
        hashgrove.x509.verify_request(make_request("r", algorithm, digest))


def test_a_forged_request_of_ours_blames_its_own_key(ca):
    request = hashgrove.x509.sign(x509.CertificateSigningRequestBuilder(name("leaf")), ca.key)
    forged = x509.load_der_x509_csr(request.public_bytes(Encoding.DER).replace(b"leaf", b"loaf"))
    with pytest.raises(InvalidSignature, match="the request's key did not make"):
        hashgrove.x509.verify_request(forged)


def test_the_example_passes_over_nothing_in_silence(tmp_path, make_request, issue):
    for file in ("B.CSR", "c.Csr", "d.e.csR", "B.csr", "other.req"):
        pem = make_request(file).public_bytes(Encoding.PEM)
    make_request("old.csr", options="-sha1")
    (tmp_path / "requests/two.csr").write_bytes(pem * 2)
    (tmp_path / "requests/more").mkdir()
    result = issue()
    for line in (
        "'B.csr': its certificate would replace that of 'B.CSR'",
        "'two.csr': it holds several requests",
        "'old.csr': the request is signed with SHA-1",
        "'other.req': skipped",
        "'more': skipped",
        "3 issued, 3 failed",
    ):
        assert line in result.stderr
    issued = {
        path.name: x509.load_pem_x509_certificate(path.read_bytes()).subject
        for path in (tmp_path / "out").iterdir()
    }
    assert issued == {"B.crt": name("B.CSR"), "c.crt": name("c.Csr"), "d.e.crt": name("d.e.csR")}
    assert result.returncode == 1


@pytest.mark.parametrize(
    ("own", "named", "same"),
    [
        ("CN=Example CA", "CN=EXAMPLE ca", True),
        ("CN=Example CA", "CN=\\ Example  \u00a0CA\\ ", True),
        ("CN=\u00c9cole Stra\u00dfe", "CN=e\u0301co\u00adle STRASSE", True),
        ("CN=A+O=B,DC=Example", "O=b+CN=a,DC=EXAMPLE", True),
        ("CN=Example CA", "CN=ExampleCA", False),
        ("CN=\u00c9cole", "CN=Ecole", False),
        ("CN=A,O=B", "O=B,CN=A", False),
        ("CN=A,O=B", "CN=A+O=B", False),
        ("CN=A", "O=A", False),
        ("CN=A\ue000", "CN=a\ue000", False),
    ],
)
def test_issuers_names_match_as_rfc_5280_says(own, named, same):
    ca = Authority(subject=x509.Name.from_rfc4514_string(own))
    ca.name = x509.Name.from_rfc4514_string(named)
    builders = [ca.leaf("leaf"), ca.crl()]
    as_named = hashgrove.x509.sign_many(builders, ca.key)
    if same:
        assert hashgrove.x509.verify_many(as_named, ca.certificate) == [True, True]
        for issued in hashgrove.x509.sign_many(builders, ca.key, ca.certificate):
            assert issued.issuer.public_bytes() == ca.certificate.subject.public_bytes()
            hashgrove.x509.verify(issued, ca.certificate)
    else:
        with pytest.raises(hashgrove.WrongIssuer, match="its issuer is"):
            hashgrove.x509.verify_many(as_named, ca.certificate)
        with pytest.raises(hashgrove.WrongIssuer, match="its issuer is"):
            hashgrove.x509.sign_many(builders, ca.key, ca.certificate)
