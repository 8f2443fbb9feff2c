"""The relay socket, with the test in HAProxy's place."""

import json
import socket
import struct
from contextlib import ExitStack, contextmanager

import pytest

from key_tool import LMS, NOBODY
from machine import need_root
from service_site import Site, acting_as
from wire import (
    HELLO,
    NOT_ALLOWED,
    PURE,
    SERVER,
    SIGN_HELD,
    SIGN_STREAMED,
    connect,
    field,
    held,
    pieces,
    proxy_header,
    read_to_end,
    request,
)

HANDSHAKE = PURE + SERVER + bytes(32)
HEALTH = struct.pack("<IB3x", 1, 13)


@pytest.fixture
def site(lab):
    site = Site(lab)
    site.relay = lab.folder / "relay.sock"
    return site


def relayed(site, data):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(20)
    client.connect(str(site.relay))
    if data:
        client.sendall(data)
    return client


@contextmanager
def as_host(site, name, **fields):
    with (
        relayed(site, proxy_header(name, **fields) + HELLO) as client,
        client.makefile("rb") as stream,
    ):
        assert stream.read(16) == HELLO

        def exchange(data):
            client.sendall(data)
            while (header := struct.unpack("<IBBHI", stream.read(12)))[1] == 5:
                pass
            return header[2], stream.read(header[4])

        yield exchange


def test_a_host_is_a_user(site):
    key = site.new_key()
    site.command("key", "allow", "key.pem", "--allow-tls", "host:web1", env=site.holder)
    with (
        site.serving("--relay-socket", site.relay),
        as_host(site, b"WEB1", more=field(5, b"300102030405Z")) as first,
        as_host(site, b"root") as second,
    ):
        assert first(held(SIGN_HELD, key, HANDSHAKE))[0] == 0
        assert first(HEALTH) == (0, b"")
        assert b"only the signatures of TLS" in first(held(SIGN_HELD, key, PURE + b"a"))[1]
        assert second(held(SIGN_HELD, key, HANDSHAKE))[1][0] == NOT_ALLOWED
        for kind in (0, 1):
            assert b"serves only held keys" in first(request(kind))[1]
        assert list(json.loads(first(request(3))[1])) == ["version"]
        site.command("key", "deny", "key.pem", "host:web1", env=site.holder)
        assert first(held(SIGN_HELD, key, HANDSHAKE))[1][0] == NOT_ALLOWED
        status = site.lab.status()
    assert [(row["user"], row["signatures"]) for row in status["held_keys"]] == [("host:web1", 1)]
    assert status["certificates"] == [{"name": "host:web1", "expiry": 1893553445}]
    assert [line["user"] for line in site.lines()][:3] == ["host:web1", "host:web1", "host:root"]


def test_a_tall_keys_log_names_the_host(site):
    key = site.new_key(LMS)
    site.command("key", "allow", "key.pem", "host:ci", env=site.holder)
    with site.serving("--relay-socket", site.relay), as_host(site, b"ci") as exchange:
        exchange(held(SIGN_STREAMED, key))
        assert exchange(pieces(b"firmware"))[0] == 0
    last = json.loads((site.lab.folder / "keys.witness/log").read_text().splitlines()[-1])
    assert (last["event"], last["user"], last["uid"]) == ("sign", "host:ci", None)


def test_a_service_that_names_hosts_admits_no_others(site):
    with site.serving("--relay-socket", site.relay, "--allow-tls=host:web1"):
        with as_host(site, b"web1") as exchange:
            assert exchange(HEALTH)[0] == 0
        with relayed(site, proxy_header(b"web2") + HELLO) as client:
            assert read_to_end(client) == b"HGRV" + bytes(12)
    assert [line["cause"] for line in site.lines()] == ["the service does not allow this host"]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (HELLO, "is missing"),
        (proxy_header(command=0x20), "is missing"),
        (proxy_header(more=field(4, bytes(1000))), "over 1,024 bytes"),
        (proxy_header()[:-1], "cut short"),
        (proxy_header(more=b"\4\0\5"), "cut short"),
        (proxy_header(more=proxy_header(b"web2")[28:]), "a field twice"),
        (proxy_header(client=1), "no verified certificate"),
        (proxy_header(verify=10), "no verified certificate"),
        (proxy_header(b""), "no common name"),
        (proxy_header(b"web1\0.example"), "no common name"),
        (proxy_header(b"../web1"), "no common name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_header_is_turned_away_with_its_cause(site, header, cause):
    with site.serving("--relay-socket", site.relay), relayed(site, header) as client:
        client.shutdown(socket.SHUT_WR)
        assert read_to_end(client) == b""
    (line,) = site.lines()
    assert cause in line["cause"]


def test_nobody_else_can_pass_for_a_host(site):
    need_root()
    with site.serving("--relay-socket", site.relay), ExitStack() as stack:
        with acting_as(NOBODY):
            at_the_relay = stack.enter_context(relayed(site, b""))
            elsewhere = stack.enter_context(connect(site.lab))
        elsewhere.sendall(proxy_header() + HELLO)
        assert read_to_end(at_the_relay) == read_to_end(elsewhere) == b""
    assert [line["cause"] for line in site.lines()] == ["only --relay-user may send a PROXY header"]


def test_a_signer_that_cannot_write_its_audit_log_is_not_healthy(site):
    site.new_key()
    with site.serving("--relay-socket", site.relay), as_host(site, b"web1") as exchange:
        site.audit.unlink()
        site.audit.mkdir()
        assert "audit log" in site.sign().stderr
        assert b"audit log" in exchange(HEALTH)[1]
        site.audit.rmdir()
        assert exchange(HEALTH)[0] == 0
