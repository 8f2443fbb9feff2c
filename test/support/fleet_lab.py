"""The manual's fleet, with each host in a network namespace and a folder for its /etc."""

import os
import re
import shutil
from contextlib import closing, contextmanager

from etcd_lab import etcd_program
from lab import Lab, example, replaced, run, running, wait_for

MEMBERS = {f"etcd{n}": f"192.0.2.{n}" for n in (1, 2, 3)}
SIGNERS = {"gpu1": "192.0.2.11", "gpu2": "192.0.2.12"}
WEB_HOSTS = {"web1": "192.0.2.101", "web2": "192.0.2.102"}


class Host(Lab):
    def __init__(self, fleet, name, address):
        super().__init__()
        self.fleet, self.name, self.address = fleet, name, address
        self.space = fleet.namespace(name)
        cable = f"link add name {name} up master bridge type veth peer eth0 netns {self.space}"
        run("ip", "-n", fleet.switch, *cable.split())
        for order in (f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up"):
            run("ip", "-n", self.space, *order.split())
        self.server_wrapper = self.client_wrapper = ("ip", "netns", "exec", self.space)
        shutil.copytree(fleet.authority / name, self.folder / name)
        self.process = None

    def start(self, *command, env=None):
        log = self.fleet.stack.enter_context((self.folder / "log").open("a"))
        command = (*self.server_wrapper, *command)
        return self.fleet.stack.enter_context(running(*command, env=env or self.env, stderr=log))

    def shell(self, script, **options):
        return run(
            *self.client_wrapper, "sh", "-ec", script, env=self.env, cwd=self.folder, **options
        )

    @contextmanager
    def cut_off(self):
        """Its packets vanish, and nobody is told."""
        run("ip", "-n", self.fleet.switch, "link", "set", self.name, "nomaster")
        yield
        run("ip", "-n", self.fleet.switch, "link", "set", self.name, "master", "bridge")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def join_fleet(self, role, socket, more=""):
        """The manual's commands, less those for apt and systemd."""
        config = self.folder / "openssl.cnf"
        config.write_text("")
        self.env |= {
            "OPENSSL_CONF": str(config),
            "XDG_STATE_HOME": str(self.folder),
            "HASHGROVE_SYSLOG": "off",
        }
        _, install, command, _ = example("fleet.md", role).splitlines()
        install = re.sub(r"\w+/\*", f"{self.name}/*", install)
        self.shell(replaced(install, {"/etc": "etc", "-g hashgrove": ""}))
        self.shell(f"{command} --etc etc --socket {socket} {more}")

    def start_relay(self):
        self.start("/usr/sbin/haproxy", "-db", "-f", self.folder / "etc/hashgrove/haproxy.cfg")


class Member(Host):
    def settings(self):
        lines = replaced(
            example("fleet.md", "etcd"), {"/etc/etcd": self.folder / self.name}
        ).splitlines()
        own = [
            replaced(line, {"etcd1": self.name, "192.0.2.1": self.address}) for line in lines[:5]
        ]
        return dict(line.split("=", 1) for line in own + lines[5:]) | {"PATH": os.environ["PATH"]}

    def launch(self):
        self.process = self.start(
            etcd_program(), "--data-dir", self.folder / "data", env=self.settings()
        )

    def etcdctl(self, *words, **options):
        own = self.folder / self.name
        files = (f"--cacert={own}/etcd.crt", f"--cert={own}/etcd.pem", f"--key={own}/etcd.pem")
        command = ("etcdctl", f"--endpoints=https://{self.address}:2379", *files, *words)
        return run(*self.client_wrapper, *command, env={"PATH": os.environ["PATH"]}, **options)

    def wait_for_quorum(self):
        wait_for(lambda: self.etcdctl("get", "x", check=False).returncode == 0, "a quorum", 60)

    def restore(self, snapshot):
        shutil.rmtree(self.folder / "data")
        names = ("name", "initial-cluster", "initial-advertise-peer-urls")
        settings = self.settings()
        options = [
            f"--{name}={settings['ETCD_' + name.upper().replace('-', '_')]}" for name in names
        ]
        self.etcdctl("snapshot", "restore", snapshot, "--data-dir", self.folder / "data", *options)


class Signer(Host):
    def set_up(self):
        self.join_fleet("signer", self.folder / "relay.sock")
        self.env |= {"HASHGROVE_SERVICE": str(self.socket), "HASHGROVE_THREADS": "1"}
        self.launch()
        self.start_relay()

    def launch(self):
        unit = (self.folder / "etc/systemd/system/hashgrove.service.d/fleet.conf").read_text()
        options = re.search('FLEET_OPTIONS=(.*)"', unit)[1].split()
        self.process = self.start(self.hashgrove, "serve", *options)
        wait_for(self.status, "the service")

    def signed_for(self, web_host):
        rows = self.status()["held_keys"]
        return sum(row["signatures"] for row in rows if row["user"] == f"host:{web_host.name}")


class WebHost(Host):
    def set_up(self, more=""):
        self.join_fleet("web", self.socket, more)
        self.start_relay()

    def serve(self, certificate):
        def as_debian(text):
            return replaced(
                text, {"user nobody nogroup;": "user www-data;", " ssl;": " ssl reuseport;"}
            )

        wait_for(self.status, "a signer")
        nginx = self.nginx(certificate, self.env, module=True, edit=as_debian)
        self.server = self.fleet.stack.enter_context(nginx)


class Fleet:
    def __init__(self, lab, stack):
        self.lab, self.stack = lab, stack
        self.switch = self.namespace("switch")
        run("ip", "-n", self.switch, "link", "add", "bridge", "up", "type", "bridge")
        self.authority = lab.folder / "fleet"
        self.authority.mkdir()
        run("sh", "-ec", example("fleet.md", "certificates"), cwd=self.authority, env=lab.env)
        self.members = self.hosts(Member, MEMBERS)
        for member in self.members:
            member.launch()
        self.members[0].wait_for_quorum()
        self.signers = self.hosts(Signer, SIGNERS)
        for signer in self.signers:
            signer.set_up()
        self.web_hosts = self.hosts(WebHost, WEB_HOSTS)

    def namespace(self, name):
        name = f"{self.lab.folder.name}-{name}"
        run("ip", "netns", "add", name)
        self.stack.callback(run, "ip", "netns", "delete", name)
        return name

    def hosts(self, kind, addresses):
        return [self.stack.enter_context(closing(kind(self, *host))) for host in addresses.items()]
