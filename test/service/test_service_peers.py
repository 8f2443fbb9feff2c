"""Who is at the other end of the service's socket: relays, and users of other namespaces."""

import os
import select
import shutil
import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from key_tool import FAST, NOBODY, KeyTool
from lab import BUILD, HASHGROVE, run, running, wait_for

SEED = bytes(range(100, 148))
GENERATE = ("genpkey", "-algorithm", FAST, "-pkeyopt", f"hexseed:{SEED.hex()}")
NAME = f"@hashgrove-peers-{os.getpid()}"


@pytest.fixture
def tool(lab):
    tool = KeyTool(lab.folder)
    lab.openssl(*GENERATE, "-out", "key.pem")
    tool("key import --key key.pem --out key.ref")
    return tool


@contextmanager
def relay(lab):
    """Copies bytes as HAProxy does. Gives its socket, and all that clients have sent."""
    sent = bytearray()

    def copy(client):
        with client, socket.socket(socket.AF_UNIX) as service, suppress(OSError):
            service.connect(str(lab.socket))
            while True:
                for source in select.select([client, service], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    sent.extend(data if source is client else b"")
                    (service if source is client else client).sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=copy, args=listener.accept()[:1], daemon=True).start()

    path = lab.folder / "relay.sock"
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield path, sent


def test_no_seed_goes_through_a_relay(lab, tool):
    with lab.service(lab.environment(backend="cpu", keys=tool.store)), relay(lab) as (path, sent):
        env = lab.environment(service=path)
        forced = lab.environment(service=path, backend="service")
        names = [f"file{number}" for number in range(20)]
        for name in names:
            (lab.folder / name).touch()
        tool("sign --key key.pem", *names, env=env)
        tool("verify --key key.pem", *names, env=forced)
        lab.openssl("dgst", "-sign", "key.pem", "-out", "file.sig", "file", env=env)
        tool("verify --key key.pem file")
        assert "is a relay" in tool.error("sign --key key.pem file", env=forced)
        assert "is a relay" in lab.openssl(*GENERATE, env=forced, check=False).stderr
        status = lab.status()
        assert (status["signatures"], status["verifications"]) == (0, len(names))

        tool.sign(env=env)
        assert lab.status()["signatures_held"] == 1
        assert "held keys only" in run(HASHGROVE, "info", "--check", env=env).stdout
        assert b"HGRV" in sent
        assert SEED[:16] not in sent

        tool.sign("key.pem", env=lab.environment(service=lab.socket))
        assert lab.status()["signatures"] == 2


@pytest.fixture
def public_command(lab):
    if os.geteuid() != 0:
        pytest.skip("changing users needs root")
    shutil.copytree(BUILD / "bin", lab.folder / "copy/bin")
    shutil.copytree(BUILD / "lib/ossl-modules", lab.folder / "copy/lib/ossl-modules")
    lab.folder.chmod(0o777)
    return lab.folder / "copy/bin/hashgrove"


def as_user(number):
    return ["setpriv", f"--reuid={number}", f"--regid={number}", "--clear-groups"]


def wait_for_the_service(tool):
    wait_for(lambda: tool(f"status --socket {NAME}", status=None).returncode == 0, "the service")


@pytest.mark.parametrize(
    ("inside", "options"), [(0, ["--allow=65534"]), (7, ["--allow-optional=nobody"]), (NOBODY, [])]
)
def test_the_service_knows_no_unmapped_user(tool, public_command, inside, options):
    serve = ("unshare", f"--map-user={inside}", public_command, "serve", "--socket", NAME)
    env = {"HASHGROVE_SERVICE": NAME}
    with running(*serve, *options, env=tool.env):
        for user in (1234, NOBODY):
            stranger = {"under": as_user(user), "program": public_command, "env": env}
            assert "turned this client away" in tool.error("sign --key key.ref file", **stranger)
        # As 65534, the service cannot tell its own user from the others.
        own = tool("sign --key key.ref file", env=env, status=None)
        assert own.returncode == (2 if inside == NOBODY else 0)


def test_a_client_gives_no_seed_to_an_unmapped_user(tool, public_command):
    run("chown", "-R", "1234", tool.store)
    with running(*as_user(1234), public_command, "serve", "--socket", NAME, env=tool.env):
        wait_for_the_service(tool)
        env = {"HASHGROVE_SERVICE": NAME, "HASHGROVE_BACKEND": "service"}
        inside = ["unshare", f"--map-user={NOBODY}"]
        assert "does not map" in tool.error("sign --key key.pem file", env=env, under=inside)
        env["HASHGROVE_SERVICE_USERS"] = str(NOBODY)
        assert "an unknown user" in tool.error("sign --key key.pem file", env=env, under=inside)
        tool("sign --key key.ref file", env=env, under=inside)
