"""The Python package's keys and batches."""

import hashlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pyhsslms
import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from lab import HASHGROVE, run, running, wait_for
from machine import VECTORS, need
from python_package import FAST, SMALL_LMS, hashgrove, python, python_environment

PREHASH = FAST + "-WITH-SHA256"


def saved(key, encoding=Encoding.PEM, password=None):
    encryption = BestAvailableEncryption(password) if password else NoEncryption()
    return key.private_bytes(encoding, PrivateFormat.PKCS8, encryption)


@pytest.fixture
def key():
    return hashgrove.generate_private_key(FAST)


@pytest.mark.parametrize("form", ["PEM", "DER"])
@pytest.mark.parametrize("password", [None, b"pass word"])
def test_keys_and_signatures_cross_with_stock_openssl(stock, tmp_path, key, form, password):
    encoding = getattr(Encoding, form)
    secret = ["pass:" + (password or b"").decode()]
    (tmp_path / "key").write_bytes(saved(key, encoding, password))
    (tmp_path / "message").write_bytes(b"text")
    options = "-pkeyopt context-string:ab -pkeyopt deterministic:1"
    stock(f"pkeyutl -sign -inkey key -in message -out theirs {options} -passin", *secret)
    assert (tmp_path / "theirs").read_bytes() == key.sign(b"text", b"ab", deterministic=True)

    protection = ["-passout", *secret] if password else ["-nocrypt"]
    stock(f"pkcs8 -topk8 -in key -out again -outform {form} -passin", *secret, *protection)
    again = hashgrove.load_pem_private_key((tmp_path / "again").read_bytes(), password)
    assert again.private_bytes_raw() == key.private_bytes_raw()
    stock(f"pkey -in key -pubout -out public -outform {form} -passin", *secret)
    public = key.public_key().public_bytes(encoding, PublicFormat.SubjectPublicKeyInfo)
    assert public == (tmp_path / "public").read_bytes()
    assert hashgrove.load_der_public_key(public) == key.public_key()
    if password:
        assert "rror" in stock.error("pkey -in key -passin pass:other")


def test_a_wrong_password_or_key_says_so(key):
    sealed = saved(key, password=b"right")
    with pytest.raises(ValueError, match="does not open"):
        hashgrove.load_pem_private_key(sealed, b"wrong")
    with pytest.raises(TypeError, match="needs a password"):
        hashgrove.load_pem_private_key(sealed, None)
    public = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    for data, cause in [
        (public, "no private key"),
        (b"", "no private key"),
        (b"\n" * (4 << 20), "no private key"),
        (b"\n" * (5 << 20), "4 MiB"),
        (saved(ec.generate_private_key(ec.SECP256R1())), "id-ecPublicKey"),
        (saved(key, Encoding.DER)[:-1], "cut short"),
    ]:
        with pytest.raises(hashgrove.InvalidKey, match=cause):
            hashgrove.load_pem_private_key(data)
    with pytest.raises(hashgrove.InvalidArgument, match="SLH-DSA-SHA2-64s"):
        hashgrove.generate_private_key("SLH-DSA-SHA2-64s")

    raw = key.private_bytes_raw()
    damaged = hashgrove.PrivateKey.from_private_bytes(bytes([raw[0] ^ 1]) + raw[1:], FAST)
    with pytest.raises(hashgrove.InvalidKey, match="does not give its public root"):
        damaged.sign_many([b"a", b"b"])


@pytest.mark.parametrize("password", [None, b"secret"])
def test_key_files_as_people_save_them(key, password):
    pem = saved(key, password=password)
    public = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    for data in [
        pem.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + pem,
        b"0 days left\n\n" + pem + b"the end",
        public + pem,
        pem.rstrip(),
        pem.replace(b"\n", b"  \n"),
        bytearray(pem),
    ]:
        assert hashgrove.load_pem_private_key(data, password).public_key() == key.public_key()


def test_other_vendors_keys_match_their_certificates():
    paths = sorted(need(VECTORS / "interop").glob("*/certs_r5/*_priv.der"))
    assert len(paths) >= 24
    for path in paths:
        certificate = path.with_name(path.name.replace("_priv", "_ta")).read_bytes()
        key = hashgrove.load_der_private_key(path.read_bytes())
        assert key.public_key() == hashgrove.load_der_public_key(certificate), path


def test_one_bad_item_fails_alone_and_is_named(key):
    messages = [b"%d" % i for i in range(70)]
    messages[0], messages[1], messages[41] = b"", bytearray(b"mutable"), "text"
    signatures = key.sign_many(iter(messages), b"context")
    assert [i for i, each in enumerate(signatures) if not each] == [41]
    assert str(signatures[41]) == "item 41: a message must be bytes-like, not str"
    assert pickle.loads(pickle.dumps(signatures[41])).index == 41
    assert hashgrove.counter("cpu-sign") == 69

    signatures[3], signatures[69] = signatures[4], signatures[69][:-1]
    results = key.public_key().verify_many(signatures, messages, b"context")
    assert [i for i, each in enumerate(results) if each is not True] == [3, 41, 69]
    assert (results[3], results[41].index, results[69]) == (False, 41, False)
    assert key.sign_many([]) == []
    with pytest.raises(ValueError, match="70 signatures for 69 messages"):
        key.public_key().verify_many(signatures, messages[1:])
    with pytest.raises(TypeError, match="iterable"):
        key.sign_many(b"one message")


def test_contexts_and_randomness(key):
    signature = key.sign(b"text", b"c" * 255)
    key.public_key().verify(signature, memoryview(b"text"), b"c" * 255)
    with pytest.raises(InvalidSignature):
        key.public_key().verify(signature, b"text")
    with pytest.raises(ValueError, match="255"):
        key.sign(b"text", b"c" * 256)
    assert len(set(key.sign_many([b"text"] * 2))) == 2


@pytest.mark.parametrize("held", [False, True])
def test_a_prehash_key_takes_a_message_or_its_digest(tmp_path, key, held):
    hashing = hashgrove.generate_private_key(PREHASH, held=held)
    digest = hashlib.sha256(b"text").digest()
    signature, short = hashing.sign_many([digest, digest[1:]], b"c", prehashed=True)
    assert "32 bytes" in str(short)
    hashing.public_key().verify(signature, b"text", b"c")
    hashing.public_key().verify(hashing.sign(b"text"), digest, prehashed=True)
    pure = hashgrove.PublicKey.from_public_bytes(hashing.public_key().public_bytes_raw(), FAST)
    assert pure != hashing.public_key()
    assert pure.verify_many([signature], [b"text"], b"c") == [False]
    with pytest.raises(hashgrove.InvalidArgument, match="pre-hash"):
        key.sign(digest, prehashed=True)

    for name, data in {"key": saved(hashing), "file": b"text", "file.sig": signature}.items():
        (tmp_path / name).write_bytes(data)
    run(HASHGROVE, "verify", "--key", "key", "--context", "c", "file", cwd=tmp_path)


def test_a_reference_signs_through_the_store_and_the_service(tmp_path, lab):
    env = {**os.environ, "HASHGROVE_KEYS": str(tmp_path / "keys"), "HASHGROVE_BACKEND": "cpu"}
    run(HASHGROVE, "key", "new", "--algorithm", FAST, "--out", tmp_path / "ref", env=env)
    key = hashgrove.load_pem_private_key((tmp_path / "ref").read_bytes())
    assert key.is_held and saved(key) == (tmp_path / "ref").read_bytes()
    assert hashgrove.load_der_private_key(saved(key, Encoding.DER)).is_held
    with pytest.raises(hashgrove.InvalidKey, match="held"):
        key.private_bytes_raw()
    messages = [b"%d" % i * 1000 * i for i in range(40)]
    assert all(key.public_key().verify_many(key.sign_many(messages), messages))

    hashgrove.configure(keys=tmp_path / "other keys")
    with pytest.raises(hashgrove.KeyStoreError, match="does not have this key"):
        key.sign_many(messages)
    hashgrove.configure(service=lab.socket, keys=tmp_path / "other keys")
    with pytest.raises(hashgrove.Unavailable, match="service"):
        key.sign(b"text")
    hashgrove.configure(service=lab.socket, keys=tmp_path / "other keys")  # with no back-off
    with running(HASHGROVE, "serve", "--socket", lab.socket, env=env, stderr=subprocess.DEVNULL):
        wait_for(lab.status, "the service")
        assert all(key.public_key().verify_many(key.sign_many(messages), messages))
        assert hashgrove.generate_private_key(FAST).sign(b"a key that travels")
    assert (hashgrove.counter("service-sign"), hashgrove.counter("cpu-sign")) == (41, 0)


def test_a_stateful_key_uses_each_index_once_and_then_stops():
    shares = []
    key = hashgrove.generate_private_key(SMALL_LMS, progress=shares.append)
    assert (key.algorithm, key.is_held, shares[-1]) == (SMALL_LMS, True, 1)
    with pytest.raises(hashgrove.InvalidArgument, match="context"):
        key.sign(b"text", b"context")
    signatures = [key.sign(b"0"), *key.sign_many(b"%d" % i for i in range(1, 100))]
    assert len({signature[4:8] for signature in signatures[:32]}) == 32
    assert all(isinstance(each.cause, hashgrove.KeySpent) for each in signatures[32:])
    with pytest.raises(hashgrove.KeySpent):
        key.sign_many([b"more"])

    independent = pyhsslms.HssPublicKey.deserialize(key.public_key().public_bytes_raw())
    assert all(independent.verify(b"%d" % i, signatures[i]) for i in range(32))
    assert key.public_key().verify_many(signatures[:2], [b"0", b"0"]) == [True, False]


def test_settings_come_from_the_environment_and_from_configure(key):
    script = f"import hashgrove; hashgrove.generate_private_key('{FAST}')"
    result = python("-c", script, env={"HASHGROVE_BACKEND": "abacus"}, check=False)
    assert "InvalidSetting" in result.stderr
    with pytest.raises(hashgrove.InvalidSetting, match="colour"):
        hashgrove.configure(colour="red")
    hashgrove.configure(masking=True, threads=1)
    with pytest.raises(hashgrove.Refused, match="SHAKE"):
        key.sign_many([b"text"])


def test_other_threads_run_while_one_signs():
    """Threads change places only where one lets go of the GIL, as a signature must."""
    key = hashgrove.generate_private_key(FAST)
    ran, interval = threading.Event(), sys.getswitchinterval()

    def sign_until_another_has_run():
        return any(key.sign(b"text") and ran.is_set() for _ in range(2000))

    sys.setswitchinterval(1000)
    try:
        with ThreadPoolExecutor(1) as pool:
            signing = pool.submit(sign_until_another_has_run)
            ran.set()
            assert signing.result()
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize(
    "work",
    [
        "hashgrove.generate_private_key('SLH-DSA-SHAKE-256s').sign_many([b'text'] * 100_000)",
        "hashgrove.generate_private_key('XMSS-SHAKE256_20_256')",
    ],
)
def test_ctrl_c_interrupts_long_work(tmp_path, work):
    script = (
        "import hashgrove, signal, threading\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "threading.Timer(0.3, print, ['started'], {'flush': True}).start()\n" + work
    )
    env = python_environment(HASHGROVE_BACKEND="cpu", HASHGROVE_THREADS=1, HASHGROVE_KEYS=tmp_path)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running(sys.executable, "-c", script, env=env, **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == -signal.SIGINT
        assert b"KeyboardInterrupt" in process.stderr.read()


def test_a_forked_child_and_a_process_without_threads_sign():
    script = f"""
import hashgrove, os, resource
key = hashgrove.generate_private_key('{FAST}')
def works(): return all(key.public_key().verify_many(key.sign_many([b''] * 9), [b''] * 9))
assert works()
if os.fork() == 0:
    if os.geteuid() == 0: os.setuid(65534)
    resource.setrlimit(resource.RLIMIT_NPROC, (0, 0))
    os._exit(0 if works() else 1)
assert os.wait()[1] == 0 and works()
"""
    python("-c", script)
