"""Many files and a tall key: one write for their indices, and all of the signatures or none."""

import json
import struct
from contextlib import contextmanager, nullcontext

import pytest

from key_tool import LMS
from lab import run
from machine import need_root
from python_package import hashgrove
from service_site import Site
from wire import PIECE, SIGN_STREAMED, TOO_LONG, held, pieces

ROOMY = "LMS_SHA256_M24_H15/LMOTS_SHA256_N24_W2"


@pytest.fixture(params=["here", "through the service"])
def tool(tool, lab, request):
    @contextmanager
    def route():
        audit = ("--audit", tool.folder / "audit")
        with lab.service(lab.environment(keys=tool.store, backend="cpu"), *audit):
            yield {"HASHGROVE_SERVICE": str(lab.socket)}

    tool.route = route if "service" in request.param else lambda: nullcontext({})
    return tool


def release(tool, count, prefix="image", sizes=(10, 70_000, 0)):
    names = [f"{prefix}{number}" for number in range(count)]
    for number, name in enumerate(names):
        (tool.folder / name).write_bytes(name.encode() + bytes(sizes[number % len(sizes)]))
    return names


def indices(tool, names):
    return [row["index"] for row in json.loads(tool("verify --json --key key.ref", *names).stdout)]


def test_all_or_none(tool):
    tool.new(LMS)
    names = release(tool, 33)
    with tool.route() as env:
        assert "32 signatures left, and 33 are needed" in tool.error(
            "sign --key key.ref", *names, env=env
        )
        assert not list(tool.folder.glob("*.sig")) and tool.only_key()["left"] == 32
        assert "absent" in tool.error(
            "sign --key key.ref", *names[:9], "absent", *names[9:32], env=env
        )
    assert indices(tool, names[:32]) == list(range(32))


def test_of_two_releases_that_race_one_is_whole(tool):
    tool.new(LMS)
    both = [release(tool, 20, prefix) for prefix in "ab"]
    with tool.route() as env:
        tool.env |= env
        racers = [tool.start(f"sign --key key.ref {' '.join(names)}") for names in both]
        assert sorted(racer.wait() for racer in racers) == [0, 2]
    assert sorted(len(list(tool.folder.glob(f"{prefix}*.sig"))) for prefix in "ab") == [0, 20]
    assert tool.only_key()["left"] == 12


def test_more_files_than_descriptors_or_than_one_write_takes(tool):
    tool.new(ROOMY)
    names = release(tool, 1100, sizes=(2000,))
    with tool.route() as env:
        tool("sign --key key.ref", *names, env=env, under=["prlimit", "--nofile=64"])
        assert indices(tool, names) == list(range(1100))
        tool(f"key adopt key --count {2**15 - 1099} --force")
        assert "1099 signatures left" in tool.error("sign --key key.ref", *names, env=env)
    assert tool.only_key()["left"] == 1099
    for log in [tool.folder / "keys.witness/log", *tool.folder.glob("audit")]:
        lines = [json.loads(line) for line in log.read_text().splitlines()]
        logged = {line["index"]: line["message"] for line in lines if "index" in line}
        assert list(logged) == list(range(1100))
        assert logged[1099] == "sha256:" + run("sha256sum", tool.folder / names[-1]).stdout[:64]


def test_lost_nodes_are_built_again_within_a_batch(tool):
    tool.new("XMSS-SHA2_10_192")
    nodes = tool.file("nodes").read_bytes()
    tool.file("nodes").write_bytes(nodes[:48] + bytes(len(nodes) - 48))
    names = release(tool, 100)
    with tool.route() as env:
        tool("sign --key key.ref", *names, env=env)
    assert indices(tool, names) == list(range(100))
    assert tool.file("nodes").read_bytes() == nodes


def test_a_batch_in_python_uses_the_last_indices(tool):
    tool.new(LMS)
    key = hashgrove.load_pem_private_key((tool.folder / "key.ref").read_bytes())
    with tool.route() as env:
        hashgrove.configure(keys=tool.store, service=env.get("HASHGROVE_SERVICE", ""))
        key.sign(b"first")
        *made, last = key.sign_many([b"text"] * 32)
    hashgrove.configure()
    assert [key.public_key().signature_index(each) for each in made] == list(range(1, 32))
    assert isinstance(last.cause, hashgrove.KeySpent)


@pytest.mark.parametrize("tool", ["here"], indirect=True)
def test_the_indices_take_one_write(tool):
    tool.new(LMS)
    tool(
        "sign --key key.ref",
        *release(tool, 30),
        under=["strace", "-fo", "calls", "-etrace=renameat"],
    )
    assert (tool.folder / "calls").read_text().count('.count"') == 1


@pytest.mark.parametrize("tool", ["here"], indirect=True)
@pytest.mark.parametrize("full", ["keys.witness", "out"])
def test_a_disk_that_is_nearly_full_does_not_spend_the_key(tool, full):
    need_root()
    (tool.folder / "out").mkdir()
    (tool.folder / "keys.witness").mkdir(0o700)
    names = " ".join(release(tool, 200, "out/", sizes=(0,)))
    script = f"""mount -t tmpfs -o size=64k,mode=700 none {full}
        for name in {names}; do : > $name; done
        $0 key new --algorithm {ROOMY} --out key.ref >&2
        $0 sign --key key.ref {names}; ls out | grep -c sig; $0 key list --json"""
    result = tool("", under=["unshare", "--mount", "sh", "-c", script])
    written, listing = result.stdout.split("\n", 1)
    assert "No space left" in result.stderr
    assert json.loads(listing)[0]["signatures"] <= int(written) + 1 < 20


def test_a_list_on_the_wire(lab):
    site, absent = Site(lab), struct.pack("<IB3xI", 1, PIECE, 2**32 - 1)
    key = site.new_key(LMS)
    with site.serving():
        with site.conversation() as exchange:
            assert exchange(held(SIGN_STREAMED, key, length=3) + absent * 2 + pieces())[0] == PIECE
            assert exchange(absent)[0] == PIECE
            assert b"could not read it" in exchange(pieces(b"second"))[2]
            assert [exchange(b"")[2][4:8] for _ in range(2)] == [b"\0\0\0\1", b"\0\0\0\2"]
        with site.conversation() as exchange:
            listed = pieces(*[bytes(1 << 16)] * 17)
            assert exchange(held(SIGN_STREAMED, key, length=18) + listed)[2][0] == TOO_LONG
        assert site.listed()[0]["signatures"] == 3
        with site.conversation() as exchange:
            assert b"only a tall key" in exchange(held(SIGN_STREAMED, site.new_key(), length=2))[2]
