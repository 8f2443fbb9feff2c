"""The async module in Debian's nginx."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from lab import (
    NGINX_MODULE,
    cpu_seconds,
    descriptor_count,
    run,
    wait_for,
)
from machine import need
from nginx_site import PATIENT, Site, get, say_hello


@pytest.fixture
def site(tls):
    need(NGINX_MODULE)
    return Site(tls)


def test_one_worker_has_many_signatures_in_flight_and_keeps_serving(site):
    with ThreadPoolExecutor(30) as pool, site.gated() as gate:
        established = site.client("classic")
        assert b"classic" in get(established)
        waiting = [pool.submit(get, site.client()) for _ in range(30)]
        gate.wait_for_requests(30)
        assert b"classic" in get(established)
        assert b"classic" in get(site.client("classic"))
        assert not any(future.done() for future in waiting)
        gate.opened.set()
        assert all(b"hello" in future.result() for future in waiting)


def test_a_reload_waits_for_paused_handshakes(site):
    with ThreadPoolExecutor(5) as pool, site.gated() as gate:
        (old,) = site.nginx.workers()
        clients = [site.client() for _ in range(5)]
        waiting = [pool.submit(client.do_handshake) for client in clients]
        gate.wait_for_requests(5)
        site.nginx.reload()
        wait_for(lambda: "gracefully shutting down" in site.nginx.log.read_text(), "the reload")
        assert old in site.nginx.workers()
        gate.opened.set()
        assert [future.result() for future in waiting] == [None] * 5
        for client in clients:
            client.close()
        wait_for(lambda: old not in site.nginx.workers(), "the old worker to leave")
        assert b"hello" in get(site.client())


@pytest.mark.parametrize("how", ["disconnect", "time out"])
def test_connections_that_end_while_paused_leave_nothing(site, how):
    limit = 3 if how == "time out" else 60
    with site.gated(f"client_header_timeout {limit}s;") as gate:
        (worker,) = site.nginx.workers()
        clients = [say_hello(site.client())]
        gate.wait_for_requests(1)
        with_one = descriptor_count(worker)
        clients += [say_hello(site.client()) for _ in range(9)]
        gate.wait_for_requests(10)
        if how == "disconnect":
            for client in clients:
                client.close()
        wait_for(lambda: descriptor_count(worker) < with_one, "the descriptors to close")
        gate.opened.set()
        assert b"hello" in get(site.client())


def test_old_workers_keep_to_the_shutdown_timeout(site):
    with site.gated(more=lambda text: text + "worker_shutdown_timeout 200ms;") as gate:
        (old,) = site.nginx.workers()
        clients = [say_hello(site.client()) for _ in range(5)]
        gate.wait_for_requests(len(clients))
        site.nginx.reload()
        wait_for(lambda: old not in site.nginx.workers(), "the old worker to leave")


@pytest.mark.parametrize("signer", ["cpu", "service"])
def test_clients_that_say_hello_and_leave_cost_no_signature(site, signer):
    lab = site.lab
    site.certificates["localhost"] = lab.certificate("SHA2-128s")
    env = lab.environment(backend=signer, service=lab.socket, max_wait_ms=PATIENT, cache_mib=0)
    with lab.service(lab.environment(backend="cpu", cache_mib=0)) as service, site.serve(env=env):
        (worker,) = site.nginx.workers()

        def cost(action):
            before = cpu_seconds(worker) + cpu_seconds(service.pid)
            action()
            assert b"hello" in get(site.client())
            wait_for(lambda: lab.status()["queue_depth"] == 0, "the service to drain")
            return cpu_seconds(worker) + cpu_seconds(service.pid) - before

        def crowd():
            clients = [site.client() for _ in range(300)]
            for client in [say_hello(client) for client in clients]:
                client.close()

        five = cost(lambda: [get(site.client()) for _ in range(4)])
        assert cost(crowd) < five * 20


@pytest.mark.parametrize("signer", ["cpu", "service"])
def test_overload_turns_some_away_and_passes(tls, signer):
    certificate = tls.certificate("SHA2-128s")
    env = tls.environment(backend=signer, service=tls.socket, max_wait_ms=500, threads=1)
    with tls.service(env), tls.nginx(certificate, env, workers=1, module=True) as nginx:
        flood = tls.load(nginx.port, certificate, 1.5, 1, 200)
        assert flood["handshakes"] > 0 < flood["failures"]
        assert "overloaded" in nginx.log.read_text()
        after = tls.load(nginx.port, certificate, 0, 1, 1)
        assert (after["handshakes"], after["failures"]) == (1, 0)


def test_the_logs_say_who_signed(site):
    lab, log = site.lab, site.lab.folder / "access.log"
    logging = f"log_format who $hashgrove_backend; access_log {log} who;"
    lines = ["hashgrove: falling back to the CPU: .", "hashgrove: no longer falling back"]

    def signer(host="localhost"):
        log.write_text("")
        get(site.client(host))
        wait_for(log.read_text, "the access log")
        return log.read_text().strip()

    env = lab.environment(service=lab.socket)
    with site.serve("", env, lambda text: text.replace("access_log off;", logging), lines):
        assert [signer(), signer("classic"), signer(), signer()] == ["cpu", "-", "cpu", "cpu"]
        with lab.service():
            wait_for(lambda: signer() == "service", "the return to the service")


@pytest.mark.parametrize("module", [True, False])
def test_a_wrong_setting_fails_the_configuration_test(tls, module):
    certificate = tls.certificate("ECDSA" if module else "SHA2-128f")
    with tls.nginx(certificate, module=module) as nginx:
        env = {**tls.env, "HASHGROVE_BACKEND": "gpu"}
        result = run(*nginx.process.args, "-t", env=env, check=False)
    assert result.returncode == 1
    assert "backend = 'gpu': expected auto" in result.stderr


def test_failures_are_logged_as_without_the_module(tls):
    certificate, absent = tls.certificate("SHA2-128f"), tls.folder / "absent"
    env = tls.environment(backend="service", service=absent)

    def failures(module):
        def verbose(text):
            return text.replace(" notice;", " info;")

        with tls.nginx(certificate, env, workers=1, module=module, edit=verbose) as nginx:
            address = f"127.0.0.1:{nginx.port}"
            for options in ("", "-sigalgs ed25519", "-tls1_2", "-groups ffdhe8192", "-alpn other"):
                tls.openssl("s_client", "-connect", address, *options.split(), check=False)
            for sent in (b"\x16\x03\x01\x00\x05junk!", b"\x16\x03\x01\x00\x04\x01\0\0\0", b"\x16"):
                with socket.create_connection(("127.0.0.1", nginx.port), timeout=20) as client:
                    client.sendall(sent)
                    client.shutdown(socket.SHUT_WR)
                    with suppress(ConnectionError):
                        client.makefile("rb").read()
        return re.findall(r"(\[\w+\]) \S+ \*\d+ (.*), client", nginx.log.read_text())

    stock = failures(module=False)
    assert {level for level, _ in stock} >= {"[crit]", "[info]"}
    assert failures(module=True) == stock


def test_http2_client_certificates_and_a_retried_hello(site):
    lab, user = site.lab, site.lab.certificate("SHAKE-128f", "user")
    directives = (
        f"ssl_verify_client on; ssl_client_certificate {user}; add_header X-User "
        "$ssl_client_s_dn; ssl_ecdh_curve P-384;"
    )
    with site.serve(directives, more=lambda text: text.replace(" ssl;", " ssl http2;")) as nginx:
        curl = [
            "curl",
            "-si",
            "--noproxy",
            "*",
            "--cacert",
            site.certificates["localhost"],
            f"https://localhost:{nginx.port}/",
        ]
        page = run(*curl, "--cert", user, "--key", user.with_suffix(".key"), env=lab.env).stdout
        assert page.startswith("HTTP/2 200")
        assert "x-user: CN=user" in page
        assert run(*curl, env=lab.env).stdout.startswith("HTTP/2 400")


@pytest.mark.parametrize("early", ["off", "on"])
def test_resumption_and_early_data_need_no_signature(site, early):
    lab = site.lab
    (lab.folder / "request").write_text("GET /early HTTP/1.0\r\n\r\n")
    # $ssl_early_data would not do: it is empty if the client's Finished has arrived too.
    directives = f"ssl_early_data {early}; add_header X-Path $uri;"
    late = "" if early == "on" else "GET /late HTTP/1.0\r\n\r\n"
    with lab.service(), site.serve(directives, lab.environment(service=lab.socket)):
        assert "New, TLSv1.3" in site.s_client("-sess_out", "session")
        page = site.s_client("-sess_in", "session", "-early_data", "request", request=late)
        assert "Reused, TLSv1.3" in page
        assert "hello" in page
        assert ("Early data was accepted" in page) == (early == "on")
        assert ("X-Path: /early" if early == "on" else "X-Path: /late") in page
        assert lab.status()["signatures"] == 1


def test_failed_handshakes_and_silent_clients_are_closed(site):
    with site.serve("client_header_timeout 3s;") as nginx:
        assert "hello" not in site.s_client("-sigalgs", "ed25519", check=False)
        for sent in (b"\x16\x03\x01\x00\x05junk!", b"\x16\x03\x01\x02\x00\x01"):
            with socket.create_connection(("127.0.0.1", nginx.port), timeout=20) as client:
                client.sendall(sent)
                assert len(client.makefile("rb").read()) <= 7
        assert "hello" in site.s_client()
