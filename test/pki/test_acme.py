"""certbot, acme2certifier and nginx as the guide has them, in a network of their own."""

import base64
import logging
import runpy
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from authority import Authority, name, write
from lab import ROOT, example, replaced, run, running, wait_for
from machine import need, need_root
from python_package import SITE, hashgrove

HOST = "www.example.com"


def guide(part):
    return example("ca.md", part)


class Network:
    """Loopback alone, where the one name leads."""

    def __init__(self, lab, stack):
        self.lab, self.stack = lab, stack
        (lab.folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        dns = (
            "ip link set lo up; mount --bind resolv.conf /etc/resolv.conf; exec "
            f"{need(Path('/usr/sbin/dnsmasq'))} --no-daemon --conf-file=/dev/null --no-resolv "
            f"--local=/example.com/ --host-record={HOST},127.0.0.1"
        )
        command = ("unshare", "--net", "--mount", "sh", "-ec", dns)
        owner = stack.enter_context(running(*command, cwd=lab.folder)).pid
        wait_for(lambda: Path(f"/proc/{owner}/comm").read_text() == "dnsmasq\n", "the network")
        self.inside = ("nsenter", "--net", "--mount", "--wd", f"--target={owner}")
        self.wait_for_port(53)

    def __call__(self, script, **options):
        return run(*self.inside, "bash", "-ec", script, env=self.lab.env, **options)

    def start(self, script):
        self.stack.enter_context(running(*self.inside, "bash", "-ec", script, env=self.lab.env))

    def wait_for_port(self, port):
        wait_for(lambda: self(f"ss -Htln sport = {port}").stdout, f"port {port}")


def test_certbot_enrols_and_renews_and_nginx_serves(tls):
    need_root()
    folder, live = tls.folder, tls.folder / f"letsencrypt/live/{HOST}"
    shutil.copy(ROOT / "docs/examples/acme_handler.py", folder)
    (folder / "letsencrypt").mkdir()
    places = "".join(f"{kind}-dir = {folder}/letsencrypt\n" for kind in ("config", "work", "logs"))
    (folder / "letsencrypt/cli.ini").write_text(places)
    env = {k: v for k, v in tls.environment(keys=tls.keys).items() if "proxy" not in k.lower()}
    path = f"{Path(sys.executable).parent}:{env['PATH']}"
    tls.env = env | {"PATH": path, "PYTHONPATH": str(SITE), "XDG_CONFIG_HOME": str(folder)}

    with ExitStack() as stack:
        network = Network(tls, stack)
        network(guide("ca").replace("128s", "128f").partition("mkdir issued")[0])
        network(guide("acme-issuer"))
        network.start(f"exec env {guide('acme-server')}")
        network.wait_for_port(8080)
        network(guide("acme-enrol"))
        stranger = network(guide("acme-enrol").replace("www.", "other."), check=False)
        assert "challenges have failed" in stranger.stderr

        def edit(text):
            ours = (
                f"ssl_certificate {folder}/server.crt;",
                f"ssl_certificate_key {folder}/server.key;",
            )
            theirs = guide("acme-nginx").replace("/etc", str(folder)).splitlines()
            return replaced(text, dict(zip(ours, theirs, strict=True)))

        tls.server_wrapper = network.inside
        nginx = stack.enter_context(tls.nginx(folder / "server.crt", edit=edit))
        connect = f"openssl s_client -connect {HOST}:{nginx.port} -CAfile root.crt"

        def serves(certificate):
            checks = f"-verify_return_error -x509_strict -verify_hostname {HOST}"
            return certificate in network(f"{connect} {checks}").stdout

        first = (live / "cert.pem").read_text()
        assert serves(first)
        assert (
            network(f"curl -sS --cacert root.crt https://{HOST}:{nginx.port}").stdout == "hello\n"
        )
        renew = guide("acme-renew").replace("nginx -s reload", f"kill -HUP {nginx.process.pid}")
        assert "not due for renewal" in network(renew).stdout
        network(f"{renew.strip()} --force-renewal --no-random-sleep-on-renew")
        second = (live / "cert.pem").read_text()
        assert second != first
        wait_for(lambda: serves(second), "the new certificate")
        refusal = network(f"certbot revoke --non-interactive --cert-name {HOST}", check=False)
        assert "publishes no CRL" in refusal.stderr
        # Its request, and two certificates.
        assert '"signatures": 3,' in network("hashgrove key show acme --json").stdout


def test_the_handler_certifies_only_what_was_proven(tmp_path, monkeypatch):
    ca, leaf_key = Authority(), Authority().key
    write(tmp_path, chain=ca.certificate)
    (tmp_path / "key").write_bytes(
        ca.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )
    (tmp_path / "cfg").write_text(f"[CAhandler]\nkey: {tmp_path}/key\nchain: {tmp_path}/chain\n")
    monkeypatch.setenv("ACME_SRV_CONFIGFILE", str(tmp_path / "cfg"))
    handler_class = runpy.run_path(ROOT / "docs/examples/acme_handler.py")["CAhandler"]

    def enrol(*names, edit=lambda der: der):
        builder = x509.CertificateSigningRequestBuilder(name("Some Bank"))
        builder = builder.add_extension(x509.BasicConstraints(True, None), True)
        builder = builder.add_extension(x509.SubjectAlternativeName(names), False)
        der = edit(hashgrove.x509.sign(builder, leaf_key).public_bytes(Encoding.DER))
        with handler_class(False, logging.getLogger()) as handler:
            return handler.enroll(base64.urlsafe_b64encode(der).decode())

    host = x509.DNSName(HOST)
    leaf, issuer = x509.load_pem_x509_certificates(enrol(host)[1].encode())
    hashgrove.x509.verify(leaf, issuer)
    assert not leaf.subject and hashgrove.x509.public_key(leaf) == leaf_key.public_key()
    assert not leaf.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    assert "only hosts" in enrol(host, x509.UniformResourceIdentifier("spiffe://bank"))[0]
    assert "did not make" in enrol(host, edit=lambda der: der.replace(b"Bank", b"Bunk"))[0]
