"""TLS with unchanged servers and clients."""

import re
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from lab import ROOT, SYSTEM_NGINX, example, free_port, is_listening, run, running, wait_for
from machine import need
from openssl_tool import SETS, TLS_NAMES, OpenSsl, independent_client


def curl(lab, port, certificate):
    command = example("tls.md", "client").replace("443", str(port))
    command = command.replace("hashgrove.cnf", lab.env["OPENSSL_CONF"]).replace(
        "root.crt", str(certificate)
    )
    return run("sh", "-c", command, env={**lab.env, "no_proxy": "*"}).stdout


@pytest.mark.parametrize("name", [*SETS, "ECDSA"])
def test_nginx_serves_each_set(tls, name):
    certificate = tls.certificate(name)
    with tls.nginx(certificate, binary=tls.prefix / "sbin/nginx") as nginx:
        assert curl(tls, nginx.port, certificate) == "hello\n"
        with closing(independent_client(nginx.port, certificate)) as client:
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert b"200 OK" in client.recv(1000)
    assert nginx.complaints() == []


def test_the_service_signs_for_all_workers(tls):
    certificate = tls.certificate("SHA2-128f")
    tls.env = tls.environment(service=tls.socket)
    with tls.service(), tls.nginx(certificate) as nginx:
        result = tls.load(nginx.port, certificate, 1, 1, 8)
        assert result["failures"] == 0
        assert tls.status()["signatures"] == result["handshakes"] > 0


@pytest.mark.parametrize("release", ["3.2", "3.4", "3.5", "3.6", "4.0"])
@pytest.mark.parametrize("mode", [[], ["-async"]], ids=["blocking", "async"])
def test_mutual_tls_and_the_choice_of_schemes(release, mode, tmp_path):
    openssl = OpenSsl(release, tmp_path)
    for role, name in (("server", "SHA2-128s"), ("client", "SHAKE-128f")):
        openssl(
            f"req -x509 -newkey SLH-DSA-{name} -noenc -keyout {role}.key -subj "
            f"/CN={role} -out {role}.crt"
        )
    port = free_port()
    server = (
        f"openssl s_server -www -accept 127.0.0.1:{port} -cert server.crt -key server.key "
        "-Verify 1 -verify_return_error -CAfile client.crt"
    )
    client = (
        f"s_client -connect 127.0.0.1:{port} -CAfile server.crt -verify_return_error "
        "-ign_eof -cert client.crt -key client.key"
    )
    get = {"input": "GET / HTTP/1.0\r\n\r\n"}
    with running(*server.split(), *mode, env=openssl.env, cwd=tmp_path, stdout=subprocess.DEVNULL):
        wait_for(lambda: is_listening(port), "s_server")
        page = openssl(client, *mode, **get).stdout
        assert "Verification: OK" in page
        assert "Subject: CN=client" in page
        both = f"{TLS_NAMES['SHA2-128s']},{TLS_NAMES['SHAKE-128f']}"
        assert "200 ok" in openssl(client, env={"HASHGROVE_TLS_SIGALGS": both}, **get).stdout
        assert "handshake failure" in openssl.error(
            client, env={"HASHGROVE_TLS_SIGALGS": "SHAKE-128f"}, **get
        )


def test_migrating_with_two_certificates(tls):
    new, old = tls.certificate("SHA2-128f"), tls.certificate("ECDSA")
    both = example("tls.md", "migrate")
    both = both.replace("/etc/nginx/tls/ecdsa", str(old.with_suffix("")))

    def edit(text):
        text = text.replace("location /", both + "location /").rstrip()[:-1]
        server = text[text.index("server {") :]
        prefer = example("tls.md", "prefer")
        return text + server.replace("location /", prefer + "location /") + "}"

    with tls.nginx(new, edit=edit) as nginx:

        def served(name, *options, **env):
            client = ("s_client", "-connect", f"127.0.0.1:{nginx.port}", "-servername", name)
            said = tls.openssl(*client, *options, env={**tls.env, **env}).stdout
            return next(crt for crt in (new, old) if crt.read_text() in said)

        for name, usual in (("localhost", old), ("pq.example.com", new)):
            assert served(name, OPENSSL_CONF="/dev/null") == old
            assert served(name, "-sigalgs", "SLH-DSA-SHA2-128f") == new
            assert served(name) == usual
            # OpenSSL 4.1, which offers both and trusts only one.
            with closing(independent_client(nginx.port, usual)) as client:
                client.set_tlsext_host_name(name.encode())
                client.do_handshake()


@pytest.mark.parametrize(
    ("name", "count", "fits"), [("SHA2-256f", 2, True), ("SHA2-192f", 3, False)]
)
def test_the_chain_size_limit(tls, name, count, fits):
    certificate = tls.certificate(name)
    chain = tls.folder / "chain.crt"
    chain.write_text(certificate.read_text() * count)
    shutil.copy(certificate.with_suffix(".key"), chain.with_suffix(".key"))
    with tls.nginx(chain) as nginx:
        result = tls.load(nginx.port, certificate, 0, 1, 1)
    assert result["handshakes"] == (1 if fits else 0)
    assert result["first_failure"] == ("" if fits else "handshake: excessive message size")


def test_the_benchmark_runs(tls):
    need(SYSTEM_NGINX)
    options = "--sets SHA2-128f --keys file,held --rounds=1 --workers 2 --connections 2 --warm 0"
    table = run(sys.executable, ROOT / "scripts/tls_bench.py", *options.split()).stdout
    keys = [line[:16].strip() for line in table.splitlines()]
    assert keys[2:] == ["ECDSA", *["SHA2-128f"] * 2, *["SHA2-128f", "SHA2-128f, held"] * 2]
    assert re.search(r"limit: padded ECDSA .* 100% ", table)


def test_a_short_soak(tls):
    output = run(sys.executable, ROOT / "scripts/soak.py", "--seconds=20", "--workers=2").stdout
    assert "No failed handshake" in output
