"""--allow-tls, and each user's share of the service."""

import json
import resource
from contextlib import ExitStack, suppress

import pytest

from key_tool import FAST, LMS, NOBODY
from lab import wait_for
from machine import need_root
from openssl_tool import prehash_name
from service_site import Site, acting_as, serving
from wire import (
    CLIENT,
    HELLO,
    NOT_ALLOWED,
    PURE,
    SERVER,
    SIGN_HELD,
    SIGN_STREAMED,
    connect,
    held,
    request,
)

HANDSHAKE = 1


@pytest.fixture
def site(lab):
    need_root()
    return Site(lab)


def ask_as_nobody(site, data):
    with ExitStack() as stack:
        with acting_as(NOBODY):
            exchange = stack.enter_context(site.conversation())
        return exchange(data)[1:]


@pytest.mark.parametrize("narrow", ["key", "service"])
def test_allow_tls_gives_handshakes_and_nothing_else(site, narrow):
    key = site.new_key()
    rights = {"key": "--user", "service": "--allow", narrow: "--allow-tls"}
    site.command("key", "allow", "key.pem", rights["key"], "nobody", env=site.holder)
    others = (
        PURE + b"a certificate",
        PURE + SERVER + bytes(31),
        PURE + SERVER + bytes(65),
        PURE + b" " + SERVER + bytes(32),
        PURE + SERVER.replace(b"\0", b"!") + bytes(32),
        b"\0\1x" + SERVER + bytes(32),
    )
    with serving(site, rights["service"], "nobody"):
        for message in (SERVER + bytes(32), CLIENT + bytes(48)):
            status, signature = ask_as_nobody(site, held(SIGN_HELD, key, PURE + message))
            assert status == 0
            site.message.write_bytes(message)
            site.message.with_suffix(".sig").write_bytes(signature)
            site.command("verify", "--key", "key.pem", "message")
        refused = [held(SIGN_HELD, key, message, HANDSHAKE) for message in others]
        for data in (*refused, held(SIGN_STREAMED, key)):
            _, answer = ask_as_nobody(site, data)
            assert answer[0] == NOT_ALLOWED
            assert f"the {narrow} gives nobody only the signatures of TLS 1.3" in answer.decode()
        assert [row["refusals"] for row in site.lab.status()["refusals"]] == [len(others) + 1]
        site.message.write_bytes(b"firmware")
        site.expect_signs()


def test_the_last_right_that_was_given_holds(site):
    words = f"key new --algorithm {FAST} --allow-tls nobody --allow daemon --out key.pem"
    site.command(*words.split(), env=site.holder)
    key = bytes.fromhex(site.ids().pop())

    def change(*words):
        site.command("key", *words, env=site.holder)
        signs = ask_as_nobody(site, held(SIGN_HELD, key, PURE + b"a certificate"))[0] == 0
        return site.listed()[0]["tls_only"], signs

    with serving(site, "--allow=nobody"):
        assert "nobody:tls" in site.command("key", "list", env=site.holder).stdout
        assert change("allow", "key.pem", "nobody") == ([], True)
        assert change("allow", "key.pem", "--allow-tls", "nobody") == (["nobody"], False)
        assert change("deny", "key.pem", "nobody") == ([], False)


@pytest.mark.parametrize("algorithm", [LMS, prehash_name("SHA2-128f")])
def test_allow_tls_is_refused_for_a_key_that_is_not_for_tls(site, algorithm):
    words = ("key", "new", "--algorithm", algorithm, "--allow-tls=nobody", "--out", "key.pem")
    result = site.command(*words, env=site.holder, check=False)
    assert result.returncode == 2
    assert "is not for TLS" in result.stderr
    assert not site.ids()


def test_one_user_cannot_take_all_connections(site):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))

    def is_greeted(user):
        with acting_as(user):
            client = stack.enter_context(connect(site.lab))
        with suppress(ConnectionError):
            client.sendall(HELLO)
            return client.recv(16) == HELLO
        return False

    with serving(site, "--allow=nobody,daemon"), ExitStack() as stack:
        assert 1000 < sum(is_greeted(NOBODY) for _ in range(1100)) <= 1024
        assert is_greeted(1)
        assert is_greeted(0)


def test_bulk_work_that_is_called_a_handshake_does_not_hold_up_another_user(site):
    """Counted in the flood's signatures that end while the other user waits for one."""
    flagged = bytearray(request(0, parameter_set=7))
    flagged[7] = HANDSHAKE
    env = site.lab.environment(backend="cpu", threads=1)
    with serving(site, "--allow=nobody", env=env), ExitStack() as stack:
        exchange = stack.enter_context(site.conversation())
        with acting_as(NOBODY):
            flood = [stack.enter_context(connect(site.lab)) for _ in range(20)]
        for client in flood:
            client.sendall(HELLO + bytes(flagged) * 1000)

        def done():
            return json.loads(exchange(request(3))[2])["keys_generated"]

        wait_for(lambda: done() > 100, "the flood")
        passed = []
        for _ in range(21):
            before = done()
            exchange(bytes(flagged))
            passed.append(done() - before)
        assert done() < 20_000, "the flood was over"
        assert sorted(passed)[10] < 150
