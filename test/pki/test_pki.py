"""The commands of the guide to a CA, and other people's files."""

import re
import shutil
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.x509 import ocsp

from lab import example
from machine import VECTORS, need
from openssl_tool import RELEASES, OpenSsl

SHA2_128S, SHAKE_128F = "2.16.840.1.101.3.4.3.20", "2.16.840.1.101.3.4.3.27"


def assert_stock_verifies(stock, issuer, signed, signature):
    (stock.folder / "signed").write_bytes(signed)
    (stock.folder / "signature").write_bytes(signature)
    stock(f"pkeyutl -verify -certin -inkey {issuer} -in signed -sigfile signature")


def test_a_digest_made_elsewhere(openssl):
    (openssl.folder / "image").write_text("hello")
    assert "Verified Successfully" in openssl.shell(example("files.md", "digest")).stdout


@pytest.mark.parametrize("openssl", RELEASES[1:], indirect=True)
@pytest.mark.parametrize(
    ("name", "older", "digest"),
    [
        ("SHA2-128f", "sha256", "sha256"),
        ("SHA2-192f", "sha512", "sha512"),
        ("SHAKE-128f", "sha256", "shake128"),
        ("SHAKE-192f", "sha512", "shake256"),
    ],
)
def test_the_digests_for_cms(openssl, stock, name, older, digest):
    digest = digest if openssl.version >= (3, 5) else older
    (openssl.folder / "content").write_text("hello")
    openssl(f"req -x509 -newkey SLH-DSA-{name} -noenc -keyout a.key -subj /CN=a -out a.crt")
    openssl(f"cms -sign -nodetach -md {digest} -signer a.crt -inkey a.key -in content -out signed")
    assert stock("cms -verify -CAfile a.crt -in signed").stdout == "hello"


def test_a_ca_from_nothing(openssl, stock):
    folder = openssl.folder
    output = openssl.shell(example("ca.md", "ca") + example("ca.md", "ceremony"))
    assert "rsa.crt: revoked" in output.stdout
    assert "Response verify OK" in output.stderr
    openssl.assert_hashgrove_runs("ca -config ca.cnf -gencrl")

    for name in ("root", "issuer", "server", "ecdsa", "rsa"):
        certificate = x509.load_pem_x509_certificate((folder / f"{name}.crt").read_bytes())
        issuer, oid = ("root", SHA2_128S) if name in ("root", "issuer") else ("issuer", SHAKE_128F)
        assert certificate.signature_algorithm_oid.dotted_string == oid
        assert_stock_verifies(
            stock, f"{issuer}.crt", certificate.tbs_certificate_bytes, certificate.signature
        )
    crl = x509.load_pem_x509_crl((folder / "issuer.crl").read_bytes())
    assert [entry.serial_number for entry in crl] == [0x1002]
    assert_stock_verifies(stock, "issuer.crt", crl.tbs_certlist_bytes, crl.signature)
    response = ocsp.load_der_ocsp_response((folder / "response.der").read_bytes())
    assert_stock_verifies(stock, "issuer.crt", response.tbs_response_bytes, response.signature)

    revoked = "verify -crl_check -CRLfile issuer.crl -CAfile root.crt -untrusted issuer.crt rsa.crt"
    assert "revoked" in openssl(revoked, check=False).stderr
    for reader in (openssl, stock):
        bundle = reader("pkcs12 -in server.p12 -passin pass:example -noenc").stdout
        assert (folder / "server.key").read_text() in bundle


@pytest.mark.parametrize("attributes", ["", "-noattr"])
def test_cms(openssl, stock, attributes):
    (openssl.folder / "content").write_text("hello")
    openssl("req -x509 -newkey SLH-DSA-SHA2-128f -noenc -keyout a.key -subj /CN=a -out a.crt")
    sign = (
        "cms -sign -binary -outform DER -signer a.crt -inkey a.key -in content -out signed "
        f"{attributes}"
    )
    verify = "cms -verify -binary -inform DER -CAfile a.crt -in signed -content content"
    if not attributes or openssl.version >= (4, 0):
        stock(sign)
        assert openssl(verify).stdout == "hello"
    result = openssl(sign, *([] if openssl.version >= (4, 0) else ["-md", "sha256"]), check=False)
    if openssl.version < (3, 2) or (attributes and openssl.version < (4, 0)):
        # Without attributes these releases would have the digest signed in place of the content.
        assert result.returncode != 0
    else:
        assert result.returncode == 0, result.stderr
        assert stock(verify).stdout == "hello"


@pytest.mark.parametrize("protection", ["-secret pass:a -ref a", "-cert ca.crt -key ca.key"])
def test_cmp(openssl, protection):
    """OpenSSL's own server checks the request's signatures, and signs its answers."""
    new = "req -x509 -newkey SLH-DSA-SHA2-128f -noenc"
    openssl(f"{new} -keyout ca.key -subj /CN=ca -out ca.crt")
    openssl(f"{new} -keyout a.key -subj /CN=a -CA ca.crt -CAkey ca.key -out issued.crt")
    server = protection.replace(" -", " -srv_").replace("-", "-srv_", 1)
    enrol = (
        f"cmp -cmd ir -use_mock_srv {server} -srv_trusted ca.crt -rsp_cert issued.crt {protection}"
        " -recipient /CN=ca -trusted ca.crt -newkey a.key -subject /CN=a -certout a.crt"
    )
    if openssl.version < (3, 2) and "-key" in protection:
        assert "unsupported key type" in openssl.error(enrol)  # as for Ed25519
        return
    openssl(enrol)
    assert (openssl.folder / "a.crt").read_text() == (openssl.folder / "issued.crt").read_text()
    openssl.assert_hashgrove_runs(enrol)


# easy-rsa 3.1 itself refuses OpenSSL 4.
@pytest.mark.parametrize("openssl", RELEASES[:-1], indirect=True)
def test_easy_rsa(openssl, stock):
    easy_rsa = need(Path("/usr/share/easy-rsa"))
    shutil.copytree(easy_rsa, openssl.folder, dirs_exist_ok=True)
    openssl.env["PATH"] += f":{openssl.folder}"
    openssl.shell(example("ca.md", "easy-rsa"))
    stock("verify -crl_check -CRLfile pki/crl.pem -CAfile pki/ca.crt pki/issued/localhost.crt")
    with pytest.raises(RuntimeError):
        openssl.shell("HASHGROVE_BACKEND=wrong easyrsa --batch gen-crl")


def test_other_vendors_certificates_and_keys(openssl):
    interop = need(VECTORS / "interop")
    certificates = sorted(interop.glob("*/certs_r5/*_ta.der"))
    assert len(certificates) >= 48
    pairs = [(path, Path(str(path).replace("_ta.", "_priv."))) for path in certificates]
    example_certificate = interop / "rfc9909/id-slh-dsa-sha2-128s.pem"
    for certificate, key in [
        *pairs,
        (example_certificate, example_certificate.with_suffix(".priv")),
    ]:
        openssl("x509 -out root.crt -in", certificate)
        public = openssl("x509 -in root.crt -pubkey -noout").stdout
        openssl("verify -no_check_time -check_ss_sig -CAfile root.crt root.crt")
        assert openssl("pkey -pubout -in", key).stdout == public, key
    assert openssl("pkey -pubin -in", example_certificate.with_suffix(".pub")).stdout == public


def test_other_vendors_cms(openssl):
    folders = list(need(VECTORS / "interop").glob("*/cms_v3"))
    assert len(folders) == 2
    for path in (path for folder in folders for path in folder.glob("*_signed_attrs.der")):
        # Before 3.5, CMS cannot digest the content with SHAKE, so it checks only the signature.
        shake = "shake" in path.name.lower() and openssl.version < (3, 5)
        command = "cms -verify -noverify -binary -inform DER -signer signer.crt -in"
        text = openssl(command, path, *(["-no_content_verify"] if shake else [])).stdout
        assert text.endswith((path.parent / "expected_plaintext.txt").read_text()), path
        key = Path(str(path).replace("_signed_attrs.", "_priv."))
        if key.exists():
            assert (
                openssl("pkey -pubout -in", key).stdout
                == openssl("x509 -in signer.crt -pubkey -noout").stdout
            )


def der(tag, *parts):
    body = b"".join(parts)
    return bytes([tag, *([0x81] if len(body) > 127 else []), len(body)]) + body


@pytest.mark.parametrize(("name", "n"), [("SHA2-128f", 16), ("SHAKE-256f", 32)])
def test_other_key_layouts_are_read_and_the_standard_one_is_written(openssl, name, n):
    openssl(f"genpkey -algorithm SLH-DSA-{name} -outform DER -out key.der")
    standard = (openssl.folder / "key.der").read_bytes()
    algorithm = re.search(rb"\x30\x0b\x06\x09.{9}", standard, re.DOTALL).group()
    secret, public = standard[-4 * n :], standard[-2 * n :]

    def convert(version, *fields):
        (openssl.folder / "other.der").write_bytes(
            der(0x30, der(2, bytes([version])), algorithm, *fields)
        )
        result = openssl("pkey -inform DER -in other.der -outform DER", text=False, check=False)
        return result.stdout if result.returncode == 0 else None

    assert convert(1, der(4, secret), der(0x81, b"\0", public)) == standard
    assert convert(1, der(4, secret), der(0xA0), der(0x81, b"\0", public)) == standard
    assert convert(0, der(4, der(4, secret, public))) == standard
    assert convert(0, der(4, der(4, secret))) == standard
    assert convert(0, der(4, der(4, secret, bytes(2 * n)))) is None
    assert convert(1, der(4, secret), der(0x81, b"\0", bytes(2 * n))) is None


def test_files_as_people_save_them(openssl):
    openssl("req -x509 -newkey SLH-DSA-SHA2-128f -noenc -keyout a.key -subj /CN=a -out a.crt")
    key, certificate = ((openssl.folder / name).read_bytes() for name in ("a.key", "a.crt"))
    for saved in (
        key.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + key.replace(b"\n", b"\r\n"),
        b"Bag Attributes\n    friendlyName: a\n\n" + key,
        certificate + key,
        key.rstrip(),
    ):
        (openssl.folder / "saved.pem").write_bytes(saved)
        assert openssl("pkey -in saved.pem").stdout.encode() == key
        openssl.shell(
            "hashgrove sign --key saved.pem a.crt && hashgrove verify --key saved.pem a.crt"
        )


def test_the_default_provider_may_come_first_or_last(tmp_path):
    openssl = OpenSsl("3.6", tmp_path)
    lines = ("default = default_sect\n", "hashgrove = hashgrove_sect\n")
    text = openssl.config.read_text()
    assert "".join(lines) in text
    openssl.config.write_text(text.replace("".join(lines), "".join(reversed(lines))))
    openssl.assert_hashgrove_runs("genpkey -algorithm SLH-DSA-SHA2-128f")
