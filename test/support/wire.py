"""The service's protocol and HAProxy's PROXY header, byte by byte."""

import socket
import struct
from contextlib import suppress


def hello(version):
    return b"HGRV" + struct.pack("<IQ", version, 0)


HELLO = hello(2)


def request(kind, number=0, parameter_set=1, fields=bytes(160)):
    return struct.pack("<IBBBB", number, kind, parameter_set, 0, 0) + fields


def connect(lab):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(20)
    client.connect(str(lab.socket))
    return client


def read_to_end(client):
    data = b""
    with suppress(ConnectionResetError):
        while more := client.recv(1 << 16):
            data += more
    return data


SIGN_HELD, SIGN_STREAMED, PIECE = 7, 8, 9
DETERMINISTIC = 2
MALFORMED, TOO_LONG, CHANGED, UNKNOWN_KEY, NOT_ALLOWED = 7, 8, 9, 19, 20


def held(kind, key, message=b"", flags=0, length=None):
    header = struct.pack("<IBBBB", 1, kind, 0, 0, flags)
    return header + key + struct.pack("<I", len(message) if length is None else length) + message


def pieces(*parts):
    return b"".join(struct.pack("<IB3xI", 1, PIECE, len(part)) + part for part in (*parts, b""))


SERVER = b" " * 64 + b"TLS 1.3, server CertificateVerify\0"
CLIENT = SERVER.replace(b"server", b"client")
PURE = b"\0\0"


def field(kind, value):
    return struct.pack(">BH", kind, len(value)) + value


def proxy_header(name=b"web1", client=7, verify=0, more=b"", command=0x21):
    tls = field(0x20, struct.pack(">BI", client, verify) + field(0x22, name))
    body = bytes(12) + tls + more
    return b"\r\n\r\n\0\r\nQUIT\n" + struct.pack(">BBH", command, 0x11, len(body)) + body
