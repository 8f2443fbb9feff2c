"""The module on nginx's other paths: stream, mail, and client certificates towards upstreams."""

import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from lab import NGINX_MODULE, ROOT, descriptor_count, frozen, run, wait_for
from machine import need
from nginx_paths import PATHS, UPSTREAMS, Paths
from nginx_site import PATIENT, Gate, say_hello
from openssl_tool import independent_client


@pytest.fixture
def certificate(tls):
    need(NGINX_MODULE)
    return tls.certificate("SHA2-128f")


@contextmanager
def serving(paths, service=None, *, module=True, edit=lambda text: text):
    lab = paths.lab
    env = lab.environment(service=service or lab.socket, backend="service", max_wait_ms=PATIENT)
    options = {"workers": 1, "module": module, "edit": lambda text: edit(paths.edit(text))}
    with lab.nginx(paths.certificate, env, **options) as nginx:
        yield nginx


def test_a_frozen_service_holds_up_only_the_handshakes_that_need_it(tls, certificate):
    paths = Paths(tls, tls.held(certificate))
    with (
        tls.service(tls.environment(backend="cpu", keys=tls.keys)) as service,
        serving(paths) as nginx,
        paths.connect("plain") as established,
        ThreadPoolExecutor(len(PATHS)) as pool,
    ):
        (worker,) = nginx.workers()

        def paused():
            """Each has a descriptor of this kind."""
            count = 0
            for link in Path(f"/proc/{worker}/fd").iterdir():
                with suppress(FileNotFoundError):
                    count += "eventfd" in str(link.readlink())
            return count

        paths.ping(established)
        idle = paused()
        with frozen(service.pid):
            asked = [pool.submit(paths.ask, path) for path in PATHS]
            wait_for(lambda: paused() == idle + len(PATHS), "a paused handshake on each path")
            paths.ping(established)
            assert not any(future.done() for future in asked)
        assert [future.result() for future in asked] == [True] * len(PATHS)
        assert tls.status()["signatures_held"] >= len(PATHS)
        wait_for(paths.stream_log.read_text, "the stream's log")
        assert paths.stream_log.read_text() == "service\n"
    assert nginx.complaints() == []


# A stream does not look at its client until it has an upstream.
@pytest.mark.parametrize(
    ("path", "how"), [("http upstream", "disconnect"), *((path, "time out") for path in UPSTREAMS)]
)
def test_upstream_handshakes_that_end_while_paused_leave_nothing(tls, certificate, path, how):
    paths = Paths(tls, certificate, 2 if how == "time out" else 60)
    with tls.service(), closing(Gate(tls)) as gate, serving(paths, gate.path) as nginx:
        (worker,) = nginx.workers()

        def stacks():
            maps = re.findall(r"(?m)^(\w+)-(\w+) ", Path(f"/proc/{worker}/maps").read_text())
            return sum(int(end, 16) - int(start, 16) == 256 << 10 for start, end in maps)

        def crowd(turn):
            clients = [paths.connect(path) for _ in range(5)]
            for client in clients:
                client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            gate.wait_for_requests(5 * (turn + 1))
            while_paused = descriptor_count(worker)
            for client in clients:
                if how == "time out":
                    with suppress(ConnectionResetError):
                        assert b"hello" not in client.recv(1000)
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
                client.close()
            wait_for(lambda: descriptor_count(worker) <= while_paused - 15, "the closing")

        for turn in range(3):
            crowd(turn)
        assert stacks() < 10, "the jobs' stacks are used again"
        gate.opened.set()
        assert paths.ask(path)
    assert all("upstream timed out" in line for line in nginx.complaints())
    assert bool(nginx.complaints()) == ((path, how) == ("http upstream", "time out"))


@pytest.mark.parametrize("path", ["http", "stream", "mail"])
def test_nothing_is_signed_for_clients_that_left_before_the_worker_looked(tls, certificate, path):
    paths = Paths(tls, certificate)
    with tls.service(), serving(paths) as nginx:
        with frozen(nginx.workers()[0]):
            clients = [independent_client(paths.ports[path], certificate) for _ in range(20)]
            for client in clients:
                say_hello(client).sock_shutdown(socket.SHUT_WR)
        assert paths.ask(path)
        assert tls.status()["signatures"] == 1
    assert nginx.complaints() == []


def test_an_upstreams_failures_are_logged_as_without_the_module(tls, certificate):
    def failures(module):
        paths = Paths(tls, certificate)
        origin = f"listen 127.0.0.1:{paths.ports['origin']} ssl;"
        found = []
        for change in (origin, origin + "ssl_reject_handshake on;", origin.replace(" ssl", "")):
            with serving(
                paths, module=module, edit=lambda text, new=change: text.replace(origin, new)
            ) as nginx:
                assert not any(map(paths.ask, UPSTREAMS))
            found += re.findall(r"(\[\w+\]) \S+ \*\d+ (.* to upstream)", nginx.log.read_text())
        return found

    stock = failures(module=False)
    assert len(stock) == 6
    assert "the service is not listening" in stock[0][1]
    assert failures(module=True) == stock


def test_an_nginx_with_no_http_block(tls, certificate):
    paths = Paths(tls, certificate)

    def edit(text):
        text = text[: text.index("http {")] + text[text.index("stream {") :]
        return text.replace(f"proxy_pass 127.0.0.1:{paths.ports['plain']}", "return hello")

    with tls.service(), serving(paths, edit=edit) as nginx:
        assert independent_client(paths.ports["stream"], certificate).recv(100) == b"hello"
        assert paths.ask("mail")
        assert tls.status()["signatures"] == 2
    assert nginx.complaints() == []


def test_a_reload_can_add_streams(tls, certificate):
    paths = Paths(tls, certificate)
    with tls.service(), serving(paths, edit=lambda text: text.split("stream {")[0]) as nginx:
        config = tls.folder / f"nginx-{nginx.port}.conf"
        config.write_text(
            config.read_text() + "stream {" + paths.edit("hashgrove_module}").split("stream {")[1]
        )
        nginx.reload()
        wait_for(lambda: paths.ask("stream"), "the new worker")
        wait_for(lambda: paths.stream_log.read_text() == "service\n", "the stream's log")
    assert nginx.complaints() == []


def test_the_stall_benchmark_runs(certificate):
    script = ROOT / "scripts/stall_bench.py"
    table = run(sys.executable, script, "--paths", "stream", "--max-wait-ms=1000").stdout
    assert [line.split()[0] for line in table.splitlines()] == ["path", "stream"]
