"""An nginx with the module, its clients, and a gate that holds up its signatures."""

import os
import re
import select
import socket
import struct
import threading
from contextlib import closing, contextmanager, suppress

import pytest
from OpenSSL import SSL

from lab import (
    tls_directives,
    wait_for,
)
from openssl_tool import independent_client

HEARTBEAT = struct.pack("<IBBHI", 0, 5, 0, 0, 0)
HELLO_BYTES, REQUEST_BYTES = 16, 168
PATIENT = 600_000  # a max_wait_ms that turns nobody away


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
            # With its descriptor, so that the workers take this for the service itself.
            hello, (token,), _, _ = socket.recv_fds(service, HELLO_BYTES, 1)
            socket.send_fds(worker, [hello], [token])
            os.close(token)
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
    def serve(self, directives="", env=None, more=lambda text: text, expected=()):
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
        complaints = self.nginx.complaints()
        assert len(complaints) == len(expected), complaints
        assert all(map(re.search, expected, complaints)), complaints

    @contextmanager
    def gated(self, directives="", more=lambda text: text):
        with (
            self.lab.service(),
            closing(Gate(self.lab)) as gate,
            self.serve(
                directives,
                self.lab.environment(service=gate.path, backend="service", max_wait_ms=PATIENT),
                more,
            ),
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


def say_hello(client):
    """And no more, however soon the server answers."""
    speaker = SSL.Connection(client.get_context())
    speaker.set_connect_state()
    with pytest.raises(SSL.WantReadError):
        speaker.do_handshake()
    os.write(client.fileno(), speaker.bio_read(1 << 16))
    return client
