"""hashgrove serve and status, with real clients and with clients that misbehave."""

import os
import re
import resource
import shutil
import signal
import struct
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from lab import BUILD, HASHGROVE, resident_kib, run, running, wait_for
from service_site import AS_NOBODY
from wire import HELLO, connect, hello, read_to_end, request


@pytest.fixture
def sign(lab):
    lab.openssl("genpkey", "-algorithm", "SLH-DSA-SHA2-128f", "-out", "key.pem")
    (lab.folder / "key.pem").chmod(0o644)

    def sign_key_file(**settings):
        env = lab.environment(service=lab.socket, **settings)
        words = "pkeyutl -rawin -inkey key.pem -in key.pem"
        result = lab.openssl(*words.split(), "-sign", "-out", "signature", env=env, check=False)
        if result.returncode == 0:
            lab.openssl(*words.split(), "-verify", "-sigfile", "signature")
        return result

    return sign_key_file


def test_status_in_each_format(lab, sign):
    with lab.service() as service:
        for _ in range(3):
            assert sign().returncode == 0
        status = lab.status()
        assert (status["signatures"], status["queue_depth"], status["batch_size_max"]) == (3, 0, 1)
        assert status["cache_hits"] > 0
        assert 0 < status["latency_p50_ms"] <= status["latency_p99_ms"]
        assert re.search(
            r"^signatures +3$",
            run(HASHGROVE, "status", "--socket", lab.socket).stdout,
            re.MULTILINE,
        )
        metrics = run(HASHGROVE, "status", "--socket", lab.socket, "--prometheus").stdout
        assert "hashgrove_signatures_total 3\n" in metrics
        assert all(
            re.fullmatch(r"# HELP \w+ .+|# TYPE \w+ \w+|\w+(\{.*\})? [\d.e+-]+", line)
            for line in metrics.splitlines()
        )
        assert re.search(r"core file size +0 +0", Path(f"/proc/{service.pid}/limits").read_text())
    assert service.returncode == 0
    assert not lab.socket.exists()
    assert "not listening" in run(HASHGROVE, "status", "--socket", lab.socket, check=False).stderr


def test_clients_sign_alone_when_it_is_absent_hung_or_killed(lab, sign):
    assert sign().returncode == 0
    with lab.service() as service:
        service.send_signal(signal.SIGSTOP)
        assert sign().returncode == 0
        assert "does not answer" in sign(backend="service").stderr
        service.kill()
    assert sign().returncode == 0
    with lab.service():
        assert sign(backend="service").returncode == 0


def test_it_takes_over_nothing_that_is_not_a_dead_socket(lab):
    with lab.service():
        assert (
            "another service" in run(HASHGROVE, "serve", "--socket", lab.socket, check=False).stderr
        )
    lab.socket.write_text("precious")
    assert "not a socket" in run(HASHGROVE, "serve", "--socket", lab.socket, check=False).stderr
    assert lab.socket.read_text() == "precious"


def test_a_request_as_the_manual_lays_it_out(lab):
    with lab.service(), connect(lab) as client, client.makefile("rb") as stream:
        client.sendall(HELLO + request(0, number=7))
        assert stream.read(16) == HELLO
        while (header := struct.unpack("<IBBHI", stream.read(12)))[1] == 5:
            pass
        assert header == (7, 0, 0, 0, 16)
        seed = f"hexseed:{bytes(48).hex()}"
        words = f"genpkey -algorithm SLH-DSA-SHA2-128f -pkeyopt {seed} -outform DER"
        assert stream.read(16) == lab.openssl(*words.split(), text=False).stdout[-16:]


def test_nonsense_is_dropped(lab, sign):
    with lab.service():
        for sent, answer in (
            (b"GET / HTTP/1.1\r\n\r\n", b""),
            (hello(3), HELLO),
            (hello(1), HELLO),
            (HELLO + request(14), HELLO),
            (HELLO + request(9), HELLO),
            (HELLO + request(1, parameter_set=12), HELLO),
        ):
            with connect(lab) as client:
                client.sendall(sent)
                assert read_to_end(client) == answer
        assert lab.status()["clients_dropped"] == 6
        assert sign(backend="service").returncode == 0


def test_stalled_clients_are_bounded_and_dropped_while_others_are_served(lab, sign):
    with (
        lab.service() as service,
        connect(lab) as silent,
        connect(lab) as halfway,
        connect(lab) as deaf,
    ):
        key = lab.openssl("pkey", "-in", "key.pem", "-outform", "DER", text=False).stdout[-64:]
        fields = b"".join(key[start : start + 16] + bytes(16) for start in (0, 32, 48)) + bytes(64)
        before = resident_kib(service.pid)
        halfway.sendall(HELLO + request(1)[:100])
        deaf.settimeout(1)
        with suppress(TimeoutError):
            deaf.sendall(HELLO + request(1, fields=fields) * 20_000)
        assert sign(backend="service").returncode == 0
        assert resident_kib(service.pid) - before < 64 << 10
        wait_for(lambda: lab.status()["clients_dropped"] == 3, "the three to be dropped")
        assert lab.status()["signatures"] < 1200
        assert read_to_end(silent) == b""


def test_clients_are_limited_and_leave_no_thread_behind(lab):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    serve = ("prlimit", "--nofile=1024:", HASHGROVE, "serve", "--socket", lab.socket)
    with running(*serve, env={**lab.env, "HASHGROVE_THREADS": "1"}) as service:
        wait_for(lab.status, "the service")

        def session_threads():
            return run("ps", "-Lo", "comm", service.pid).stdout.count("hashgrove-serve")

        wait_for(lambda: session_threads() == 0, "the first client to be gone")
        with ExitStack() as stack:
            answers = []
            for _ in range(1030):
                client = stack.enter_context(connect(lab))
                answers.append(b"")
                with suppress(ConnectionError):
                    client.sendall(HELLO)
                    answers[-1] = client.recv(16)
            assert answers == [HELLO] * 1024 + [b""] * 6
        wait_for(lambda: session_threads() == 0, "the clients to be gone")
        status = lab.status()
        assert (status["clients"], status["clients_refused"]) == (1, 6)


def test_both_ends_check_the_others_user(lab, sign):
    if os.geteuid() != 0:
        pytest.skip("changing users needs root")
    for folder in ("bin", "lib/ossl-modules"):
        shutil.copytree(BUILD / folder, lab.folder / "copy" / folder)
    command = lab.folder / "copy/bin/hashgrove"
    lab.folder.chmod(0o777)
    as_client = {"HASHGROVE_BACKEND": "service", "HASHGROVE_SERVICE": str(lab.socket)}

    for allowed, cause in (
        ([], "may not open"),
        (["--allow=daemon"], "turned this client away"),
        (["--allow=nobody"], ""),
    ):
        with running(command, "serve", "--socket", lab.socket, *allowed):
            wait_for(lab.status, "the service")
            result = run(
                command,
                "sign",
                "--key",
                "key.pem",
                "key.pem",
                cwd=lab.folder,
                env=as_client,
                check=False,
                **AS_NOBODY,
            )
            assert cause in result.stderr
            assert (result.returncode, lab.status()["signatures"]) == ((2, 0) if cause else (0, 1))

    with running(command, "serve", "--socket", lab.socket, env={}, **AS_NOBODY) as service:
        wait_for(lab.status, "the service")
        assert Path(f"/proc/{service.pid}/mem").stat().st_uid == 0, "it can be dumped"
        assert "service_users" in sign(backend="service").stderr
        assert sign().returncode == 0
        assert lab.status()["signatures"] == 0
        assert sign(backend="service", service_users="nobody").returncode == 0
