"""A CA on the Python package, and a run of the example that issues certificates."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import ocsp

from lab import ROOT
from openssl_tool import OpenSsl
from python_package import FAST, hashgrove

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


def write(folder, **objects):
    for label, each in objects.items():
        encoding = Encoding.DER if isinstance(each, ocsp.OCSPResponse) else Encoding.PEM
        (folder / label).write_bytes(each.public_bytes(encoding))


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
