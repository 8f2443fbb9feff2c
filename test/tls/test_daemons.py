"""Hardened daemons: who signs for them, and what they can see of a held key."""

import socket
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import daemons
from daemons import abstract_name, confinement, family, https_haproxy
from lab import NGINX_MODULE, Lab, replaced, wait_for
from machine import need, need_root

SET = "SHA2-128f"


@contextmanager
def signer(lab, backend, user):
    """The daemon's environment. A forced back end signs, or the handshake fails."""
    lab.socket = abstract_name(lab)
    if backend == "cpu":
        yield lab.env
        return
    with lab.service(lab.environment(backend="cpu", keys=lab.keys), "--allow-tls", user):
        yield lab.environment(service=lab.socket, syslog="off")


def assert_serves(lab, port, certificate, backend, hang_up_every=0):
    result = lab.load(port, certificate, 0.5, 1, 16, hang_up_every)
    assert (result["failures"], result["handshakes"] > 0) == (0, True), result
    if backend == "service":
        assert lab.status()["signatures"] >= result["handshakes"]


@pytest.mark.parametrize("backend", ["cpu", "service"])
def test_haproxy_with_no_threads_in_its_chroot(tls, backend):
    certificate = tls.certificate(SET)
    with signer(tls, backend, "haproxy") as env, https_haproxy(tls, certificate, env) as started:
        process, port = started
        limits = Path(f"/proc/{process.pid}/limits").read_text()
        assert ["Max", "processes", "0"] in [line.split()[:3] for line in limits.splitlines()]
        assert_serves(tls, port, certificate, backend, hang_up_every=5)


def test_a_fall_back_and_a_return_each_leave_a_line_in_syslog(tls):
    """The chroot has a /dev/log of its own."""
    certificate, tls.socket = tls.certificate(SET), abstract_name(tls)
    (tls.folder / "dev").mkdir()

    def lines(**settings):
        env = tls.environment(service=tls.socket, **settings)
        with https_haproxy(tls, certificate, env) as (_, port):
            assert_serves(tls, port, certificate, "cpu")
            with tls.service(None, "--allow-tls", "haproxy"):
                wait_for(
                    lambda: tls.load(port, certificate, 0, 1, 1) and tls.status()["signatures"] > 1,
                    "the return",
                )
        syslog.sendto(b"", syslog.getsockname())
        return list(iter(lambda: syslog.recv(1000).decode(), ""))

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(tls.folder / "dev/log"))
        (tls.folder / "dev/log").chmod(0o666)
        fall, back = lines()
        assert fall.startswith("<28>haproxy[")
        assert "hashgrove: falling back to the CPU" in fall
        assert "hashgrove: no longer falling back" in back
        assert lines(syslog="off") == []


@pytest.mark.parametrize("release", ["3.4", "3.6"])
@pytest.mark.parametrize("backend", ["cpu", "service"])
def test_stunnel_with_its_small_stacks(release, backend):
    with closing(Lab(release)) as lab:
        need(lab.prefix)
        certificate = lab.certificate(SET)
        with (
            lab.nginx(certificate, edit=lambda text: text.replace(" ssl;", ";")) as plain,
            signer(lab, backend, "stunnel4") as env,
            daemons.stunnel(lab, certificate, plain.port, env) as port,
        ):
            assert_serves(lab, port, certificate, backend)


def greetings(lab, certificate, server, command):
    """What a mail server says to three clients of our certificate, and two of its RSA one."""
    ours = [(certificate, f"-sigalgs SLH-DSA-{SET}")] * 3
    others = [(lab.certificate("RSA"), only) for only in ("-tls1_2", "-sigalgs RSA-PSS+SHA256")]
    for root, options in ours + others:
        words = f"s_client {server} -verify_return_error -ign_eof {options}".split()
        yield lab.openssl(*words, "-CAfile", root, input=f"{command}\r\n").stdout


@pytest.mark.parametrize("backend", ["cpu", "service"])
def test_postfix_in_its_chroot(tls, backend):
    certificate = tls.certificate(SET)
    served = tls.held(certificate, "postfix") if backend == "service" else certificate
    with signer(tls, backend, "postfix") as env, daemons.postfix(tls, served, env) as started:
        master, port = started
        for said in greetings(
            tls, certificate, f"-starttls smtp -connect 127.0.0.1:{port}", "QUIT"
        ):
            assert "221 2.0.0 Bye" in said
        servers = [
            pid for pid in family(master.pid) if Path(f"/proc/{pid}/comm").read_text() == "smtpd\n"
        ]
        assert ("postfix", tls.folder / "queue") in [confinement(pid) for pid in servers]
        assert backend == "cpu" or tls.status()["signatures"] == 3


@pytest.mark.parametrize("backend", ["cpu", "service"])
def test_dovecot_in_its_chroot(tls, backend):
    certificate = tls.certificate(SET)
    served = tls.held(certificate, "dovenull") if backend == "service" else certificate
    with signer(tls, backend, "dovenull") as env, daemons.dovecot(tls, served, env) as port:
        for said in greetings(tls, certificate, f"-connect 127.0.0.1:{port}", "a LOGOUT"):
            assert "a OK Logout" in said
        if backend == "service":
            signed = {row["user"]: row["signatures"] for row in tls.status()["held_keys"]}
            assert signed == {"dovenull": 3}


@contextmanager
def packaged_nginx(lab, certificate, env):
    """Debian's nginx.conf, with the manual's server as its site."""
    need_root()
    need(NGINX_MODULE)

    def edit(ours):
        head, _, server = ours.partition("http {")
        module = head.splitlines()[0]
        files = {"/run/": f"{lab.folder}/", "/var/log/nginx/": f"{lab.folder}/"}
        text = need(Path("/etc/nginx/nginx.conf")).read_text()
        return "daemon off;" + replaced(
            text,
            {
                **files,
                "worker_processes auto;": "worker_processes 2;",
                "include /etc/nginx/modules-enabled/*.conf;": module,
                "include /etc/nginx/conf.d/*.conf;": "",
                "include /etc/nginx/sites-enabled/*;": server.replace(
                    "access_log off;", ""
                ).rstrip()[:-1],
            },
        )

    with lab.nginx(certificate, env, module=True, edit=edit) as nginx:
        wait_for(lambda: confinement(nginx.workers()[0])[0] == "www-data", "the workers")
        yield nginx.process, nginx.port


@pytest.mark.parametrize("key", ["file", "held"])
@pytest.mark.parametrize(
    ("server", "user"),
    [(packaged_nginx, "www-data"), (https_haproxy, "haproxy")],
    ids=["nginx", "haproxy"],
)
def test_only_a_key_file_shows_its_seeds_to_the_server(tls, server, user, key):
    certificate = tls.certificate(SET)
    der = tls.openssl(
        "pkey", "-in", certificate.with_suffix(".key"), "-outform", "DER", text=False
    ).stdout
    seeds = [der[-64:-48], der[-48:-32]]  # SK.seed and SK.prf
    seeds += [b"".join(seed[i : i + 4][::-1] for i in range(0, 16, 4)) for seed in seeds]
    served = tls.held(certificate, user) if key == "held" else certificate
    tapped = abstract_name(tls, "tap")
    with (
        signer(tls, "service", user),
        daemons.tap(tapped, tls.socket) as passed,
        server(tls, served, tls.environment(service=tapped, syslog="off")) as (process, port),
    ):
        assert_serves(tls, port, certificate, "service")
        in_memory = any(daemons.memory_holds(pid, seeds) for pid in family(process.pid))
    assert in_memory == (key == "file")
    assert any(seed in passed for seed in seeds) == (key == "file")


@pytest.mark.parametrize(("allowed", "serves"), [("haproxy", True), ("nobody", False)])
def test_a_held_key_signs_only_for_its_users(tls, allowed, serves):
    certificate = tls.certificate(SET)
    served = tls.held(certificate, allowed)
    with signer(tls, "service", "haproxy") as env, https_haproxy(tls, served, env) as (_, port):
        assert tls.load(port, certificate, 0, 1, 4)["handshakes"] == (4 if serves else 0)
