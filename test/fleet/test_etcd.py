"""The key store in etcd: its commands, bad input, and a cluster that goes back in time."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

from etcd_bench import add_fillers
from etcd_lab import Etcd, Signer, etcdctl
from key_tool import FAST, LMS, KeyTool
from lab import ROOT, frozen, run, wait_for
from service_site import Site
from wire import CHANGED, PIECE, SIGN_STREAMED, held, pieces

LARGER = "LMS_SHA256_M24_H10/LMOTS_SHA256_N24_W2"
SIGN = "sign --key key.ref file"


@pytest.fixture
def etcd(tmp_path):
    with closing(Etcd(tmp_path)) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture
def one(etcd):
    return Signer(etcd, "one")


@pytest.fixture
def two(etcd):
    return Signer(etcd, "two")


def indices(signer, count):
    names = [f"file{number}" for number in range(count)]
    for name in names:
        (signer.folder / name).write_text(name)
    signer("sign --key key.ref", *names, env=signer.client)
    signer("verify --key key.ref", *names)
    return [
        int.from_bytes((signer.folder / f"{name}.sig").read_bytes()[4:8], "big") for name in names
    ]


def test_a_change_on_one_signer_holds_on_the_other(etcd, one, two):
    with two.serving():
        one.new(FAST)
        two.reference("key")
        two.sign(env=two.client)
        one("key deny key", str(os.geteuid()))
        assert "may not sign" in two.error(SIGN, env=two.client)
        one("key allow key --allow-tls host:Web1 --user", str(os.geteuid()))
        two.sign(env=two.client)
        assert two.only_key()["tls_only"] == ["host:web1"]
    assert one.only_key()["signatures"] == 2
    one("key export key --passout pass:a --out key.pem")
    with two.serving():
        one("key delete key")
        assert "does not have this key" in two.error(SIGN, env=two.client)
        two("key import --key ../one/key.pem --passin pass:a --out key.ref")
        two.sign(env=two.client)
    assert "with 0" in one("key seal").stdout
    events = [json.loads(line)["event"] for line in etcd.entries("hashgrove/log/").values()]
    assert events == ["new", "deny", "allow", "allow", "export", "delete", "import"]
    key = run(
        "openssl",
        "asn1parse",
        input=run(
            "openssl",
            "pkey",
            "-in",
            one.folder / "key.pem",
            "-passin",
            "pass:a",
            env=provider_env(one),
        ).stdout,
    ).stdout
    seed = bytes.fromhex(key.split("[HEX DUMP]:")[1])[:16]
    assert not any(seed in value for value in etcd.entries().values())


def provider_env(signer):
    config = signer.folder / "openssl.cnf"
    config.write_text(signer("config").stdout)
    return {**signer.env, "OPENSSL_CONF": str(config)}


def test_more_keys_than_one_answer_holds(etcd, one):
    one.new(FAST)
    add_fillers(etcd.url, 2500)
    assert len({key["id"] for key in one.listed()}) == 2501


def test_other_programs_are_sent_to_the_service(one):
    one.new(FAST)
    words = (
        "openssl",
        "pkeyutl",
        "-sign",
        "-rawin",
        "-inkey",
        "key.ref",
        "-in",
        "file",
        "-out",
        "a",
    )
    result = run(*words, cwd=one.folder, env=provider_env(one), check=False)
    assert "only the service and the hashgrove command reach" in result.stderr
    with one.serving():
        run(*words, cwd=one.folder, env=provider_env(one) | one.client)


def test_two_signers_never_take_one_index(one, two):
    one.new(LARGER)
    two.reference("key")
    with one.serving(), two.serving(), ThreadPoolExecutor() as pool:
        assert [one.index(env=one.client), two.index(env=two.client), one.index()] == [0, 1, 2]
        taken = [index for part in pool.map(indices, (one, two), (200, 200)) for index in part]
    assert len(set(taken) | {0, 1, 2}) == 403
    assert 403 <= one.only_key()["signatures"] <= 413


def test_ranges_move_between_etcd_and_a_folder(one, two, tmp_path):
    site = KeyTool(tmp_path)
    site.new(LMS)
    site("key export key --take 4 --passout pass:a --out four.pem")
    words = "key import --key ../four.pem --passin pass:a --label key --out key.ref"
    one(words)
    assert "has had the indices" in two.error(words)
    two("key export key --take 2 --passout pass:a --out ../two.pem")
    assert [one.index(), one.index()] == [28, 29]
    assert "is spent" in one.error(SIGN)
    one("key delete key")
    one("key import --key ../two.pem --passin pass:a --label other --out key.ref", status=2)


@pytest.mark.parametrize("noticed_by", ["its revision", "its count"])
@pytest.mark.parametrize("witness", ["running", "restarted"])
def test_a_restore_makes_stateful_keys_wait_everywhere(etcd, one, two, witness, noticed_by):
    one.new(FAST, "stateless.ref")
    one.new(LMS)
    etcd.snapshot()

    def restore():
        later = etcd.revision()
        etcd.restore()
        while noticed_by == "its count" and etcd.revision() <= later + 3:
            etcd.call("put", key=b"other", value=b"a")

    with one.serving() as service:
        used = [one.index(env=one.client) for _ in range(3)]
        if witness == "running":
            one("key deny stateless", str(os.geteuid()))
            one.new(FAST, "later.ref")
            with frozen(service.pid):
                restore()
            wait_for(lambda: len(two.listed()) == 3, "the later key")
            assert "may not sign" in two.error("sign --key ../one/stateless.ref file")
            wait_for(lambda: one.status()["keys_left"][0]["waits"], "the key to wait")
    if witness == "restarted":
        restore()
        with one.serving():
            one.sign("stateless.ref", env=one.client)
    assert "etcd has gone back in time" in one.log.read_text()
    two.reference("key")
    for signer in (one, two):
        assert "hashgrove key adopt" in signer.error(SIGN)
    assert "give --after" in two.error("key adopt key --skip 1")
    two("key adopt key --count 1")
    assert [*used, two.index(), one.index()] == [0, 1, 2, 3, 4]


def test_a_signer_that_is_rolled_back_repeats_nothing(one, tmp_path):
    one.new(LMS)
    shutil.copytree(one.folder / "state", tmp_path / "state")
    assert one.index() == 0
    shutil.rmtree(one.folder / "state")
    shutil.copytree(tmp_path / "state", one.folder / "state")
    assert one.index() == 1


def test_a_signer_keeps_no_index_that_its_memory_could_use_again(one, two):
    one.new("LMS_SHA256_M24_H10/LMOTS_SHA256_N24_W1")
    two.reference("key")
    with one.serving():
        for _ in range(40):
            one(SIGN, env=one.client)
        assert [two.index(), one.index(env=one.client), two.index()] == [40, 41, 42]


def test_a_message_is_settled_before_its_index_is_taken(lab, etcd):
    """A signer that is resumed twice from one snapshot can then only repeat a signature."""
    signer = Signer(etcd, "signer")
    signer.new(LMS)
    key, site = bytes.fromhex(signer.only_key()["id"]), Site(lab)
    lab.socket = signer.socket
    with signer.serving(), site.conversation() as exchange:
        assert exchange(held(SIGN_STREAMED, key))[0] == PIECE
        assert signer.only_key()["signatures"] == 0
        assert exchange(pieces(b"one"))[0] == PIECE
        assert signer.only_key()["signatures"] == 1
        assert exchange(pieces(b"another"))[2][0] == CHANGED


@pytest.mark.full
def test_a_real_sp_800_230_key_shares_its_count(one, two, tmp_path):
    shutil.copytree(ROOT / "test/data/store-v1/keys", tmp_path / "keys")
    run("chmod", "-R", "go=", tmp_path / "keys")
    old = KeyTool(tmp_path)
    old("key export --take 1 --passout pass:a --out one.pem", ROOT / "test/data/store-v1/draft.ref")
    one("key import --key ../one.pem --passin pass:a --out key.ref", timeout=3000)
    two.reference("key")
    with one.serving():
        one.sign(env=one.client)
    assert "is spent" in two.error(SIGN)


@contextmanager
def gateway(answer):
    """`answer` takes a request's body, and gives one back or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if (body := answer(self.rfile.read(int(self.headers["Content-Length"])))) is not None:
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("compacted", [False, True])
def test_a_restore_is_noticed_with_no_gap_in_time_or_revision(etcd, one, two, compacted):
    cluster = etcd

    def forward(request):
        with suppress(HTTPError):
            return build_opener(ProxyHandler({})).open(f"{cluster.url}/v3/kv/txn", request).read()

    one.new(LMS)
    etcd.snapshot()
    with gateway(forward) as url, closing(Etcd(two.folder)) as copy:
        one.env["HASHGROVE_KEYS"] = f"etcd:{url},{copy.url}"
        with one.serving():
            one.new(FAST, "later.ref")
            shutil.copy(etcd.folder / "snapshot", copy.folder)
            copy.data.mkdir()
            copy.restore()
            while copy.revision() < etcd.revision() + compacted:
                copy.call("put", key=b"other", value=b"a")
            if compacted:
                etcdctl("--endpoints", copy.url, "compact", copy.revision())
            cluster = copy
            wait_for(lambda: len(copy.entries("hashgrove/store/key/")) == 2, "the later key")
            assert "hashgrove key adopt" in one.error(SIGN, env=one.client)


def test_a_transaction_whose_answer_is_lost(etcd, one):
    def lose_changes(request):
        answer = build_opener(ProxyHandler({})).open(f"{etcd.url}/v3/kv/txn", request).read()
        return None if b"request_put" in request else answer

    one.new(LMS)
    with gateway(lose_changes) as url:
        alone, first = ({"HASHGROVE_KEYS": f"etcd:{urls}"} for urls in (url, f"{url},{etcd.url}"))
        assert "whole or not at all" in one.error(SIGN, env=alone)
        assert one.index() == 1
        assert one.index(env=first) == 3
        one("key export key --take 4 --passout pass:a --out four.pem", env=first)
    assert one.only_key()["ranges"] == [{"next": 4, "end": 28}]


def test_without_a_quorum_only_stateless_keys_sign(etcd, one):
    one.new(FAST, "stateless.ref")
    one.new(LMS)
    with one.serving():
        with frozen(etcd.process.pid), one.start("key list", stderr=subprocess.PIPE) as listing:
            wait_for(lambda: not one.status()["store_in_touch"], "the alert")
            one.sign("stateless.ref", env=one.client)
            assert "no index can be reserved" in one.error(SIGN, env=one.client)
            assert b"slow, cut off, or without a quorum" in listing.communicate()[1]
            wait_for(lambda: "out of reach" in one.log.read_text(), "the log")
        wait_for(lambda: one.status()["store_in_touch"], "the return")
        assert one.index(env=one.client) == 0


def test_a_compacted_or_full_cluster_loses_nothing(etcd, one):
    one.new(FAST, "stateless.ref")
    one.new(LMS)
    with one.serving():
        assert one.index(env=one.client) == 0
        etcdctl("--endpoints", etcd.url, "compact", etcd.revision())
        assert one.index(env=one.client) == 1
    etcd.close()
    etcd.start("--quota-backend-bytes=1")
    with one.serving():
        assert "database space exceeded" in one.error(SIGN, env=one.client)
        assert "database space exceeded" in one.error(f"key new --algorithm {FAST} --out new.ref")
        one.sign("stateless.ref", env=one.client)
    etcd.close()
    etcd.start()
    etcdctl("--endpoints", etcd.url, "alarm", "disarm")
    assert one.index() >= 2
    assert len(one.listed()) == 2


def test_damaged_and_later_entries_are_named_and_left(etcd, one):
    one.new(LMS)
    assert one.index() == 0
    for name, value in etcd.entries("hashgrove/store/").items():
        later = value.replace(b"hgkey 2", b"hgkey 3").replace(b"hgcnt 2", b"hgcnt 3")
        later = later[:-32] + hashlib.sha256(later[8 if b"/key/" in name else 0 : -32]).digest()
        if name.endswith(b"format"):
            later = value.replace(b"store 1", b"store 2")
        for wrong, cause in (
            (value[:-1] + bytes([value[-1] ^ 1]), ("damaged", "another key")),
            (later, ("later",)),
        ):
            etcd.call("put", key=name, value=wrong)
            before = etcd.entries()
            assert any(map(one.error(SIGN).__contains__, cause))
            one("key list", status=2)
            assert etcd.entries() == before
        etcd.call("put", key=name, value=value)
    assert one.index() == 1


def test_wrong_settings_are_named(etcd, one):
    one.new(FAST)
    other = one.folder / "other.key"
    other.write_bytes(bytes(32))
    other.chmod(0o600)
    before = etcd.entries()
    with gateway(lambda _: b"<html>") as stranger:
        for setting, value, cause in (
            ("STORE_KEY", other, "sealed with another key"),
            ("STORE_KEY", "", "always sealed"),
            ("KEYS", "etcd:", "https://HOST:PORT"),
            ("KEYS", "etcd:http://192.0.2.1:2379", "on loopback alone"),
            ("KEYS", "etcd:http://127.0.0.1:1@192.0.2.1:2379", "on loopback alone"),
            ("KEYS", "etcd:http://127.0.0.1.example:2379", "on loopback alone"),
            ("KEYS", "etcd:" + etcd.url.replace("http", "https"), "`etcd_ca` and `etcd_cert`"),
            ("KEYS", f"etcd:{stranger}", "not one of etcd's"),
        ):
            for words in (f"key new --algorithm {FAST} --out new.ref", "serve --socket a.sock"):
                assert cause in one.error(
                    words, env={f"HASHGROVE_{setting}": str(value)}, timeout=60
                )
    assert etcd.entries() == before


@pytest.mark.usefixtures("etcd")
def test_the_benchmark_runs():
    table = run(
        sys.executable,
        ROOT / "scripts/etcd_bench.py",
        "--keys=3",
        "--files=4",
        "--rounds=1",
        "--seconds=0.1",
    ).stdout
    assert [line.split()[0] for line in table.splitlines()] == ["FIPS", "LMS:", "Start"]
