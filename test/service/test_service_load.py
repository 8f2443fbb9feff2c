"""The service under clients that flood it, leave it and replace it."""

import os
import resource
import signal
import time
from contextlib import ExitStack, suppress

import pytest

from lab import HASHGROVE, resident_kib, run, running, wait_for
from wire import HELLO, connect, request

SLOW_SET = 10  # SHAKE-256s


@pytest.fixture
def many_descriptors():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))


def test_departed_clients_leave_no_work_behind(lab):
    with lab.service():
        with ExitStack() as stack:
            for _ in range(100):
                client = stack.enter_context(connect(lab))
                client.sendall(HELLO + request(0, parameter_set=SLOW_SET) * 200)
            wait_for(lambda: lab.status()["queue_depth"] > 1000, "the jobs to arrive")
        wait_for(lambda: lab.status()["queue_depth"] == 0, "the jobs to be dropped")
        assert lab.status()["keys_generated"] < 2000


def test_it_stops_without_working_off_its_queue(lab):
    with lab.service() as service, connect(lab) as client:
        client.sendall(HELLO + request(1, parameter_set=SLOW_SET) * 1000)
        wait_for(lambda: lab.status()["queue_depth"] > 0, "the jobs to arrive")
        service.terminate()
        # The queue is minutes of work.
        assert service.wait(10) == 0
    assert not lab.socket.exists()


def test_a_replaced_service_leaves_its_successors_socket(lab):
    with lab.service() as old:
        lab.socket.unlink()
        with lab.service():
            old.terminate()
            old.wait()
            assert lab.status()["clients"] == 1


@pytest.mark.usefixtures("many_descriptors")
def test_its_memory_is_bounded_over_all_clients(lab):
    """Each of these clients alone may have 4 MiB waiting."""
    verifications = (request(2, parameter_set=11) + bytes(49824)) * 120
    with lab.service(lab.environment(backend="cpu", threads=1)) as service, ExitStack() as stack:
        before = resident_kib(service.pid)
        blocker = stack.enter_context(connect(lab))
        blocker.sendall(HELLO + request(1, parameter_set=SLOW_SET) * 1000)
        unsent = {stack.enter_context(connect(lab)): memoryview(HELLO + verifications)}
        everything = next(iter(unsent.values()))
        unsent.update((stack.enter_context(connect(lab)), everything) for _ in range(199))
        for client in unsent:
            client.setblocking(False)
        most = 0

        def push():
            nonlocal most
            for client, data in unsent.items():
                with suppress(BlockingIOError):
                    unsent[client] = data[client.send(data) :]
            most = max(most, resident_kib(service.pid) - before)
            return most

        wait_for(lambda: push() > 128 << 10, "the service to fill up")
        for _ in range(60):
            lab.status()
            push()
        assert 128 << 10 < most < 512 << 10


def test_an_idle_service_never_wakes(lab):
    def switches():
        tasks = f"/proc/{service.pid}/task"
        return run("grep", "-rh", "--include=status", "^voluntary", tasks, check=False).stdout

    def is_still():
        before = switches()
        time.sleep(1.2)
        return switches() == before

    with lab.service() as service, connect(lab) as client:
        client.sendall(HELLO + request(0))
        wait_for(lambda: lab.status()["keys_generated"] == 1, "the job")
        wait_for(is_still, "the service to come to rest")


def test_an_abstract_socket_checks_its_peers_too(lab):
    if os.geteuid() != 0:
        pytest.skip("changing users needs root")
    name = f"@hashgrove-test-{os.getpid()}"
    serve = (HASHGROVE, "serve", "--socket", name)

    def hello_from_nobody():
        code = (
            "import socket, sys; s = socket.socket(socket.AF_UNIX);"
            f"s.connect('\\0{name[1:]}'); s.sendall({HELLO});"
            "print(list(s.recv(16)[4:5]))"
        )
        return run("/usr/bin/python3", "-c", code, user="nobody", cwd="/").stdout.strip()

    def answers():
        return run(HASHGROVE, "status", "--socket", name, check=False).returncode == 0

    with running(*serve, env=lab.env) as service:
        wait_for(answers, "the service")
        assert "another service" in run(*serve, check=False).stderr
        assert hello_from_nobody() == "[0]"
        service.send_signal(signal.SIGKILL)
    with running(*serve, "--allow=nobody", env=lab.env):
        wait_for(answers, "the service")
        assert hello_from_nobody() == "[2]"
