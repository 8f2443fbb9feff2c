"""What handshakes do while their key's holder is away, or has too much to do."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import pytest
from OpenSSL import SSL

from daemons import abstract_name, https_haproxy
from lab import NGINX_MODULE, example, frozen, replaced, wait_for
from machine import need
from nginx_site import PATIENT, Gate, say_hello
from openssl_tool import independent_client

HOSTS = ["nginx", "module", "haproxy"]


@pytest.fixture
def held(tls):
    need(NGINX_MODULE)
    tls.socket = abstract_name(tls)
    return tls.held(tls.certificate("SHA2-128f"), "nobody", "haproxy")


def holder(lab):
    return lab.service(lab.environment(backend="cpu", keys=lab.keys), "--allow", "haproxy")


@contextmanager
def server(lab, host, certificate, **settings):
    env = lab.environment(**{"service": lab.socket, "syslog": "off", **settings})
    if host == "haproxy":
        with https_haproxy(lab, certificate, env) as (_, port):
            yield port
    else:
        with lab.nginx(certificate, env, workers=1, module=host == "module") as nginx:
            yield nginx.port


def shakes_hands(port, certificate):
    with closing(independent_client(port, certificate)) as client:
        try:
            client.do_handshake()
        except SSL.Error:
            return False
        return True


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("how", ["frozen", "absent"])
def test_only_the_first_handshake_waits_for_a_holder_that_is_down(tls, held, host, how):
    with server(tls, host, held, max_wait_ms=1500) as port, ExitStack() as running:
        service = running.enter_context(holder(tls))
        assert shakes_hands(port, held)
        with ExitStack() as outage, ThreadPoolExecutor(1) as pool:
            outage.enter_context(frozen(service.pid)) if how == "frozen" else running.close()
            assert not shakes_hands(port, held)
            # If each waited, these would take a minute.
            later = pool.submit(lambda: [shakes_hands(port, held) for _ in range(40)])
            assert not any(later.result(20))
        if how == "absent":
            running.enter_context(holder(tls))
        wait_for(lambda: shakes_hands(port, held), "the return")
        assert tls.status()["signatures_held"] > 0


@pytest.mark.parametrize("host", HOSTS)
def test_a_restart_within_the_limit_loses_no_handshake(tls, held, host):
    with server(tls, host, held, max_wait_ms=PATIENT) as port, ThreadPoolExecutor(3) as pool:
        waiting = [pool.submit(shakes_hands, port, held) for _ in range(3)]
        # Once for longer than other requests wait.
        with pytest.raises(TimeoutError):
            waiting[0].result(5.5 if host == "module" else 0.5)
        with holder(tls):
            assert all(future.result() for future in waiting)
            assert tls.status()["signatures_held"] == 3


@pytest.mark.parametrize("module", [False, True])
def test_a_service_that_lives_and_never_signs_is_not_waited_for(tls, module):
    certificate = tls.certificate("SHA2-128f")
    with tls.service(), closing(Gate(tls)) as gate:
        env = tls.environment(service=gate.path, backend="service", max_wait_ms=2000)
        with tls.nginx(certificate, env, workers=1, module=module) as nginx:
            assert not shakes_hands(nginx.port, certificate)
    assert "the handshake has waited for max_wait_ms" in nginx.log.read_text()


def test_nor_is_the_cpu_for_a_signature_that_it_has_not_begun(tls):
    certificate = tls.certificate("SHAKE-192s")
    env = tls.environment(backend="cpu", threads=1, max_wait_ms=5, cache_mib=0)
    with tls.nginx(certificate, env, workers=1, module=True) as nginx, ExitStack() as clients:
        with frozen(nginx.workers()[0]):
            for _ in range(2):
                clients.callback(say_hello(independent_client(nginx.port, certificate)).close)
        wait_for(lambda: "has waited for max_wait_ms" in nginx.log.read_text(), "the time limit")


@pytest.mark.parametrize("host", HOSTS)
def test_a_key_file_is_signed_with_on_the_cpu_within_a_short_limit(tls, held, host):
    certificate = tls.certificate("SHA2-128f")
    with holder(tls) as service, server(tls, host, certificate, max_wait_ms=990) as port:
        assert shakes_hands(port, certificate)
        with frozen(service.pid):
            assert shakes_hands(port, certificate)


class TwoCertificates:
    """The manual's server that prefers SLH-DSA."""

    def __init__(self, lab, ours, kind="ECDSA"):
        self.lab, self.ours = lab, ours
        self.other = lab.certificate(kind)

    @contextmanager
    def serve(self, **settings):
        lines = example("tls.md", "migrate") + example("tls.md", "prefer")
        lines = replaced(lines, {"/etc/nginx/tls/ecdsa": self.other.with_suffix("")})
        lines += 'location / { return 200 "<$hashgrove_backend,$hashgrove_fallback>"; }'
        env = self.lab.environment(**{"service": self.lab.socket, **settings})

        def edit(text):
            return re.sub(r"location /.*", lambda _: lines, text)

        with self.lab.nginx(self.ours, env, workers=1, module=True, edit=edit) as self.nginx:
            yield

    def served(self, *options):
        words = ("s_client", "-ign_eof", "-connect", f"127.0.0.1:{self.nginx.port}", *options)
        said = self.lab.openssl(*words, input="GET / HTTP/1.0\r\n\r\n", check=False).stdout
        page = re.search(r"<(\w*,\w*)>", said)
        return page and (self.ours if self.ours.read_text() in said else self.other, page[1])

    def lines(self):
        return re.findall(r"hashgrove: (serving .*)", self.nginx.log.read_text())


@pytest.mark.parametrize("kind", ["ECDSA", "RSA"])
def test_the_other_certificate_is_served_while_the_holder_is_down(tls, held, kind):
    site = TwoCertificates(tls, held, kind)
    with site.serve(max_wait_ms=PATIENT), ThreadPoolExecutor(1) as pool:
        assert site.served() == (site.other, ",down")
        assert site.served("-groups", "ffdhe8192:P-256") == (site.other, ",down"), "a second hello"
        assert site.served("-sigalgs", "ECDSA+SHA256:RSA-PSS+SHA256") == (site.other, ",")
        # A client that cannot take it waits for the holder, as with one certificate.
        waiting = pool.submit(site.served, "-sigalgs", "SLH-DSA-SHA2-128f:ECDSA+SHA512")
        with pytest.raises(TimeoutError):
            waiting.result(0.5)
        with holder(tls):
            assert waiting.result() == (held, "service,")
            assert site.served() == (held, "service,")
            assert tls.status()["signatures_held"] == 2
        assert site.served() == (site.other, ",down")
        assert site.lines()[:2] == [
            "serving another certificate in place of SLH-DSA-SHA2-128f: its signer is down",
            "serving SLH-DSA-SHA2-128f again, after 2 handshakes with another certificate",
        ]


def test_and_while_it_is_frozen(tls, held):
    site = TwoCertificates(tls, held)
    with holder(tls) as service, site.serve():
        assert site.served() == (held, "service,")
        with frozen(service.pid):
            assert site.served() is None, "its certificate was chosen before the silence showed"
            assert [site.served() for _ in range(3)] == [(site.other, ",down")] * 3
        wait_for(lambda: site.served() == (held, "service,"), "the return")


def test_and_while_it_is_overloaded(tls):
    site = TwoCertificates(tls, tls.certificate("SHA2-128f"))
    with (
        tls.service(),
        closing(Gate(tls)) as gate,
        site.serve(service=gate.path, backend="service", threads=1),
    ):
        wait_for(lambda: site.served() == (site.other, ",overloaded"), "the other certificate")
        gate.opened.set()
        wait_for(lambda: site.served() == (site.ours, "service,"), "the return")


def test_but_not_for_a_key_that_the_cpu_can_sign_with(tls):
    site = TwoCertificates(tls, tls.certificate("SHA2-128f"))
    with site.serve():
        assert site.served() == (site.ours, "cpu,")
    assert site.lines() == []
