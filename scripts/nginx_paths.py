"""One nginx worker with an SLH-DSA key on each path on which it makes handshakes."""

import socket
import subprocess
from pathlib import Path

from lab import Lab, free_port, load_module, running, tls_directives

SERVERS = ("http", "stream", "mail", "starttls")
UPSTREAMS = ("http upstream", "stream upstream")
PATHS = SERVERS + UPSTREAMS


class Paths:
    """`edit` is for Lab.nginx(). The upstream is that worker too, and demands the certificate."""

    def __init__(self, lab: Lab, certificate: Path, upstream_seconds: float = 60) -> None:
        self.lab = lab
        self.certificate = certificate
        self.upstream_seconds = upstream_seconds
        self.ports = {name: free_port() for name in (*PATHS, "plain", "origin")}
        self.stream_log = lab.folder / "stream.log"

    def edit(self, text: str) -> str:
        at = {name: f"127.0.0.1:{port}" for name, port in self.ports.items()}
        ours, classic = map(tls_directives, (self.certificate, self.lab.certificate("ECDSA")))
        proxy = ours.replace("ssl_", "proxy_ssl_") + "proxy_ssl_session_reuse off;"
        proxy += f"proxy_connect_timeout {int(self.upstream_seconds * 1000)}ms;"
        http = f"""
            server {{ listen {at["plain"]}; keepalive_requests 1000000; return 200 hello; }}
            server {{ listen {at["http"]} ssl; {ours} return 200 hello; }}
            server {{ listen {at["origin"]} ssl; {classic} ssl_verify_client on;
                      ssl_client_certificate {self.certificate}; return 200 hello; }}
            server {{ listen {at["http upstream"]};
                      location / {{ {proxy} proxy_pass https://{at["origin"]}; }} }}"""
        others = f"""
            stream {{
              log_format who $hashgrove_backend;
              server {{ listen {at["stream"]} ssl; {ours} proxy_pass {at["plain"]};
                        access_log {self.stream_log} who; }}
              server {{ listen {at["stream upstream"]}; proxy_ssl on; {proxy}
                        proxy_pass {at["origin"]}; }} }}
            mail {{
              auth_http {at["plain"]}; server_name hello; {ours}
              server {{ listen {at["mail"]} ssl; protocol smtp; }}
              server {{ listen {at["starttls"]}; starttls only; protocol smtp; }} }}"""
        if "hashgrove_module" not in text:
            others = others.replace("$hashgrove_backend", "-")
        modules = load_module("stream") + load_module("mail")
        return text.replace("events {", modules + "events {").rstrip()[:-1] + http + "}" + others

    def connect(self, path: str) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.ports[path]), timeout=60)

    def ask(self, path: str) -> bool:
        """Makes nginx sign one handshake. Returns whether an answer came over it."""
        request = "GET / HTTP/1.0\r\n\r\n"
        if path in UPSTREAMS:
            with self.connect(path) as client:
                client.sendall(request.encode())
                try:
                    return client.makefile("rb").read().endswith(b"hello")
                except ConnectionResetError:
                    return False
        words = f"s_client -quiet -verify_return_error -connect 127.0.0.1:{self.ports[path]}"
        if path == "starttls":
            words += " -starttls smtp"
            request = "HELO you\r\nQUIT\r\n"
        trust = ("-CAfile", self.certificate)
        if path == "mail":
            # nginx may never read what a client says before the greeting.
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            with running("openssl", *words.split(), *trust, env=self.lab.env, **pipes) as greeted:
                return greeted.stdout is not None and b"hello" in greeted.stdout.readline()
        return (
            "hello" in self.lab.openssl(*words.split(), *trust, input=request, check=False).stdout
        )

    def ping(self, established: socket.socket) -> None:
        """A request on a connection to "plain"."""
        established.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        if not established.recv(1000).endswith(b"hello"):
            raise ConnectionError("nginx did not answer on an established connection")
