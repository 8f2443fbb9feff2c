"""genpkey, pkey, pkcs8, pkeyutl and dgst on each release, against stock OpenSSL."""

import hashlib
import json
import re

import pytest

from lab import BUILD, ROOT
from machine import has_gpu
from openssl_tool import SETS, OpenSsl, prehash_name

RECORDS = [json.loads(line) for line in (ROOT / "test/data/answers.jsonl").read_text().splitlines()]
SIGN = "pkeyutl -sign -rawin -inkey key.pem -in message -out signature"
VERIFY = "pkeyutl -verify -rawin -pubin -inkey public.pem -in message -sigfile signature"


def check_known_answer(tool, name):
    keygen, sign = (record for record in RECORDS if record["set"] == f"SLH-DSA-{name}")
    (tool.folder / "message").write_bytes(bytes.fromhex(sign["message"]))
    context = f"-pkeyopt hexcontext-string:{sign['context']}"
    tool(f"genpkey -algorithm SLH-DSA-{name} -pkeyopt hexseed:{keygen['seed']} -out key.pem")
    tool("pkey -in key.pem -pubout -out public.pem")
    tool(f"{SIGN} {context} -pkeyopt deterministic:1")
    signature = (tool.folder / "signature").read_bytes()
    assert hashlib.sha256(signature).hexdigest() == sign["signature_sha256"]
    tool(f"{VERIFY} {context}")
    return [(tool.folder / file).read_text() for file in ("key.pem", "public.pem")]


@pytest.fixture
def keyed(openssl):
    (openssl.folder / "message").write_text("hello")
    openssl("genpkey -algorithm SLH-DSA-SHA2-128f -out key.pem")
    openssl("pkey -in key.pem -pubout -out public.pem")
    return openssl


def test_all_sets_give_the_known_answers(openssl):
    for name in SETS:
        check_known_answer(openssl, name)
    openssl.assert_hashgrove_runs(VERIFY)
    openssl.assert_hashgrove_runs(SIGN)
    openssl.assert_hashgrove_runs("genpkey -algorithm SLH-DSA-SHA2-128f")


@pytest.mark.parametrize("name", SETS)
def test_stock_confirms_the_answers_and_writes_the_same_files(name, stock, system):
    assert check_known_answer(stock, name) == check_known_answer(system, name)
    beside = OpenSsl("{}.{}".format(*stock.version), stock.folder)
    assert stock("pkey -in key.pem -text").stdout == beside("pkey -in key.pem -text").stdout


@pytest.mark.parametrize("release", ["system", "3.6", "4.0"])
def test_the_commands_run_on_the_gpu(release, tmp_path):
    if not has_gpu():
        pytest.skip("no GPU")
    tool = OpenSsl(release, tmp_path)
    # The build for OpenSSL 4 has no CUDA module of its own.
    module = next(BUILD.glob("lib*/**/hashgrove-cuda.so"))
    tool.env |= {"HASHGROVE_BACKEND": "cuda", "HASHGROVE_CUDA_MODULE": str(module)}
    for name in SETS if release == "system" else SETS[:1]:
        check_known_answer(tool, name)


def test_encrypted_keys_and_signatures_cross_with_stock(openssl, stock):
    (openssl.folder / "message").write_text("hello")
    for maker, reader in ((openssl, stock), (stock, openssl)):
        maker("genpkey -algorithm SLH-DSA-SHAKE-128f -aes256 -pass pass:secret -out key.pem")
        assert "ENCRYPTED PRIVATE KEY" in (maker.folder / "key.pem").read_text()
        reader.error("pkey -in key.pem -passin pass:wrong")
        reader("pkey -in key.pem -passin pass:secret -pubout -out public.pem")
        maker(f"{SIGN} -passin pass:secret")
        reader(VERIFY)


def test_key_conversions(keyed):
    original = (keyed.folder / "key.pem").read_text()
    keyed("pkey -in key.pem -outform DER -out key.der")
    keyed("pkcs8 -topk8 -in key.pem -passout pass:secret -outform DER -out sealed.der")
    keyed("pkey -in key.pem -aes128 -passout pass:secret -out sealed.pem")
    assert "ENCRYPTED" in (keyed.folder / "sealed.pem").read_text()
    assert keyed("pkey -inform DER -in key.der").stdout == original
    assert keyed("pkcs8 -inform DER -in sealed.der -passin pass:secret").stdout == original
    assert keyed("pkey -in sealed.pem -passin pass:secret").stdout == original
    assert "Key is valid" in keyed("pkey -in key.pem -check -noout").stdout
    text = keyed("pkey -pubin -in public.pem -text -noout").stdout
    assert text.startswith("SLH-DSA-SHA2-128f Public-Key:\npub:\n")


def test_dgst_and_empty_messages(keyed):
    for content in ("", "x" * 100_000):
        (keyed.folder / "message").write_text(content)
        keyed("dgst -sign key.pem -out signature message")
        assert "Verified OK" in keyed("dgst -verify public.pem -signature signature message").stdout
    keyed(VERIFY)


def test_bad_input_names_its_cause(keyed):
    folder = keyed.folder
    assert "255" in keyed.error(f"{SIGN} -pkeyopt context-string:{'x' * 256}")
    keyed(f"{SIGN} -pkeyopt context-string:{'x' * 255}")
    assert "Failure" in keyed.error(VERIFY)

    keyed("pkey -in key.pem -outform DER -out key.der")
    der = (folder / "key.der").read_bytes()
    (folder / "wrong.der").write_bytes(der[:20] + bytes([der[20] ^ 1]) + der[21:])
    signing = "pkeyutl -sign -rawin -keyform DER -in message -out refused -inkey"
    assert "does not give its public root" in keyed.error(signing, "wrong.der")
    assert not (folder / "refused").exists() or (folder / "refused").read_bytes() == b""
    assert "does not give its public root" in keyed.error(
        "pkey -inform DER -in wrong.der -check -noout"
    )
    (folder / "short.der").write_bytes(b"\x30\x51" + der[2:19] + b"\x3f" + der[20:-1])
    assert "63 bytes, not 64" in keyed.error(signing, "short.der")
    lines = (folder / "key.pem").read_text().splitlines(keepends=True)
    (folder / "cut.pem").write_text("".join([*lines[:2], lines[-1]]))
    assert "cut short" in keyed.error("pkey -in cut.pem")


def test_pre_hash_algorithms(openssl):
    (openssl.folder / "message").write_text("hello")
    for name in SETS if openssl.version == (4, 0) else SETS[1::6]:
        openssl(
            f"req -x509 -newkey {prehash_name(name)} -noenc -keyout key.pem -subj /CN=a -out a.crt"
        )
        openssl("verify -check_ss_sig -CAfile a.crt a.crt")
        assert prehash_name(name) in openssl("x509 -in a.crt -text -noout").stdout
    openssl("pkey -in key.pem -pubout -out public.pem")
    openssl(SIGN)
    openssl("dgst -verify public.pem -signature signature message")


def test_speed(openssl):
    listing = openssl("speed -seconds 1 SLH-DSA-SHA2-128f", check=False)
    if openssl.version < (3, 5):
        assert re.search("Unknown algorithm|operation not supported", listing.stderr)
    else:
        assert listing.returncode == 0, listing.stderr
        rates = listing.stdout.split("SLH-DSA-SHA2-128f")[-1].split()[-3:]
        assert all(float(rate) > 0 for rate in rates), listing
