"""OpenSSL's commands and calls, with a reference in place of a private key's file."""

import pytest

from lab import example, run, running, wait_for
from openssl_tool import OpenSsl

FAST, PREHASH = "SLH-DSA-SHA2-128f", "SLH-DSA-SHA2-128f-WITH-SHA256"
SIGN = "pkeyutl -sign -rawin -in held.key -pkeyopt deterministic:1 -inkey"


def hold(openssl, algorithm):
    """Leaves the private key in plain.key, and a reference to it in held.key."""
    openssl(f"genpkey -algorithm {algorithm} -out plain.key")
    openssl.shell("hashgrove key import --key plain.key --out held.key")


@pytest.mark.parametrize("algorithm", [FAST, PREHASH])
def test_a_reference_signs_as_its_key_does(openssl, algorithm):
    hold(openssl, algorithm)
    expected = openssl(SIGN, "plain.key", text=False).stdout
    reference = (openssl.folder / "held.key").read_bytes()
    openssl("req -x509 -key held.key -subj /CN=a -out a.crt")
    certificate = (openssl.folder / "a.crt").read_bytes()
    for saved in (b"\xef\xbb\xbf" + reference.replace(b"\n", b"\r\n"), certificate + reference):
        (openssl.folder / "saved.key").write_bytes(saved)
        assert openssl(SIGN, "saved.key", text=False).stdout == expected
    openssl("pkey -in held.key -outform DER -out held.der")
    assert openssl(SIGN, "held.der", text=False).stdout == expected
    assert "has no secret" in openssl.error("pkey -in held.key -aes256 -passout pass:secret")
    openssl.program("checks", "a_reference_signs_and_gives_no_secret", "held.key")


def test_nothing_exports_a_held_key(openssl):
    hold(openssl, FAST)
    seeds = openssl("pkey -in plain.key -outform DER", text=False).stdout[-64:-32]
    openssl("req -x509 -key held.key -subj /CN=a -out a.crt")
    openssl("pkcs12 -export -inkey held.key -in a.crt -keypbe NONE -passout pass: -out a.p12")
    for written in (
        openssl("pkey -in held.key -outform DER", text=False).stdout,
        openssl("pkcs8 -topk8 -nocrypt -in held.key -outform DER", text=False).stdout,
        (openssl.folder / "a.p12").read_bytes(),
    ):
        assert seeds[:16] not in written
        assert seeds[16:] not in written
    assert "priv:" not in openssl("pkey -in held.key -text -noout").stdout
    assert openssl("pkey -in held.key").stdout == (openssl.folder / "held.key").read_text()


def test_the_manuals_ca_runs_on_references(openssl, stock):
    script = example("ca.md", "ca").replace(
        "mkdir issued",
        "hashgrove key import --key issuer.key --out held.key && mv held.key issuer.key\n"
        "mkdir issued",
    )
    output = openssl.shell(script)
    assert "rsa.crt: revoked" in output.stdout
    assert "Response verify OK" in output.stderr
    assert "reference" in (openssl.folder / "issuer.key").read_text()
    stock("verify -crl_check -CRLfile issuer.crl -CAfile root.crt -untrusted issuer.crt server.crt")
    if openssl.version >= (3, 2):
        openssl("cms -sign -md sha256 -signer issuer.crt -inkey issuer.key -in serial -out signed")
        stock("cms -verify -noverify -in signed")


def test_a_holder_that_cannot_sign_is_named(openssl):
    hold(openssl, FAST)
    elsewhere = {"HASHGROVE_KEYS": str(openssl.folder / "another")}
    absent = {"HASHGROVE_SERVICE": str(openssl.folder / "absent")}
    for settings in (elsewhere, absent):
        openssl("pkey -in held.key -pubout", env=settings)
    assert "does not have this key" in openssl.error(SIGN, "held.key", env=elsewhere)
    assert "does not have this key" in openssl.error("pkey -in held.key -check", env=elsewhere)
    openssl("pkey -in held.key -check")
    if openssl.release == "system":  # it first waits for the service to come back
        assert "not listening" in openssl.error(SIGN, "held.key", env=absent)


@pytest.mark.parametrize("release", ["3.2", "3.6", "4.0"])
def test_async_jobs_sign_with_a_reference_here_and_through_the_service(tmp_path, release):
    openssl = OpenSsl(release, tmp_path)
    hold(openssl, FAST)
    openssl.program("checks", "a_reference_signs_in_async_jobs", "held.key")
    socket = f"@hashgrove-test-{tmp_path.parent.name}-{release}-{id(openssl)}"
    client = {"HASHGROVE_SERVICE": socket, "HASHGROVE_KEYS": str(tmp_path / "another")}
    with running(openssl.hashgrove, "serve", "--socket", socket, env=openssl.env):
        status = [openssl.hashgrove, "status", "--socket", socket]
        wait_for(lambda: run(*status, check=False).returncode == 0, "the service")
        openssl.program("checks", "a_reference_signs_in_async_jobs", "held.key", env=client)
        entropy = f"-pkeyopt hextest-entropy:{'00' * 16}".split()
        assert "no test-entropy" in openssl.error(SIGN, "held.key", *entropy, env=client)
        through_service = openssl(SIGN, "held.key", text=False, env=client).stdout
    assert through_service == openssl(SIGN, "plain.key", text=False).stdout
