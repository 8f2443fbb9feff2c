"""Passphrases, seals, labels and logs: where a secret is, and the record of its use."""

import hashlib
import json
import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest

from key_tool import FAST, LMS, NOBODY, XMSS, KeyTool
from lab import BUILD, HASHGROVE, run, running, wait_for
from python_package import python, python_environment

SEED = hashlib.sha384(b"a seed").digest()
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be other users")


def everything_in(tool):
    files = [path for path in tool.folder.glob("keys*/**/*") if path.is_file()]
    return b"".join(path.read_bytes() for path in files)


def log_of(tool):
    return [
        json.loads(line) for line in (tool.folder / "keys.witness/log").read_text().splitlines()
    ]


PYTHON = f"""
import hashgrove
from cryptography.hazmat.primitives.serialization import *
key = hashgrove.generate_private_key("{LMS}")
pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"word"))
open("key.pem", "wb").write(pem)
assert (key.is_held, key.signatures_left) == (False, 32)
"""
HSS = f"HSS -pkeyopt set:{LMS}"


@pytest.mark.parametrize(
    ("command", "made"),
    [
        (f"openssl genpkey -algorithm {HSS} -aes256 -pass pass:word -out key.pem", 0),
        (f"openssl req -x509 -newkey {HSS} -subj /CN=a -passout pass:word -keyout key.pem", 1),
        (f"hashgrove key new --algorithm {LMS} --passout pass:word --out key.pem", 0),
        (None, 0),
    ],
    ids=["genpkey", "req", "key new", "Python"],
)
def test_an_encrypted_file_has_the_key_and_the_store_has_none(system, tool, command, made):
    system.env.update(HASHGROVE_KEYS=str(tool.store))
    system.shell(command) if command else python("-c", PYTHON, env=tool.env, cwd=tool.folder)
    plain = system("pkey -in key.pem -passin pass:word -outform DER", text=False).stdout
    assert plain[-40:-16] not in everything_in(tool)
    key = tool.only_key()
    assert (key["secret"], key["signatures"]) == ("file", made)
    assert "only counts for" in tool.error("key reference", key["id"])
    assert "give --passin" in tool.error("sign --key key.pem file", start_new_session=True)
    opened = "key.pem --passin pass:word"
    assert tool.index(opened) == made

    other = KeyTool(tool.folder, "other")
    assert "hashgrove key adopt" in other.error(f"sign --key {opened} file")
    assert "no living record" in other.error(f"key adopt {opened} --skip 0")
    other(f"key adopt {opened} --after file.sig")
    assert other.index(opened) == made + 1

    assert "--unencrypted" in tool.error(f"key import --key {opened} --out key.ref")
    tool(f"key import --key {opened} --unencrypted --out key.ref")
    assert plain[-40:-16] in everything_in(tool)
    assert tool.index() == made + 1


def test_a_fips_205_key_under_a_passphrase_needs_no_store(tool, stock):
    tool(f"key new --algorithm {FAST} --passout pass:word --out key.pem")
    stock("pkey -in key.pem -passin pass:word -check -noout")
    assert not tool.store.exists()
    assert "exists" in tool.error(f"key new --algorithm {FAST} --passout pass:a --out key.pem")


@pytest.mark.parametrize("algorithm", [FAST, XMSS])
def test_a_reference_is_not_encrypted(system, tool, algorithm):
    tool.new(algorithm)
    assert "has no secret" in system.error("pkey -in key.ref -aes256 -passout pass:a")
    script = PYTHON.replace(f'"{LMS}")', f'"{algorithm}", held=True)')
    assert (
        "has no secret" in python("-c", script, env=tool.env, cwd=tool.folder, check=False).stderr
    )


def make_store_key(tool, name, size=32):
    (path := tool.folder / name).write_bytes(os.urandom(size))
    path.chmod(0o600)
    return {"HASHGROVE_STORE_KEY": str(path)}


def test_a_sealed_store_has_no_secret_and_needs_its_key(system, tool):
    system(
        f"genpkey -algorithm {FAST} -pkeyopt hexseed:{SEED.hex()} -aes256 -pass pass:a -out a.pem"
    )
    tool("key import --key a.pem --passin pass:a --unencrypted --out plain.ref")
    tool.new(LMS)
    assert SEED[:16] in everything_in(tool)
    assert "store_key" in tool.error("key seal")
    sealed = make_store_key(tool, "store.key")
    for _ in tool.with_faults("key seal", "signal=KILL", env=sealed):
        tool.sign("plain.ref", env=sealed)
    assert SEED[:16] not in everything_in(tool)
    tool("key import --key a.pem --passin pass:a --out plain.ref", env=sealed)
    assert SEED[:16] not in everything_in(tool)
    assert [key["secret"] for key in tool.listed()] == ["sealed"] * 2
    tool("key allow key.ref nobody")
    assert tool.index(env=sealed) == 0
    system("dgst -sign plain.ref -out file.sig file", env={**tool.env, **sealed})

    open_to_all = make_store_key(tool, "open.key")
    (tool.folder / "open.key").chmod(0o644)
    for env, cause in (
        ({}, "is sealed"),
        (make_store_key(tool, "wrong.key"), "sealed with another key"),
        (make_store_key(tool, "long.key", 33), "must have 32 bytes"),
        (open_to_all, "open to anyone"),
        ({"HASHGROVE_STORE_KEY": "/nonexistent"}, "No such file"),
    ):
        for words in ("sign --key key.ref file", f"key new --algorithm {FAST} --out b.ref"):
            assert cause in tool.error(words, env=env)
    assert tool.index(env=sealed) == 1
    assert len(tool.listed()) == 2


def test_labels_name_keys_and_stay_text(tool):
    first = tool.new(LMS, "boot.ref")
    odd = "\x1b[2J é $(x)\n"
    tool(f"key new --algorithm {FAST} --out odd.ref --label", odd)
    (tool.folder / "boot.ref").unlink()
    assert json.loads(tool("key show boot --json").stdout)["id"].startswith(first)
    assert "ranges      0-31" in tool("key show boot.ref").stdout
    assert json.loads(tool("key show --json", odd).stdout)["label"] == odd
    assert "\x1b" not in tool("key list").stdout + tool("key show", odd).stdout
    assert len(tool("key list").stdout.splitlines()) == 3
    tool.new(LMS, "boot.ref")
    assert "names several keys" in tool.error("key delete boot")
    assert "at most 64" in tool.error(f"key new --algorithm {FAST} --out a --label", "x" * 65)


def test_delete_says_what_it_destroys_and_asks_on_a_terminal(tool):
    tool.new(LMS)
    for answer, status in ((b"\n", 2), (b"no\n", 2), (b"y\n", 0)):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        result = tool("key delete key.ref", stdin=terminal, status=status)
        os.close(keyboard)
        os.close(terminal)
        assert f"(key.ref, {LMS}, 32 signatures left) for good?" in result.stderr
        assert len(tool.listed()) == (status != 0)
    assert "Destroyed the key" in result.stdout


def test_deny_says_whom_it_cannot_reach(tool):
    tool.new(FAST)
    for words in ("--allow-tls nobody", "nobody"):
        assert tool(f"key allow key.ref {words}").stderr == ""
    assert "loaded the reference as root" in tool("key allow key.ref --allow-tls nobody").stderr
    assert "loaded the reference as root" in tool("key deny key.ref nobody").stderr
    assert "loaded the reference as root" in tool("key delete key.ref").stderr


@needs_root
def test_users_are_kept_by_name(tool):
    tool(f"key new --algorithm {FAST} --allow 1 --out key.ref")
    assert b"daemon" in tool.file("key").read_bytes()
    passwd = tool.folder / "passwd"
    script = f'mount --bind {passwd} /etc/passwd; exec "$@"'
    under = ["unshare", "-m", "sh", "-ec", script, "sh"]
    passwd.write_text("root:x:0:0::/:/\nother:x:1:0::/:/\n")
    assert tool.only_key(under=under)["users"] == ["root", "daemon"]
    tool("key deny key.ref daemon", under=under)
    assert tool.only_key()["users"] == ["root"]


def test_each_change_and_each_tall_signature_is_logged(tool):
    key = tool.new(LMS)
    tool("key allow key.ref nobody")
    tool.sign()
    tool.sign()
    tool("key export key.ref --take 2 --passout pass:a --out a.pem")
    with (tool.folder / "keys.witness/log").open("a") as log:
        log.write('{"time":"torn by a crash')
    tool("key adopt key.ref --skip 1 --force")
    tool("key deny key.ref nobody")
    tool("key seal", env=make_store_key(tool, "store.key"))
    tool("key delete key.ref")
    lines = log_of(tool)
    events = ["new", "allow", "sign", "sign", "export", "adopt", "deny", "seal", "delete"]
    assert [line["event"] for line in lines] == events
    assert {(line["key"][:16], line["label"], line["uid"]) for line in lines} == {
        (key, "key.ref", os.geteuid())
    }
    name = "sha256:" + hashlib.sha256(b"hello").hexdigest()
    assert [(line["index"], line["message"]) for line in lines[2:4]] == [(0, name), (1, name)]
    assert lines[4]["range"] == [30, 32]


@pytest.fixture
def site(lab):
    """A service with an audit log, and a copy of the command that others may run."""
    tool = KeyTool(lab.folder)
    shutil.copytree(BUILD / "bin", lab.folder / "copy/bin")
    lab.folder.chmod(0o777)
    tool.client = {"HASHGROVE_SERVICE": str(lab.socket), "HASHGROVE_KEYS": ""}
    tool.as_nobody = {"program": lab.folder / "copy/bin/hashgrove", "user": NOBODY}
    tool.serving = lambda *more: lab.service(
        lab.environment(backend="cpu", keys=tool.store), *more, right="--allow"
    )
    return tool


@needs_root
def test_a_client_lists_what_it_may_use_at_the_service(lab, site):
    site(f"key new --algorithm {LMS} --allow nobody --out key.ref")
    site.new(FAST, "secret.ref")
    for number in range(100):  # more than one response holds
        site(f"key new --algorithm {FAST} --allow nobody --out {number}.ref")
    with site.serving("--audit", lab.folder / "audit"):
        site("sign --key key.ref file", env=site.client, **site.as_nobody)
        keys = site.listed(env=site.client, **site.as_nobody)
        assert sorted(key["label"] for key in keys) == sorted(
            ["key.ref", *(f"{n}.ref" for n in range(100))]
        )
        assert "left        31" in site("key show key", env=site.client, **site.as_nobody).stdout
        assert "has no key" in site.error("key show secret.ref", env=site.client, **site.as_nobody)
        assert [(key["label"], key["left"]) for key in lab.status()["keys_left"]] == [
            ("key.ref", 31)
        ]
        loaded = "hashgrove.load_pem_private_key(open('key.ref', 'rb').read())"
        left = f"import hashgrove; print({loaded}.signatures_left)"
        assert python("-c", left, env=site.client, cwd=lab.folder).stdout == "31\n"
    line = json.loads((lab.folder / "audit").read_text())
    assert (line["user"], line["label"], line["index"]) == ("nobody", "key.ref", 0)
    assert (log_of(site)[-1]["user"], log_of(site)[-1]["index"]) == ("nobody", 0)


def test_no_key_is_made_where_the_service_will_not_look(lab, site):
    elsewhere = {**site.client, "HOME": str(lab.folder / "home")}
    new = f"key new --algorithm {FAST} --out key.ref"
    assert "start the service, or set `keys`" in site.error(new, env=elsewhere)
    elsewhere["HASHGROVE_KEYS"] = str(lab.folder / "home")
    with site.serving():
        assert f"the service's store, {site.store}" in site.error(new, env=elsewhere)
        generate = ("genpkey", "-algorithm", *HSS.split())
        assert (
            "the service's store"
            in lab.openssl(*generate, env={**lab.env, **elsewhere}, check=False).stderr
        )
        assert not (lab.folder / "home").exists()
        site(new, env={"HASHGROVE_SERVICE": str(lab.socket)})
        site.sign(env=site.client)


@needs_root
def test_the_services_log_follows_a_rename_and_names_whom_it_turns_away(lab, site):
    site.new(FAST)
    audit = lab.folder / "audit"
    serve = (HASHGROVE, "serve", "--socket", lab.socket, "--allow=daemon", "--audit")
    with running(*serve, audit, env=site.env) as service:
        wait_for(lab.status, "the service")
        site.sign(env=site.client)
        audit.rename(lab.folder / "audit.1")
        service.send_signal(signal.SIGHUP)
        assert "turned this client away" in site.error(
            "sign --key key.ref file", env=site.client, **site.as_nobody
        )
        site.sign(env=site.client)
    assert len((lab.folder / "audit.1").read_text().splitlines()) == 1
    lines = [json.loads(line) for line in audit.read_text().splitlines()]
    assert [(line["user"], line["result"]) for line in lines] == [
        ("nobody", "turned away"),
        ("root", "signed"),
    ]

    with running(*serve, "-", env=site.env, stdout=subprocess.PIPE) as service:
        wait_for(lab.status, "the service")
        site.sign(env=site.client)
        assert json.loads(service.stdout.readline())["result"] == "signed"

    limit = audit.stat().st_size + 20
    with running("prlimit", f"--fsize={limit}", *serve, audit, env=site.env):
        wait_for(lab.status, "the service")
        assert "File too large" in site.error("sign --key key.ref file", env=site.client)
    assert [json.loads(line) for line in audit.read_text().splitlines()] == lines


def mappings_with(pid, needle):
    """The flags of each of the process's mappings that has these bytes."""
    found = []
    with open(f"/proc/{pid}/smaps") as maps, open(f"/proc/{pid}/mem", "rb") as memory:  # noqa: PTH123
        for line in maps:
            first, *rest = line.split()
            if not first.endswith(":"):
                (start, end), writable = (
                    (int(part, 16) for part in first.split("-")),
                    "rw" in rest[0],
                )
            elif first == "VmFlags:" and writable and end - start < 1 << 26:
                memory.seek(start)
                found += [[hex(end - start), *rest]] if needle in memory.read(end - start) else []
    return found


@needs_root
def test_secrets_stay_out_of_core_dumps_and_swap(system, tool):
    system(f"genpkey -algorithm {FAST} -pkeyopt hexseed:{SEED.hex()} -out key.pem")
    tool("key import --key key.pem --out key.ref")
    for key in ("key.pem", "key.ref"):
        with tool.start(f"sign --key {key} --signature out -", stdin=subprocess.PIPE) as signing:
            signing.stdin.write(bytes(1 << 20))  # more than a pipe holds
            signing.stdin.flush()
            limit = run("prlimit", "--pid", signing.pid, "--core", "--noheadings", "-oHARD").stdout
        assert limit.strip() == "0"

    # A host's own dumps are its business, but the key's pages are left out of them.
    script = (
        "import hashgrove, sys; key = hashgrove.load_pem_private_key(open('key.pem', 'rb').read());"
        "print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(
        sys.executable, "-c", script, env=python_environment(), cwd=tool.folder, **pipes
    ) as host:
        host.stdout.readline()
        flags = mappings_with(host.pid, SEED[:32])
    assert flags
    assert all("dd" in each and "lo" in each for each in flags), flags
