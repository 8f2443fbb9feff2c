"""Web hosts that reach service hosts through HAProxy, each in a network namespace."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import pytest

import daemons
from conftest import need
from lab import NGINX_MODULE, Lab, example, replaced, run, wait_for

SIGNERS = {"gpu1": "192.0.2.11", "gpu2": "192.0.2.12", "cpu1": "192.0.2.21"}
WEB_HOSTS = {"web1": "192.0.2.101", "web2": "192.0.2.102"}
PATIENT = {"max_wait_ms": 30_000, "syslog": "off"}  # a busy machine restarts a service slowly


class Fleet:
    def __init__(self, lab, stack):
        self.lab, self.stack = lab, stack
        self.certificate = lab.certificate("SHA2-128f")
        self.switch = self.namespace("switch")
        run("ip", "-n", self.switch, "link", "add", "bridge", "up", "type", "bridge")
        self.authority = lab.folder / "fleet"
        self.authority.mkdir()
        env = {**os.environ, "OPENSSL_CONF": "/etc/ssl/openssl.cnf"}
        run("sh", "-ec", example("fleet.md", "certificates"), cwd=self.authority, env=env)

    def namespace(self, name):
        name = f"{self.lab.folder.name}-{name}"
        run("ip", "netns", "add", name)
        self.stack.callback(run, "ip", "netns", "delete", name)
        return name

    def host(self, name, address):
        space = self.namespace(name)
        cable = f"link add name {name} up master bridge type veth peer eth0 netns {space}"
        run("ip", "-n", self.switch, *cable.split())
        for order in (f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up"):
            run("ip", "-n", space, *order.split())
        host = self.stack.enter_context(closing(Lab()))
        host.server_wrapper = host.client_wrapper = ("ip", "netns", "exec", space)
        return host

    def relay(self, host, role, identity):
        files = {
            "/etc/haproxy/host.pem": self.authority / f"{identity}.pem",
            "/etc/haproxy/fleet.crt": self.authority / "fleet.crt",
        }
        text = replaced(example("fleet.md", role), files)
        self.stack.enter_context(daemons.haproxy(host, text, dict(os.environ)))

    def signer(self, name):
        host = self.host(name, SIGNERS[name])
        host.socket = host.folder / "hashgrove.sock"
        self.reference = host.held(self.certificate, "haproxy")
        env = host.environment(backend="cpu", keys=host.keys, **PATIENT)
        host.process = self.stack.enter_context(host.service(env, "--allow-tls", "haproxy"))
        self.relay(host, "signer", name)
        return host

    def web(self, name):
        host = self.host(name, WEB_HOSTS[name])
        self.relay(host, "web", name)
        env = host.environment(service=host.folder / "hashgrove.sock", **PATIENT)

        def as_debian(text):
            return text.replace("user nobody nogroup;", "user www-data;").replace(
                " ssl;", " ssl reuseport;"
            )

        nginx = host.nginx(self.reference, env, module=True, edit=as_debian)
        host.port = self.stack.enter_context(nginx).port
        return host


@contextmanager
def under_load(sites, certificate):
    """No handshake may fail while the block runs."""
    ended = False

    def load(lab, port):
        results = []
        while not ended or not results:
            results.append(lab.load(port, certificate, 1, 1, 4))
        return results

    with ThreadPoolExecutor(len(sites)) as pool:
        loads = [pool.submit(load, *site) for site in sites]
        try:
            yield
        finally:
            ended = True
    for result in (result for load in loads for result in load.result()):
        assert (result["failures"], result["handshakes"] > 0) == (0, True), result


def wait_for_signatures(host):
    start = host.status()["signatures"]
    wait_for(lambda: host.status()["signatures"] > start + 20, "signatures", 60)


@pytest.fixture
def fleet(tls):
    daemons.need_root()
    need(NGINX_MODULE)
    with ExitStack() as stack:
        yield Fleet(tls, stack)


def test_both_services_sign_and_each_can_be_killed(fleet):
    first, second, backup = (fleet.signer(name) for name in SIGNERS)
    sites = [(host, host.port) for host in map(fleet.web, WEB_HOSTS)]
    with under_load(sites, fleet.certificate):
        wait_for_signatures(first)
        wait_for_signatures(second)
        assert backup.status()["signatures"] == 0
        first.process.kill()
        wait_for_signatures(second)
        second.process.kill()
        wait_for_signatures(backup)


def test_a_host_from_outside_the_fleet_gets_no_signature(fleet):
    signer = fleet.signer("gpu1")
    daemons.bundle(fleet.lab.certificate("ECDSA", "web1")).rename(fleet.authority / "stranger.pem")
    stranger = fleet.host("web1", WEB_HOSTS["web1"])
    fleet.relay(stranger, "web", "stranger")
    stranger.socket = stranger.folder / "hashgrove.sock"
    member = fleet.web("web2")
    assert member.load(member.port, fleet.certificate, 0, 1, 1)["handshakes"] == 1
    assert stranger.status() == {}
    assert signer.status()["signatures"] == 1


@pytest.mark.parametrize("server", ["nginx", "nginx with the module", "haproxy"])
def test_restarting_a_lone_service_fails_no_handshake(tls, server):
    daemons.need_root()
    certificate, tls.socket = tls.certificate("SHA2-128f"), daemons.abstract_name(tls)
    held = tls.held(certificate, "nobody", "haproxy")
    env = tls.environment(service=tls.socket, keys=tls.keys, **PATIENT)
    with ExitStack() as stack:
        if server == "haproxy":
            _, port = stack.enter_context(daemons.https_haproxy(tls, held, env))
        else:
            port = stack.enter_context(tls.nginx(held, env, module="module" in server)).port
        service = stack.enter_context(tls.service(env, "--allow-tls", "haproxy"))
        with under_load([(tls, port)], certificate):
            for pause in (0, 0.5):
                wait_for_signatures(tls)
                service.kill()
                service.wait()
                time.sleep(pause)
                service = stack.enter_context(tls.service(env, "--allow-tls", "haproxy"))
            wait_for_signatures(tls)
