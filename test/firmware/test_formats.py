"""Public keys and signatures in the formats of boot loaders and of older libraries."""

import json
import random
import ssl

import pytest
from Crypto.Util.asn1 import DerBitString, DerObjectId, DerOctetString, DerSequence
from cryptography import x509

from key_tool import FAST, LMS, XMSS
from lab import run
from machine import VECTORS, need
from python_package import hashgrove
from xmss_model import HASHES, SHAPES, Model

OLDER_XMSS, OLDER_XMSS_MT = "0.4.0.127.0.15.1.1.13.0", "0.4.0.127.0.15.1.1.14.0"
HSS = "1.2.840.113549.1.9.16.3.17"


def public(tool, form, key="key", **options):
    return tool(f"key public {key} --format {form}", text=False, **options).stdout


def wrapped(oid, raw):
    identifier = DerSequence([DerObjectId(oid)])
    return DerSequence([identifier, DerBitString(DerOctetString(raw).encode())]).encode()


@pytest.mark.parametrize("algorithm", [FAST, LMS, XMSS])
def test_each_format_has_the_same_key_in_the_command_and_in_python(tool, system, algorithm):
    tool.new(algorithm)
    signature = tool.sign()
    raw = bytes.fromhex(tool.only_key()["public_key"])
    assert public(tool, "raw") == raw
    assert public(tool, "pem").decode() == system("pkey -pubout -in key.ref").stdout
    tool("key public key.ref --format c --out key.c")
    main = "int main() { return write(1, public_key, sizeof public_key) < 0; }"
    (tool.folder / "main.c").write_text(f'#include <unistd.h>\n#include "key.c"\n{main}\n')
    run("cc", "-Wall", "-Werror", "main.c", cwd=tool.folder)
    assert run(tool.folder / "a.out", text=False).stdout == raw

    key = hashgrove.load_pem_public_key(public(tool, "pem"))
    forms = {FAST: [], XMSS: ["legacy"], LMS: ["legacy", "lms"]}[algorithm]
    for form in ("pem", "der", "raw", "c", *forms):
        assert key.export(form) == public(tool, form)
        tool(f"key public key --out as.{form} --format {form}")
        tool(f"key public key --out as.{form} --format {form}")
        if form != "c":
            named = ["--algorithm", algorithm] if form in ("raw", "lms") else []
            tool(f"verify --key as.{form} file", *named)
    for form in {"legacy", "lms"} - set(forms):
        assert (
            "only an XMSS" in (error := tool.error("key public key --format", form))
            or "one level" in error
        )
        with pytest.raises(hashgrove.InvalidArgument):
            key.export(form)
    if algorithm != FAST:
        assert key.signature_index(signature) == 0


def test_a_public_key_replaces_no_private_one(tool, system):
    tool.new(LMS)
    system(f"genpkey -algorithm {FAST} -out a.pem")
    system(f"genpkey -algorithm {FAST} -outform DER -out a.der")
    (tool.folder / "a.prv").write_bytes(bytes(8) + b"\x54" + b"\xff" * 7 + bytes(48))
    for name in ("a.pem", "a.der", "a.prv", "key.ref"):
        assert "may hold a private key" in tool.error("key public key --out", name)


@pytest.mark.parametrize("through_the_service", [False, True])
def test_bare_lms(tool, lab, through_the_service):
    tool.new(LMS)
    (tool.folder / "rom").write_bytes(public(tool, "lms"))
    assert (tool.folder / "rom").read_bytes() == public(tool, "raw")[4:]
    (tool.folder / "other").write_bytes(bytes(70_000))
    env = {"HASHGROVE_SERVICE": str(lab.socket), "HASHGROVE_KEYS": str(lab.keys)}
    with lab.service(lab.environment(keys=tool.store)):
        env = env if through_the_service else {}
        assert public(tool, "lms", env=env) == public(tool, "lms")
        tool("sign --key key.ref --format lms file other", env=env)
    bare = (tool.folder / "other.sig").read_bytes()
    assert bare[:4] == (1).to_bytes(4)
    for words in (
        "--key rom --algorithm LMS",
        "--key key.ref --format lms",
        "--key rom --format lms",
    ):
        # Several threads would print each file's line as it ends.
        said = tool(f"verify {words} file other", env={"HASHGROVE_THREADS": "1"}).stdout
        assert said == "file: OK (index 0)\nother: OK (index 1)\n"
    assert "give --format lms" in tool("verify --key key.ref other", status=1).stderr
    tool("key adopt key --after other.sig")
    (tool.folder / "other.sig").write_bytes(bytes(4) + bare)
    tool("verify --key key.ref other")
    assert "leave --format out" in tool("verify --key rom --format lms other", status=1).stderr
    assert "another set than" in tool.error(
        "verify --key rom other --algorithm", LMS.replace("W4", "W8")
    )
    assert "has 32 bytes, not 48" in tool.error("verify --key rom other --algorithm", FAST)
    tool.new(XMSS, "xmss.ref")
    assert "is for an LMS key" in tool.error("sign --key xmss.ref --format lms file")


def test_bare_lms_in_python(tmp_path):
    hashgrove.configure(keys=tmp_path / "keys")
    key = hashgrove.generate_private_key(LMS, held=True)
    rom = hashgrove.PublicKey.from_public_bytes(key.public_key().export("lms"), "LMS")
    assert rom == key.public_key()
    signatures = [key.sign(b"a", format="lms"), *key.sign_many([b"a", b"b"], format="lms")]
    assert {len(each) for each in signatures} == {key.signature_size - 4}
    assert [rom.signature_index(each, format="lms") for each in signatures] == [0, 1, 2]
    assert rom.verify_many(signatures, [b"a"] * 3, format="lms") == [True, True, False]
    rom.verify(bytes(4) + signatures[0], b"a")
    for check in (lambda: rom.verify(signatures[0], b"a"), lambda: rom.signature_index(b"")):
        with pytest.raises(hashgrove.InvalidSignature):
            check()
    with pytest.raises(hashgrove.InvalidArgument, match="for an LMS key"):
        hashgrove.generate_private_key(FAST).sign(b"a", format="lms")
    hashgrove.configure()


@pytest.mark.parametrize("hashes", HASHES)
def test_every_set_of_rfc_8391(tool, hashes):
    chance = random.Random(hashes)
    for shape in SHAPES:
        model, index = Model(hashes, shape, chance), chance.getrandbits(shape[0])
        key, signature = model.sign(index, b"hello")
        (tool.folder / "raw").write_bytes(key)
        (tool.folder / "older").write_bytes(
            wrapped(OLDER_XMSS if shape[1] == 1 else OLDER_XMSS_MT, key)
        )
        (tool.folder / "file.sig").write_bytes(signature)
        for words in (f"--key raw --algorithm {model.name}", "--key older"):
            assert tool(f"verify {words} file").stdout == f"file: OK (index {index})\n"
        middle = len(signature) // 2
        (tool.folder / "file.sig").write_bytes(
            signature[:middle] + bytes([signature[middle] ^ 1]) + signature[middle + 1 :]
        )
        tool("verify --key older file", status=1)


def test_the_legacy_format_is_what_botan_and_bouncy_castle_write(tool):
    samples = need(VECTORS / "foreign-keys")
    text = (samples / "botan-xmss.pub").read_bytes()
    assert public(tool, "legacy", samples / "botan-xmss.pub") == text
    written = public(tool, "legacy", samples / "bouncy-castle-xmss.pub.der").decode()
    der = ssl.PEM_cert_to_DER_cert(written.replace("PUBLIC KEY", "CERTIFICATE"))
    assert der == (samples / "bouncy-castle-xmss.pub.der").read_bytes()


@pytest.mark.parametrize(("algorithm", "oid"), [(XMSS, OLDER_XMSS), (LMS, HSS)])
def test_older_keys_and_certificates_in_openssl_and_python(openssl, tool, algorithm, oid):
    tool.new(algorithm)
    openssl(
        "req -x509 -key key.ref -subj /CN=root -outform DER -out new.der",
        env=tool.env | {"PATH": openssl.env["PATH"]},
    )
    content = DerSequence().decode(DerSequence().decode((tool.folder / "new.der").read_bytes())[0])
    content[2] = identifier = DerSequence([DerObjectId(oid)]).encode()
    content[6] = wrapped(oid, public(tool, "raw"))
    (tool.folder / "file").write_bytes(content.encode())
    (tool.folder / "old.pub").write_bytes(content[6])
    certificate = DerSequence([content, identifier, DerBitString(tool.sign())]).encode()
    (tool.folder / "old.crt").write_text(ssl.DER_cert_to_PEM_cert(certificate))

    openssl("verify -check_ss_sig -CAfile old.crt old.crt")
    openssl("pkeyutl -verify -rawin -pubin -keyform DER -inkey old.pub -in file -sigfile file.sig")
    assert openssl("x509 -in old.crt -noout -pubkey").stdout == public(tool, "pem").decode()
    tool("verify --key old.crt file")
    loaded = x509.load_der_x509_certificate(certificate)
    hashgrove.x509.verify(loaded, loaded)
    forged = certificate[:-1] + bytes([certificate[-1] ^ 1])
    (tool.folder / "bad.crt").write_text(ssl.DER_cert_to_PEM_cert(forged))
    assert (
        "signature failure"
        in openssl("verify -check_ss_sig -CAfile bad.crt bad.crt", check=False).stderr
    )


def test_verify_in_json(tool):
    tool.new(LMS)
    tool.sign()
    (tool.folder / 'b"ad').write_text("other")
    (tool.folder / 'b"ad.sig').write_bytes(tool.sign())
    result = tool('verify --json --key key.ref file b"ad absent', status=2)
    rows = json.loads(result.stdout)
    assert rows[0] == {"file": "file", "result": "ok", "index": 1, "cause": None}
    assert [(row["file"], row["result"]) for row in rows[1:]] == [
        ('b"ad', "bad"),
        ("absent", "error"),
    ]
    assert "does not match" in rows[1]["cause"] and "No such file" in rows[2]["cause"]
    assert result.stderr == ""
