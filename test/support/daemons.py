"""Debian's daemons with their own configurations, users and chroots, moved into a lab's folder."""

import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from select import select

from lab import example, free_port, is_listening, replaced, run, running, wait_for
from machine import need, need_root


def abstract_name(lab, purpose="service"):
    return f"@{lab.folder.name}-{purpose}"


def connect(address):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(address).replace("@", "\0", 1))
    return connection


def family(pid):
    return [pid, *map(int, run("pgrep", "-P", pid, check=False).stdout.split())]


def confinement(pid):
    """Its user and root folder."""
    user = run("ps", "-o", "user:32=", "-p", pid).stdout.strip()
    return user, Path(f"/proc/{pid}/root").readlink()


def bundle(certificate):
    path = certificate.with_suffix(".pem")
    path.write_text(certificate.read_text() + certificate.with_suffix(".key").read_text())
    return path


@contextmanager
def haproxy(lab, text, env=None):
    """Debian's haproxy.cfg with `text` after it. Its chroot is the lab's folder."""
    need_root()
    packaged = need(Path("/etc/haproxy/haproxy.cfg")).read_text()
    assert "chroot /var/lib/haproxy" in packaged
    changes = {"/var/lib/haproxy": lab.folder, "/run/haproxy": lab.folder, "/dev/log": "/nowhere"}
    config = lab.folder / "haproxy.cfg"
    config.write_text(replaced(packaged + text, changes))
    command = (*lab.server_wrapper, "/usr/sbin/haproxy", "-db", "-f", config)
    with running(*command, env=env or lab.env) as process:
        wait_for(
            lambda: process.poll() is not None or confinement(process.pid)[0] == "haproxy",
            "HAProxy",
        )
        assert confinement(process.pid) == ("haproxy", lab.folder)
        yield process
        assert process.poll() is None


@contextmanager
def https_haproxy(lab, certificate, env=None):
    port = free_port()
    changes = {":443": f"127.0.0.1:{port}", "/etc/haproxy/server.pem": bundle(certificate)}
    with haproxy(lab, replaced(example("tls.md", "haproxy-cfg"), changes), env) as process:
        yield process, port


@contextmanager
def stunnel(lab, certificate, target, env):
    need_root()
    port = free_port()
    changes = {
        "accept = 443": f"accept = 127.0.0.1:{port}",
        "8080": target,
        "/var/lib/stunnel4": lab.folder,
        "/etc/stunnel/server.pem": bundle(certificate),
    }
    config = lab.folder / "stunnel.conf"
    text = replaced(example("tls.md", "stunnel"), changes)
    config.write_text("foreground = quiet\nsyslog = no\n" + text)
    with running(need(Path("/usr/bin/stunnel4")), config, env=env) as process:
        wait_for(lambda: confinement(process.pid) == ("stunnel4", lab.folder), "stunnel")
        yield port
        assert process.poll() is None


@contextmanager
def postfix(lab, certificate, env):
    """It takes no mail, and delivers none."""
    need_root()
    packaged, port = need(Path("/usr/share/postfix")), free_port()
    config, queue = lab.folder / "postfix", lab.folder / "queue"
    for folder in (config, queue):
        folder.mkdir()
    services = (packaged / "master.cf.dist").read_text()
    (config / "master.cf").write_text(services.replace("smtp      inet", f"127.0.0.1:{port} inet"))
    changes = {"/etc/postfix/server": certificate.with_suffix("")}
    snakeoil = lab.certificate("RSA")
    changes |= {
        "/etc/ssl/certs/ssl-cert-snakeoil.pem": snakeoil,
        "/etc/ssl/private/ssl-cert-snakeoil.key": snakeoil.with_suffix(".key"),
    }
    (config / "main.cf").write_text(
        (packaged / "main.cf.debian").read_text()
        + replaced((packaged / "main.cf.tls").read_text(), changes)
        + replaced(example("tls.md", "postfix"), changes)
        + f"queue_directory = {queue}\ndata_directory = {lab.folder}/data\n"
        + f"maillog_file = {lab.folder}/mail.log\nmaillog_file_prefixes = {lab.folder}\n"
        + "myhostname = localhost.localdomain\ninet_protocols = ipv4\nalias_maps =\n"
        + "smtpd_peername_lookup = no\ndefault_transport = error\nlocal_transport = error\n"
        + "import_environment = MAIL_CONFIG MAIL_LOGTAG OPENSSL_CONF LD_LIBRARY_PATH\n"
    )
    # Postfix waits until its configuration is a second old.
    for path in config.iterdir():
        os.utime(path, (0, 0))
    run("/usr/sbin/postfix", "-c", config, "check")
    command = ("/usr/lib/postfix/sbin/master", "-c", config)
    with running(*command, env=env, start_new_session=True, stdout=subprocess.DEVNULL) as master:
        wait_for(lambda: is_listening(port), "Postfix")
        yield master, port


@contextmanager
def dovecot(lab, certificate, env):
    """IMAP over TLS, as far as the login."""
    need_root()
    folder, port = lab.folder / "etc", free_port()
    shutil.copytree(need(Path("/etc/dovecot")), folder, symlinks=True)
    snakeoil, tls = lab.certificate("RSA"), folder / "conf.d/10-ssl.conf"
    changes = {
        "/etc/dovecot/server": certificate.with_suffix(""),
        "/etc/dovecot/private/dovecot.pem": snakeoil,
        "/etc/dovecot/private/dovecot.key": snakeoil.with_suffix(".key"),
    }
    tls.write_text(replaced(tls.read_text() + example("tls.md", "dovecot"), changes))
    (folder / "local.conf").write_text(
        f"base_dir = {lab.folder}/dovecot\nstate_dir = {lab.folder}/dovecot-state\n"
        + f"log_path = {lab.folder}/mail.log\nlisten = 127.0.0.1\n"
        + "import_environment = $import_environment OPENSSL_CONF LD_LIBRARY_PATH\n"
        + "service imap-login {\ninet_listener imap {\nport = 0\n}\n"
        + f"inet_listener imaps {{\nport = {port}\n}}\n}}\n"
    )
    command = ("/usr/sbin/dovecot", "-F", "-c", folder / "dovecot.conf")
    with running(*command, env=env, start_new_session=True):
        wait_for(lambda: is_listening(port), "Dovecot")
        yield port


@contextmanager
def tap(address, service):
    """Relays between an address and the service, and keeps all that passes."""
    passed = bytearray()

    def relay(client):
        with client, suppress(OSError), connect(service) as server:
            while True:
                for source in select([client, server], [], [])[0]:
                    data, tokens, _, _ = socket.recv_fds(source, 1 << 16, 1)
                    if not data:
                        return
                    passed.extend(data)
                    target = server if source is client else client
                    # With the hello's descriptor, so that it is taken for the service itself.
                    for token in tokens:
                        data = data[socket.send_fds(target, [data], [token]) :]
                        os.close(token)
                    target.sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=listener.accept()[:1], daemon=True).start()

    with socket.create_server(address.replace("@", "\0", 1), family=socket.AF_UNIX) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield passed


def memory_holds(pid, secrets):
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, access = line.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            if access.startswith("rw"):
                data = os.pread(memory.fileno(), end - start, start)
                if any(secret in data for secret in secrets):
                    return True
    return False
