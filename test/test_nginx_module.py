"""The async module in Debian's nginx."""

import select
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
from OpenSSL import SSL

from conftest import independent_client, need
from lab import (
    NGINX_MODULE,
    SYSTEM_NGINX,
    descriptor_count,
    free_port,
    run,
    tls_directives,
    wait_for,
)

HEARTBEAT = struct.pack("<IBBHI", 0, 5, 0, 0, 0)
HELLO_BYTES, REQUEST_BYTES = 16, 168


class Gate:
    """Stands between the workers and the service, and holds their requests until it is opened."""

    def __init__(self, lab):
        self.path = lab.folder / "gate.sock"
        self.service = lab.socket
        self.held_bytes = 0
        self.opened = threading.Event()
        self.listener = socket.create_server(str(self.path), family=socket.AF_UNIX)
        self.path.chmod(0o666)
        threading.Thread(target=self.accept, daemon=True).start()

    def close(self):
        self.opened.set()
        self.listener.close()

    def wait_for_requests(self, count):
        wait_for(lambda: self.held_bytes >= count * REQUEST_BYTES, f"{count} signatures in flight")

    def accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(
                    target=self.relay, args=self.listener.accept()[:1], daemon=True
                ).start()

    def relay(self, worker):
        with worker, socket.socket(socket.AF_UNIX) as service, suppress(OSError):
            service.connect(str(self.service))
            service.sendall(worker.recv(HELLO_BYTES))
            worker.sendall(service.recv(HELLO_BYTES))
            while not self.opened.wait(0.05):
                worker.sendall(HEARTBEAT)
                if select.select([worker], [], [], 0)[0]:
                    self.held_bytes = len(worker.recv(1 << 16, socket.MSG_PEEK))
            while True:
                for source in select.select([worker, service], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    (service if source is worker else worker).sendall(data)


class Site:
    """One worker, with SLH-DSA for localhost and ECDSA for any name that matches a pattern."""

    def __init__(self, lab):
        self.lab = lab
        self.certificates = {
            "localhost": lab.certificate("SHA2-128f"),
            "classic": lab.certificate("ECDSA", "classic"),
        }

    @contextmanager
    def serve(self, directives="", env=None, more=lambda text: text):
        classic = tls_directives(self.certificates["classic"])

        def edit(text):
            listen = text[text.index("listen") :].split(";")[0]
            other = f"server {{ {listen}; server_name ~^clas+ic$; {classic} return 200 classic; }}"
            return more(
                text.replace("location /", f"{directives} location /").rstrip()[:-1] + other + "}"
            )

        with self.lab.nginx(
            self.certificates["localhost"], env, workers=1, module=True, edit=edit
        ) as self.nginx:
            yield self.nginx
        assert self.nginx.complaints() == []

    @contextmanager
    def gated(self, directives=""):
        with (
            self.lab.service(),
            closing(Gate(self.lab)) as gate,
            self.serve(directives, self.lab.environment(service=gate.path, backend="service")),
        ):
            try:
                yield gate
            finally:
                gate.opened.set()

    def client(self, host="localhost"):
        client = independent_client(self.nginx.port, self.certificates[host])
        client.set_tlsext_host_name(host.encode())
        return client

    def s_client(self, *options, request="GET / HTTP/1.0\r\n\r\n", **more):
        address = f"127.0.0.1:{self.nginx.port}"
        trust = ("-CAfile", self.certificates["localhost"], "-verify_return_error")
        return self.lab.openssl(
            "s_client", "-connect", address, *trust, "-ign_eof", *options, input=request, **more
        ).stdout


def get(client):
    client.sendall(b"GET / HTTP/1.1\r\nHost: " + client.get_servername() + b"\r\n\r\n")
    return client.recv(1000)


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
        clients = [site.client() for _ in range(10)]
        for client in clients:
            client.setblocking(False)
            with pytest.raises(SSL.WantReadError):
                client.do_handshake()
        gate.wait_for_requests(10)
        # Each has its socket and its wait descriptor.
        idle = descriptor_count(worker) - 20
        if how == "disconnect":
            for client in clients:
                client.close()
        else:
            time.sleep(limit + 0.5)
        gate.opened.set()
        wait_for(lambda: descriptor_count(worker) == idle, "the descriptors to close")
        assert b"hello" in get(site.client())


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


def test_stream_connections_work_as_before(site):
    stream = need(SYSTEM_NGINX.parents[1] / "lib/nginx/modules/ngx_stream_module.so")
    port, tls = free_port(), tls_directives(site.certificates["localhost"])
    block = f"stream {{ server {{ listen 127.0.0.1:{port} ssl; {tls} return streamed; }} }}"
    with site.serve(more=lambda text: f"load_module {stream};{text}{block}") as nginx:
        nginx.port = port
        assert site.client().recv(100) == b"streamed"
