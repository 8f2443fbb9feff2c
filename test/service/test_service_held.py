"""Held keys through the service."""

import fcntl
import hashlib
import os
import shutil
import socket
import struct
import subprocess
import termios
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from key_tool import LMS, XMSS
from lab import BUILD, HASHGROVE, resident_kib, run, running, wait_for
from openssl_tool import prehash_name
from service_site import AS_NOBODY, Site
from wire import (
    CHANGED,
    DETERMINISTIC,
    HELLO,
    MALFORMED,
    NOT_ALLOWED,
    PIECE,
    SIGN_HELD,
    SIGN_STREAMED,
    TOO_LONG,
    UNKNOWN_KEY,
    connect,
    held,
    pieces,
    read_to_end,
)

FAST = "SLH-DSA-SHA2-128f"


@pytest.fixture
def site(lab):
    return Site(lab)


@pytest.mark.parametrize(
    "algorithm",
    [
        FAST,
        prehash_name("SHAKE-128f"),
        "XMSS-SHA2_10_256",
        "LMS_SHA256_M32_H5/LMOTS_SHA256_N32_W4",
    ],
)
def test_messages_of_every_size_are_signed_counted_and_logged(site, algorithm):
    key = site.new_key(algorithm)
    sizes = (0, 65534, 65535, 300_000)
    with site.serving():
        for size in sizes:
            site.message.write_bytes(content := os.urandom(size))
            site.expect_signs()
            line = site.lines()[-1]
            name = "sha256:" + hashlib.sha256(content).hexdigest()
            if "WITH" in algorithm:
                name = "digest:" + hashlib.shake_128(content).hexdigest(32)
            assert (line["uid"], line["key"], line["message"], line["result"]) == (
                os.geteuid(),
                key.hex(),
                name,
                "signed",
            )
        expected = {
            "key": key.hex()[:16],
            "label": "key.pem",
            "user": line["user"],
            "signatures": len(sizes),
        }
        assert site.lab.status()["held_keys"] == [expected]
    assert len(site.lines()) == site.listed()[0]["signatures"] == len(sizes)


def test_a_long_file_streams_in_constant_memory(site):
    site.new_key()
    with site.serving() as service:
        site.expect_signs()
        before = resident_kib(service.pid)
        os.truncate(site.message, 256 << 20)
        with ThreadPoolExecutor() as pool:
            signing = pool.submit(site.expect_signs)
            while not signing.done():
                assert resident_kib(service.pid) - before < 8 << 10
                threading.Event().wait(0.02)
            signing.result()


def test_a_request_and_a_stream_give_the_bytes_of_the_key_file(site):
    lab = site.lab
    lab.openssl("genpkey", "-algorithm", FAST, "-out", "private.pem")
    words = "pkeyutl -sign -rawin -pkeyopt deterministic:1 -inkey private.pem -in message"
    expected = lab.openssl(*words.split(), text=False).stdout
    site.command("key", "import", "--key", "private.pem", "--out", "key.pem", env=site.holder)
    key = bytes.fromhex(site.ids().pop())
    with site.serving(), site.conversation() as exchange:
        request = held(SIGN_HELD, key, b"\0\0firmware", DETERMINISTIC)
        assert exchange(request) == (SIGN_HELD, 0, expected)
        assert exchange(held(SIGN_HELD, key, b"\0\0firmware"))[2][:16] != expected[:16]
        assert exchange(held(SIGN_STREAMED, key, flags=DETERMINISTIC))[0] == PIECE
        assert exchange(pieces(b"\0", b"\0firm", b"ware"))[0] == PIECE
        assert exchange(pieces(b"\0\0firmware")) == (SIGN_STREAMED, 0, expected)


def test_a_client_gets_nothing_but_signatures_of_messages(site):
    prehash_key = site.new_key(prehash_name("SHA2-128f"))
    key = site.new_key()

    def cause(answer):
        assert answer[1] != 0
        assert len(answer[2]) < 200
        return answer[2][0]

    with site.serving():
        with site.conversation() as exchange:
            assert cause(exchange(held(SIGN_HELD, bytes(32), b"\0\0"))) == UNKNOWN_KEY
            for message in (b"", b"\0\5abc", b"\1\0" + bytes(43), b"\2\0"):
                assert cause(exchange(held(SIGN_HELD, key, message))) == MALFORMED
                assert cause(exchange(held(SIGN_HELD, prehash_key, message))) == MALFORMED
            assert cause(exchange(held(SIGN_HELD, key, length=65537))) == TOO_LONG
        with site.conversation() as exchange:
            exchange(held(SIGN_STREAMED, key))
            exchange(pieces(b"\0\0pay 1"))
            assert cause(exchange(pieces(b"\0\0pay 9"))) == CHANGED
        with site.conversation() as exchange:
            exchange(held(SIGN_STREAMED, key))
            assert cause(exchange(struct.pack("<IB3xI", 1, PIECE, 1 << 31))) == TOO_LONG
        status = site.lab.status()
        assert (status["signatures"], status["held_refusals"]) == (0, 12)
    assert [line["result"] for line in site.lines()] == ["refused"] * 12


def test_users_and_keys_change_without_a_restart(site):
    if os.geteuid() != 0:
        pytest.skip("changing users needs root")
    lab = site.lab
    for folder in ("bin", "lib/ossl-modules"):
        shutil.copytree(BUILD / folder, lab.folder / "copy" / folder)
    lab.folder.chmod(0o777)

    def complaint():
        (lab.folder / "key.pem").chmod(0o644)
        words = (lab.folder / "copy/bin/hashgrove", "sign", "--key", "key.pem", "message")
        env = {"HASHGROVE_SERVICE": str(lab.socket)}
        return run(*words, cwd=lab.folder, env=env, check=False, **AS_NOBODY).stderr

    def change(*words):
        site.command("key", *words, env=site.holder)

    with site.serving():
        key = site.new_key().hex()
        assert "may not sign with this key" in complaint()
        change("allow", key, "nobody")
        assert complaint() == ""
        change("deny", key, "nobody")
        assert "may not sign with this key" in complaint()
        change("allow", key, "nobody")
    with running(HASHGROVE, "serve", "--socket", lab.socket, "--allow=daemon", env=site.holder):
        wait_for(lab.status, "the service")
        assert "turned this client away" in complaint()
        change("delete", key)
        assert "does not have this key" in site.sign().stderr
    assert [(line["user"], line["result"]) for line in site.lines()] == [
        ("nobody", result) for result in ("refused", "signed", "refused")
    ]


@pytest.mark.parametrize("algorithm", [FAST, LMS])
@pytest.mark.parametrize("change", ["deny", "delete"])
def test_a_stream_that_was_open_gets_no_signature_after_a_change(site, algorithm, change):
    key = site.new_key(algorithm)
    with site.serving(), site.conversation() as exchange:
        answer = exchange(held(SIGN_STREAMED, key))
        users = [os.geteuid()] if change == "deny" else []
        site.command("key", change, key.hex(), *users, env=site.holder)
        while answer[0] == PIECE:
            answer = exchange(pieces(b"\0\0chosen afterwards"))
        assert answer[1] != 0
        assert answer[2][0] == (NOT_ALLOWED if change == "deny" else UNKNOWN_KEY)
    assert [line["result"] for line in site.lines()] == ["refused"]


def test_nor_does_a_client_that_left_its_answers_unread(site):
    key = site.new_key()
    with site.serving(), connect(site.lab) as client:
        client.sendall(HELLO + held(SIGN_HELD, key, b"\0\0") * 100)
        wait_for(lambda: site.lab.status()["signatures_held"] == 100, "the signatures")
        site.command("key", "deny", key.hex(), os.geteuid(), env=site.holder)
        already_sent = struct.unpack("i", fcntl.ioctl(client, termios.FIONREAD, bytes(4)))[0]
        assert len(read_to_end(client)) == already_sent < 100 * 17088


@pytest.mark.parametrize("size", [10, 100_000])
def test_a_client_waits_for_a_restart_but_not_for_ever(site, size):
    site.new_key()
    site.message.write_bytes(bytes(size))
    with ThreadPoolExecutor() as pool:
        with socket.socket(socket.AF_UNIX) as dying:
            dying.bind(str(site.lab.socket))
            dying.listen()
            signing = pool.submit(site.expect_signs)
            with dying.accept()[0] as connection:
                connection.sendall(connection.recv(16))
                connection.recv(1)
        with site.serving():
            signing.result()
    assert "not listening" in site.sign().stderr


def test_nothing_is_signed_that_the_log_cannot_take(site):
    site.new_key()
    site.lab.openssl("genpkey", "-algorithm", FAST, "-out", "private.pem")
    serve = (HASHGROVE, "serve", "--socket", site.lab.socket, "--audit", "/dev/full")
    with running(*serve, env=site.holder, stderr=subprocess.PIPE) as service:
        wait_for(site.lab.status, "the service")
        for key, size in (("key.pem", 10), ("key.pem", 100_000), ("private.pem", 10)):
            site.message.write_bytes(bytes(size))
            result = site.command("sign", "--key", key, "message", check=False)
            assert result.returncode == 2
            assert "writing the audit log: No space left on device" in result.stderr
        service.terminate()
        assert b"the audit log cannot be written" in service.stderr.read()
    assert not site.message.with_suffix(".sig").exists()


@pytest.mark.parametrize(
    ("algorithm", "size"), [(FAST, 100_000), (LMS, 10), (FAST, 10), (XMSS, 100_000)]
)
def test_an_outage_is_waited_for_once_and_not_for_each_file(site, algorithm, size):
    site.new_key(algorithm)
    names = [f"file{number}" for number in range(12)]
    for name in names:
        (site.lab.folder / name).write_bytes(bytes(size))
    tracer = ("strace", "-fo", "calls", "-etrace=connect")
    env = {**site.client, "HASHGROVE_THREADS": "1"}
    words = (*tracer, HASHGROVE, "sign", "--key", "key.pem", *names)
    assert (
        run(*words, env=env, cwd=site.lab.folder, check=False).stderr.count("not listening") == 12
    )
    # One wait is a try each 50 ms for 5 s at most, and a slow machine only makes fewer.
    assert (site.lab.folder / "calls").read_text().count("sign.sock") <= 101 + len(names)


@pytest.mark.parametrize("algorithm", [FAST, LMS])
def test_a_client_and_the_service_work_under_the_stricter_settings(site, algorithm):
    site.new_key(algorithm)
    site.holder["HASHGROVE_FAULT_CHECK"] = "off"
    with site.serving():
        assert site.sign(env={**site.client, "HASHGROVE_FAULT_CHECK": "on"}).returncode == 0
        result = site.sign(env={**site.client, "HASHGROVE_MASKING": "on"})
    assert "the client has masking on, and the service not" in result.stderr
