"""Debian 13 under systemd, on loopback alone, with the packages that were built there."""

import fcntl
import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from daemons import family
from lab import TOOLS, example, replaced, run, wait_for
from machine import need, need_root, other_build

pytestmark = pytest.mark.full

SITE = """server {
    listen 127.0.0.1:443 ssl;
    listen 127.0.0.1:443 quic reuseport;
    http2 on;
    ssl_certificate /etc/nginx/tls/server.crt;
    ssl_certificate_key /etc/nginx/tls/server.key;
    location / { return 200 "hello\\n"; }
}
"""
NGINX_MODULES = "libnginx-mod-stream libnginx-mod-mail"
OURS = "ssl_certificate /etc/nginx/tls/server.crt; ssl_certificate_key /etc/nginx/tls/server.key;"
AS_CLIENT = OURS.replace("ssl_", "proxy_ssl_") + "proxy_ssl_session_reuse off;"
# The upstream has an ECDSA key, so that the one signature of ours is the client's.
UPSTREAM = f"""
server {{ listen 127.0.0.1:8000; return 200 hello; }}
server {{ listen 127.0.0.1:8001 ssl; ssl_certificate /ec.crt; ssl_certificate_key /ec.key;
          ssl_verify_client on; ssl_client_certificate /etc/nginx/tls/server.crt;
          return 200 hello; }}
server {{ listen 127.0.0.1:8002; location / {{ {AS_CLIENT} proxy_pass https://127.0.0.1:8001; }} }}
"""
STREAM_AND_MAIL = f"""
stream {{ server {{ listen 127.0.0.1:8003; proxy_ssl on; {AS_CLIENT} proxy_pass 127.0.0.1:8001; }}
          server {{ listen 127.0.0.1:8004 ssl; {OURS} proxy_pass 127.0.0.1:8000; }} }}
mail {{ auth_http 127.0.0.1:8000; server_name hello; {OURS}
        server {{ listen 127.0.0.1:8005 ssl; protocol smtp; }}
        server {{ listen 127.0.0.1:8006; starttls only; protocol smtp; }} }}
"""
# In place of NVIDIA's, which must run outside the service's sandbox.
HELPER = "#!/bin/sh\n(id -un; grep NoNewPrivs /proc/self/status) > /run/helper\n"
HTTP2, HTTP3, HAPROXY = (
    ("--http2", 443, "2"),
    ("--http3-only", 443, "3"),
    ("--http1.1", 8443, "1.1"),
)


class Machine:
    def __init__(self, root):
        self.root = root
        self.nspawn = [
            "systemd-nspawn",
            "--quiet",
            "--register=no",
            "--keep-unit",
            "--console=pipe",
            f"--directory={root}",
        ]
        self.process = self.init = None

    def download(self, packages, more):
        """What the packages depend on, while there still is a network."""
        shutil.copytree(packages, self.root / "packages")
        script = "apt-get update -qq && apt-get install -qq -y --download-only /packages/*.deb"
        run(*self.nspawn, "sh", "-c", f"{script} {more}")

    def boot(self):
        command = [*self.nspawn, "--boot", "--private-network"]
        self.process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )

        def is_up():
            assert self.process.poll() is None, "systemd-nspawn failed"
            self.init = family(self.process.pid)[-1]
            with suppress(OSError):
                if Path(f"/proc/{self.init}/comm").read_text() == "systemd\n":
                    return self("systemctl is-system-running || :") in ("running", "degraded")

        wait_for(is_up, "the boot", 120)

    def shut_down(self):
        self.process.terminate()
        try:
            self.process.wait(60)
        except subprocess.TimeoutExpired:
            os.kill(self.init, 9)

    def __call__(self, script):
        """As root, in a plain shell with no variable of ours."""
        env = {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive"}
        result = run(
            "nsenter", "--all", f"--target={self.init}", "bash", "-ec", script, env=env, check=False
        )
        assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
        return result.stdout.strip()

    def write(self, path, text, mode="w"):
        target = self.root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open(mode) as file:
            file.write(text)

    def status(self):
        return json.loads(self("hashgrove status --json --socket /run/hashgrove/sign.sock"))

    def signatures(self):
        return self.status()["signatures"]

    def signatures_for(self, user):
        return sum(row["signatures"] for row in self.status()["held_keys"] if row["user"] == user)

    def signs(self, option, port, version, env=""):
        before = self.signatures()
        curl = f"{env} curl -4sS {option} --cacert /etc/nginx/tls/server.crt -w '%{{http_version}}'"
        assert self(f"{curl} https://localhost:{port}/") == f"hello\n{version}"
        return self.signatures() == before + 1

    def assert_signs(self, *clients):
        assert [client for client in clients if not self.signs(*client)] == []

    def renew_nginx(self, command):
        old = [f"/proc/{pid}" for pid in self("pgrep -P $(cat /run/nginx.pid)").split()]
        self(command)
        wait_for(lambda: not self(f"ls -d {' '.join(old)} 2>/dev/null || :"), "the old workers")


@pytest.fixture(autouse=True)
def one_machine_at_a_time():
    """They would share our control group, where each one's systemd removes the other's units."""
    with Path(__file__).open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def booted(folder, more=""):
    need_root()
    run("cp", "-a", need(TOOLS / "debian-13"), folder / "root")
    machine = Machine(folder / "root")
    try:
        machine.download(need(other_build("debian-13")), more)
        machine.boot()
        yield machine
    except Exception:
        if machine.init:
            print(machine("journalctl -n 60; tail /var/log/nginx/error.log"))
        raise
    finally:
        if machine.process:
            machine.shut_down()
        shutil.rmtree(machine.root)


def assert_each_path_signs(debian):
    debian(f"apt-get install -y {NGINX_MODULES}; cp /etc/nginx/nginx.conf /nginx.conf")
    debian(
        "openssl req -x509 -noenc -newkey ec -pkeyopt group:P-256 -subj /CN=origin "
        "-keyout /ec.key -out /ec.crt"
    )
    debian.write("/etc/nginx/conf.d/upstream.conf", UPSTREAM)
    debian.write("/etc/nginx/nginx.conf", STREAM_AND_MAIL, "a")
    debian("nginx -t; systemctl restart nginx")
    # nginx may never read what a client says before the greeting, so that one only listens.
    smtp = "openssl s_client -quiet -verify_return_error -CAfile /etc/nginx/tls/server.crt"
    smtp += " -connect 127.0.0.1"
    clients = (
        "curl -sS http://127.0.0.1:8002/",
        "curl -sS http://127.0.0.1:8003/",
        "curl -sS --cacert /etc/nginx/tls/server.crt https://localhost:8004/",
        f"head -1 < <({smtp}:8005 2>/dev/null </dev/null)",
        f"printf 'HELO you\\r\\nQUIT\\r\\n' | {smtp}:8006 -starttls smtp || :",
    )
    for count, client in enumerate(clients, debian.signatures_for("www-data") + 1):
        assert "hello" in debian(client)
        assert debian.signatures_for("www-data") == count, client
    debian("mv /nginx.conf /etc/nginx/nginx.conf; rm /etc/nginx/conf.d/upstream.conf")

    debian("hashgrove key deny server.key www-data")
    assert "the workers cannot sign for /CN=localhost" in debian("! nginx -t 2>&1")
    debian("hashgrove key allow server.key --allow-tls www-data; nginx -t; systemctl restart nginx")


def assert_a_reload_keeps_what_works(debian):
    main = "systemctl show -P MainPID hashgrove"
    service = debian(main)
    debian.write("/etc/default/hashgrove", 'SERVE_OPTIONS="--allow postfx"\n', "a")
    debian("! systemctl reload hashgrove")
    wait_for(lambda: "postfx" in debian("journalctl -u hashgrove"), "the reason")
    assert debian(main) == service
    debian.assert_signs(HTTP2)
    debian("sed -i /postfx/d /etc/default/hashgrove; systemctl reload hashgrove")
    wait_for(lambda: debian(main) not in (service, "0"), "the new service")
    debian.assert_signs(HTTP2)


def assert_a_container_signs(debian):
    debian.write("/in-container", example("operate.md", "container"))
    inside = "mount -t tmpfs none /var/lib/hashgrove; runuser -u www-data -- sh -e /in-container"
    before = debian.signatures_for("www-data")
    debian(f"unshare --net --pid --mount --fork sh -ec '{inside}'")
    assert debian.signatures_for("www-data") > before


def assert_a_key_rotates_and_an_intruder_is_cut_off(debian):
    debian.renew_nginx(example("operate.md", "rotate"))
    debian("cd /etc/nginx/tls\n" + example("operate.md", "retire"))
    assert [key["label"] for key in json.loads(debian("hashgrove key list --json"))] == ["second"]
    debian.assert_signs(HTTP2, HTTP3)
    assert '"label":"second"' in debian(example("operate.md", "break-in"))
    debian("! curl -4s --cacert /etc/nginx/tls/server.crt https://localhost/")
    debian(
        "cd /etc/nginx/tls; cat server.crt server.key > /etc/haproxy/server.pem\n"
        "hashgrove key allow second --allow-tls www-data,haproxy; systemctl restart haproxy"
    )


def test_three_commands_and_all_that_follows(tmp_path):
    everyone = (HTTP2, HTTP3, HAPROXY)
    with booted(tmp_path, NGINX_MODULES) as debian:
        configuration = debian("cat /etc/ssl/openssl.cnf")
        debian.write("/usr/bin/nvidia-modprobe", HELPER)
        debian("chmod +x /usr/bin/nvidia-modprobe")
        debian("cd /packages\n" + example("tls.md", "install").replace("install", "install -y"))
        debian("hashgrove info --check; runuser -u www-data -- hashgrove info --check")
        debian("! runuser -u nobody -- hashgrove info --check")
        assert debian("stat -c %U /proc/$(systemctl show -P MainPID hashgrove)") == "hashgrove"
        assert debian("cat /run/helper").split() == ["root", "NoNewPrivs:", "0"]
        debian("! runuser -u www-data -- rm -f /run/hashgrove/sign.sock")
        wait_for(lambda: "without a GPU: " in debian("journalctl -u hashgrove"), "the reason")

        debian(example("tls.md", "key") + example("tls.md", "haproxy"))
        debian(example("tls.md", "check"))
        debian.write("/etc/nginx/conf.d/site.conf", SITE)
        debian("cd /etc/nginx/tls; cat server.crt server.key > /etc/haproxy/server.pem")
        https = replaced(example("tls.md", "haproxy-cfg"), {":443": "127.0.0.1:8443"})
        debian.write("/etc/haproxy/haproxy.cfg", https, "a")
        debian("nginx -t; systemctl restart nginx haproxy")
        debian.assert_signs(*everyone)

        def disturb():
            debian.renew_nginx("systemctl reload nginx haproxy")
            debian.assert_signs(*everyone)
            debian.renew_nginx("invoke-rc.d nginx upgrade")
            debian.assert_signs(*everyone)
            debian("systemctl restart hashgrove")
            debian.assert_signs(*everyone)
            debian.shut_down()
            debian.boot()
            debian.assert_signs(*everyone)

        disturb()
        debian.renew_nginx("apt-get install -y /packages/libnginx-mod-http-hashgrove_*.deb")
        debian.write(
            "/etc/nginx/conf.d/log.conf",
            "log_format who $hashgrove_backend; access_log /var/log/nginx/who who;",
        )
        disturb()
        assert debian("cat /var/log/nginx/who").split() == ["service"] * 8

        assert_each_path_signs(debian)
        assert_a_reload_keeps_what_works(debian)

        # Settings from files: the service's own.
        debian(
            "sed -i '/^#SERVE_OPTIONS/ { s/#//; s/--allow-tls postfix// }' /etc/default/hashgrove"
        )
        debian("systemctl restart hashgrove")
        debian.assert_signs(HAPROXY)
        assert 'user="haproxy"} 1' in debian("curl -sS http://127.0.0.1:9464/metrics")
        assert '"user":"haproxy"' in debian("cat /var/log/hashgrove/audit.log")

        assert_a_container_signs(debian)
        assert_a_key_rotates_and_an_intruder_is_cut_off(debian)

        debian(example("operate.md", "backup") + "rm -r /var/lib/hashgrove/keys")
        debian(example("operate.md", "restore"))
        debian.assert_signs(HAPROXY)

        debian(example("operate.md", "credential"))
        debian.write(
            "/etc/systemd/system/hashgrove.service.d/seal.conf", example("operate.md", "unit")
        )
        debian(example("operate.md", "seal"))
        assert '"secret": "sealed"' in debian("hashgrove key list --json")
        assert "is sealed" in debian("! hashgrove key export second --passout pass:a --out /a 2>&1")
        debian.assert_signs(HAPROXY)
        assert "second" in debian("runuser -u www-data -- hashgrove key list")
        debian("test -f /etc/logrotate.d/hashgrove")

        debian("hashgrove enable --only nginx; ! openssl list -providers | grep hashgrove")
        debian("hashgrove config > /client.cnf; systemctl restart nginx")
        debian.renew_nginx("invoke-rc.d nginx upgrade")
        assert debian.signs(*HTTP3, "OPENSSL_CONF=/client.cnf")

        debian("hashgrove enable; rm /etc/nginx/conf.d/*; apt-get purge -y hashgrove")
        assert debian("cat /etc/ssl/openssl.cnf") == configuration
        debian("openssl genpkey -algorithm ED25519; nginx -t; ! systemctl is-active hashgrove")
        assert debian("ls /var/lib/hashgrove/keys") != ""
        assert debian("find /etc/systemd/system -xtype l -name 'hashgrove*'") == ""


def test_a_site_that_was_set_up_by_hand_outlives_an_upgrade_and_a_removal(tmp_path):
    with booted(tmp_path) as debian:
        debian(
            "apt-get install -y /packages/hashgrove_*.deb; systemctl enable --now hashgrove\n"
            "hashgrove config --set service=/run/hashgrove/sign.sock > /etc/ssl/openssl.cnf\n"
            "mkdir /etc/nginx/tls; cd /etc/nginx/tls; openssl req -x509 -noenc -newkey "
            "SLH-DSA-SHA2-128f -subj /CN=localhost -keyout server.key -out server.crt"
        )
        debian.write("/etc/nginx/conf.d/site.conf", SITE)
        debian("systemctl restart nginx")
        assert debian.signs(*HTTP2)
        service = debian("systemctl show -P MainPID hashgrove")
        debian("dpkg -i /packages/hashgrove_*.deb")
        assert debian("systemctl show -P MainPID hashgrove") not in (service, "0")
        wait_for(lambda: debian.signs(*HTTP2), "the old workers to find the new service")
        debian("apt-get remove -y hashgrove; openssl genpkey -algorithm ED25519")


def test_a_signer_and_a_web_host_take_four_commands_each(tmp_path):
    """One machine is all the hosts in turn, and etcd's only member."""

    def as_printed(role):
        debian(
            "cd /packages\n" + example("fleet.md", role).replace("apt install", "apt install -y")
        )

    with booted(tmp_path, "etcd-server iproute2") as debian:
        debian(
            "apt-get install -y iproute2; for n in 1 11; do ip address add 192.0.2.$n dev lo; done"
        )
        debian("cd /packages\n" + example("fleet.md", "certificates"))
        debian("apt-get install -y etcd-server; systemctl stop etcd; rm -rf /var/lib/etcd/*")
        debian("install -D -o etcd -t /etc/etcd /packages/etcd1/*")
        debian.write("/etc/default/etcd", re.sub(",etcd2=.*", "", example("fleet.md", "etcd")))
        debian("systemctl start etcd")
        as_printed("signer")
        debian("mkdir /etc/nginx/tls; cd /etc/nginx/tls\n" + example("fleet.md", "key"))
        debian("systemctl reload hashgrove")

        debian("systemctl disable --now hashgrove-relay; haproxy -D -f /etc/hashgrove/haproxy.cfg")
        as_printed("web")
        debian.write("/etc/nginx/conf.d/site.conf", SITE)
        debian("systemctl restart nginx")
        debian.assert_signs(HTTP2)
        assert debian.signatures_for("host:web1") == 1
        debian("runuser -u www-data -- hashgrove info --check --key /etc/nginx/tls/server.key")
