"""Three members of etcd, two signers and two web hosts, set up as the manual says."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

import daemons
from fleet_lab import Fleet
from lab import HASHGROVE, NGINX_MODULE, example, frozen, run, wait_for
from machine import need, need_root

PATIENT = {"max_wait_ms": 30_000, "syslog": "off"}  # a busy machine restarts a service slowly
LMS = "LMS_SHA256_M24_H15/LMOTS_SHA256_N24_W2"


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


@contextmanager
def killed(host):
    host.kill()
    yield
    host.launch()


def faults_of(host):
    return (lambda: killed(host), lambda: frozen(host.process.pid), host.cut_off)


@pytest.fixture
def fleet(tls):
    need_root()
    need(NGINX_MODULE)
    with ExitStack() as stack:
        yield Fleet(tls, stack)


def serve_the_manuals_key(fleet):
    fleet.signers[0].shell(example("fleet.md", "key"))
    certificate = fleet.signers[0].folder / "server.crt"
    for host in fleet.web_hosts:
        host.set_up()
        host.serve(certificate)
    return certificate


def handshakes(host, certificate):
    return host.load(host.server.port, certificate, 0, 1, 4)["handshakes"]


def test_keys_and_hosts_are_managed_from_any_signer(fleet):
    first, second = fleet.signers
    web1, web2 = fleet.web_hosts
    certificate = serve_the_manuals_key(fleet)
    assert "ML-DSA-65" in first.shell("openssl x509 -text -in gpu1/host.pem").stdout
    first.kill()
    assert [handshakes(host, certificate) for host in (web1, web2)] == [4, 4]
    assert [second.signed_for(host) for host in (web1, web2)] == [4, 4]
    watched = {row["name"].split("/")[-1]: row["expiry"] for row in second.status()["certificates"]}
    assert watched.keys() == {
        "host.pem",
        "fleet.crt",
        "etcd.pem",
        "etcd.crt",
        "host:web1",
        "host:web2",
    }
    assert abs(watched["host:web1"] - time.time() - 365 * 86400) < 86400

    first.shell(example("fleet.md", "deny"))
    assert [handshakes(host, certificate) for host in (web1, web2)] == [4, 0]

    first.launch()
    first.shell("mv server.key old.key; mv server.crt old.crt\n" + example("fleet.md", "key"))
    old = set(web1.server.workers())
    web1.server.reload()
    wait_for(lambda: not old & set(web1.server.workers()), "the new workers")
    first.shell("hashgrove key delete old.key")
    assert handshakes(web1, certificate) == 4
    assert len(json.loads(second.shell("hashgrove key list --json").stdout)) == 1
    assert "turned away" not in (second.folder / "log").read_text()


def test_a_backup_signs_only_while_no_signer_is_in_touch(fleet):
    first, second = fleet.signers
    host = fleet.web_hosts[0]
    first.shell(example("fleet.md", "key"))
    certificate = first.folder / "server.crt"
    host.join_fleet("web", host.socket)
    signers = f"--signer gpu1={first.address} --backup gpu2={second.address}:7443"
    host.shell(f"hashgrove fleet web {signers} --etc etc --socket {host.socket}")
    host.start_relay()
    host.serve(certificate)
    assert handshakes(host, certificate) == 4
    assert (first.signed_for(host), second.signed_for(host)) == (4, 0)
    first.shell("ip route add blackhole 192.0.2.0/29")
    wait_for(lambda: "signers/gpu1 is DOWN" in (host.folder / "log").read_text(), "the check")
    assert handshakes(host, certificate) == 4
    first.kill()
    assert handshakes(host, certificate) == 4
    assert second.signed_for(host) >= 4


def test_a_wrong_set_up_is_named_and_writes_nothing(system, tmp_path):
    folder = tmp_path / "etc/hashgrove"
    folder.mkdir(parents=True)
    configuration = system.config.read_text()

    def error(words):
        command = (HASHGROVE, "fleet", *words.split(), "--etc", folder.parent)
        result = run(*command, env=system.env, check=False)
        assert result.returncode == 2
        return result.stderr

    assert "host.pem" in error("web --signer a")
    for name in ("host.pem", "fleet.crt", "etcd.pem", "etcd.crt", "store.key"):
        (folder / name).touch()
    for words, cause in {
        "web --signer a --backup a=b": "two signers have the name a",
        "web --signer =a": "expected NAME=ADDRESS",
        "web --signer a=b#c": "must be one word",
        "web --signer a --user nobodyy": "nobodyy",
        "signer --etcd http://192.0.2.1:2379": "on loopback alone",
        "signer --etcd https://localhost:1 --listen a#b": "must be one word",
    }.items():
        assert cause in error(words), words
    assert not (folder / "haproxy.cfg").exists()
    assert system.config.read_text() == configuration


def test_a_stranger_reaches_neither_a_signer_nor_etcd(fleet):
    stranger = fleet.web_hosts[0]
    identity = daemons.bundle(fleet.lab.certificate("ECDSA", "web1"))
    shutil.copy(identity, stranger.folder / "web1/host.pem")
    stranger.set_up()
    wait_for(lambda: "no server available" in (stranger.folder / "log").read_text(), "the checks")
    assert stranger.status() == {}
    result = fleet.signers[0].shell(
        f"HASHGROVE_ETCD_CERT={identity} hashgrove key seal", check=False
    )
    assert (result.returncode, "etcd fails at https://192.0.2" in result.stderr) == (2, True)


@pytest.mark.full
def test_no_handshake_fails_while_one_host_at_a_time_does(fleet):
    certificate = serve_the_manuals_key(fleet)
    first, second = fleet.signers

    def let_each_web_host_sign(signers):
        def counts():
            return [sum(signer.signed_for(host) for signer in signers) for host in fleet.web_hosts]

        start = counts()
        wait_for(
            lambda: all(now > then + 20 for now, then in zip(counts(), start, strict=True)),
            "signatures",
            60,
        )

    def let_return(signer):
        def is_up(host):
            lines = (host.folder / "log").read_text().splitlines()
            last = [line for line in lines if f"signers/{signer.name} is" in line][-1:]
            return all(" is UP" in line for line in last)

        wait_for(lambda: all(map(is_up, fleet.web_hosts)), "the health checks", 60)

    with under_load([(host, host.server.port) for host in fleet.web_hosts], certificate):
        for turn in range(3):
            for signer, other in ((first, second), (second, first)):
                with faults_of(signer)[turn]():
                    let_each_web_host_sign([other])
                let_return(signer)
            member = fleet.members[turn]
            with faults_of(member)[turn]():
                first.shell(f"hashgrove key allow server.key host:new{turn}")
                let_each_web_host_sign(fleet.signers)
            member.wait_for_quorum()
        with killed(fleet.members[0]), killed(fleet.members[1]):
            wait_for(
                lambda: not any(host.status()["store_in_touch"] for host in fleet.signers),
                "the alert",
            )
            let_each_web_host_sign(fleet.signers)
        wait_for(
            lambda: all(host.status()["store_in_touch"] for host in fleet.signers), "the return", 60
        )
        let_each_web_host_sign(fleet.signers)


@pytest.mark.full
def test_no_index_is_used_twice(fleet):
    first, second = fleet.signers
    first.shell(f"hashgrove key new --algorithm {LMS} --out key.ref")
    second.shell("hashgrove key reference key --out key.ref")
    taken, ended = [], False

    def sign(signer):
        files = [signer.folder / f"file{number}" for number in range(50)]
        for file in files:
            file.write_text(str(file))
        while not ended:
            run(
                HASHGROVE,
                "sign",
                "--key",
                signer.folder / "key.ref",
                *files,
                env=signer.env,
                check=False,
            )
            for signature in signer.folder.glob("*.sig"):
                taken.append(int.from_bytes(signature.read_bytes()[4:8], "big"))
                signature.unlink()

    def let_sign():
        start = len(taken)
        wait_for(lambda: len(taken) >= start + 200, "signatures", 90)

    with ThreadPoolExecutor() as pool:
        signing = [pool.submit(sign, signer) for signer in fleet.signers]
        try:
            let_sign()
            fleet.members[0].etcdctl("snapshot", "save", fleet.lab.folder / "snapshot")
            for turn, member in enumerate(fleet.members):
                for host in (member, fleet.signers[turn % 2]):
                    with faults_of(host)[turn]():
                        let_sign()
                    member.wait_for_quorum()
            with killed(fleet.members[0]), frozen(fleet.members[1].process.pid):
                wait_for(lambda: not first.status()["store_in_touch"], "the lost quorum")
            let_sign()
            with ExitStack() as stack:
                for member in fleet.members:
                    stack.enter_context(killed(member))
                for member in fleet.members:
                    member.restore(fleet.lab.folder / "snapshot")
            wait_for(
                lambda: all(host.status()["keys_left"][0]["waits"] for host in fleet.signers),
                "the wait",
                60,
            )
            second.shell("hashgrove key adopt key --count 1")
            for _ in range(2):
                let_sign()
        finally:
            ended = True
    for future in signing:
        future.result()
    assert len(taken) == len(set(taken)) >= 2000
    assert all(host.status()["signatures_held"] for host in fleet.signers)


@pytest.mark.parametrize("server", ["nginx", "nginx with the module", "haproxy"])
def test_restarting_a_lone_service_fails_no_handshake(tls, server):
    need_root()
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
