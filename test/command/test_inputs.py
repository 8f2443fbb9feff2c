"""What `hashgrove sign` signs is what it was given, from inputs that cannot be read again."""

import os
import socket
import struct
import subprocess

import pytest

from key_tool import FAST, LMS, XMSS, KeyTool


@pytest.fixture
def tool(lab):
    return KeyTool(lab.folder)


def take_one_reading_and_hang_up(listener):
    """A service that ends after it has been given the whole message."""
    with listener.accept()[0] as client, client.makefile("rb") as stream:
        client.sendall(stream.read(16))
        request = stream.read(44)
        assert request[4] == 8, "it is not a stream"
        client.sendall(struct.pack("<IBBHI", 0, 9, 0, 0, 0))
        while size := struct.unpack("<8xI", stream.read(12))[0]:
            stream.read(size)


@pytest.mark.parametrize(
    ("algorithm", "name", "size"),
    [(LMS, "-", 8), (XMSS, "/dev/stdin", 100_000), (LMS, "-", 5 << 20), (FAST, "-", 100_000)],
)
def test_a_pipe_is_signed_whole_across_a_restart_of_the_service(lab, tool, algorithm, name, size):
    tool.new(algorithm)
    (lab.folder / "file").write_bytes(content := os.urandom(size))
    tool.env["HASHGROVE_SERVICE"] = str(lab.socket)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(lab.socket))
        listener.listen()
        listener.settimeout(30)
        signing = tool.start(
            f"sign --key key.ref --signature file.sig {name}", stdin=subprocess.PIPE
        )
        # The service is not even asked before the producer has ended, however long that takes.
        signing.stdin.write(content)
        signing.stdin.close()
        take_one_reading_and_hang_up(listener)
    with lab.service(lab.environment(backend="cpu", keys=tool.store)):
        assert signing.wait(60) == 0
    tool("verify --key key.ref file")


def test_no_index_is_spent_while_a_producer_pauses(tool):
    tool.new(LMS)
    with tool.start("sign --key key.ref --signature file.sig -", stdin=subprocess.PIPE) as signing:
        signing.stdin.write(content := bytes(1 << 20))  # more than a pipe holds
        signing.stdin.flush()
        assert tool.only_key()["signatures"] == 0
    assert signing.returncode == 0
    tool("verify --key key.ref --signature file.sig -", input=content, text=False)


def test_a_stream_is_not_read_for_two_purposes(tool):
    tool.new(FAST)
    reference = (tool.folder / "key.ref").read_text()
    os.mkfifo(tool.folder / "fifo")
    for words in (
        "sign --key /dev/stdin -",
        "sign --key - /dev/fd/0 --signature out",
        "sign --key key.ref - /dev/stdin",
        "sign --key key.ref fifo ./fifo",
        "verify --key key.ref --signature /dev/stdin -",
    ):
        assert "can be read only once" in tool.error(words, input=reference)
    closed = ["sh", "-c", '"$@" <&-', "sh"]
    assert "reading standard input" in tool.error("sign --key key.ref -", under=closed)
    assert tool.only_key()["signatures"] == 0
