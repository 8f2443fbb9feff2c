"""hashgrove key, and the store with FIPS 205 keys in it."""

import hashlib
import json
import os
import re
import shutil
import stat

import pytest

from key_tool import FAST, LMS, NOBODY, XMSS, KeyTool
from lab import BUILD, ROOT, example, run, wait_for
from openssl_tool import prehash_name

VERSION_1 = ROOT / "test/data/store-v1"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be other users")


def test_the_manuals_first_key(system):
    output = system.shell(example("files.md", "first")).stdout
    assert "release.tar: OK" in output
    assert re.search(r"[0-9a-f]{16} +SLH-DSA-SHA2-128s +1 +- +ready", output)
    assert "nightly.tar: OK" in system.shell(example("files.md", "key-file")).stdout
    assert (system.folder / "state/hashgrove/keys/format").exists()


@pytest.mark.parametrize("algorithm", [FAST, prehash_name("SHAKE-192f")])
def test_an_imported_key_signs_as_its_file_does(tool, system, tmp_path, algorithm):
    system(f"req -x509 -newkey {algorithm} -noenc -keyout key.pem -subj /CN=a -out a.crt")
    system("pkey -in key.pem -outform DER -out key.der")
    system("pkey -in key.pem -aes128 -passout pass:secret -out sealed.pem")
    system("pkcs12 -export -inkey key.pem -in a.crt -passout pass:secret -out key.p12")
    tool("sign --key key.pem --deterministic --context v1 --signature expected file")
    for source in ("key.pem", "key.der", "sealed.pem", "key.p12"):
        tool(f"key import --key {source} -passin pass:secret --unencrypted --out key.ref")
        tool("sign --key key.ref --deterministic --context v1 file")
        assert (tmp_path / "file.sig").read_bytes() == (tmp_path / "expected").read_bytes()
    key = tool.only_key()
    assert (key["algorithm"], key["signatures"], key["left"]) == (algorithm, 4, None)
    public = bytes.fromhex(key["public_key"])
    assert key["id"] == hashlib.sha256(algorithm.encode() + b"\0" + public).hexdigest()
    assert tool.sign() != tool.sign()

    reference = (tmp_path / "key.ref").read_text()
    for name in ("a.crt", "key.ref", key["id"], key["id"][:8].upper()):
        assert tool("key reference", name).stdout == reference
    seeds = (tmp_path / "key.der").read_bytes()[-2 * len(public) : -len(public)]
    assert seeds[:16] not in system("pkey -in key.ref -outform DER", text=False).stdout


def test_a_deleted_key_is_gone(tool):
    tool.new(FAST)
    other = tool.new(FAST, "other.ref")
    tool("key delete key.ref")
    assert "does not have this key" in tool.error("sign --key key.ref file")
    assert "does not have this key" in tool.error("key delete key.ref")
    assert all(name.startswith(other) or name == "format" for name in tool.contents())
    tool.sign("other.ref")


def test_users_are_allowed_and_denied(tool):
    tool(f"key new --algorithm {FAST} --allow 70001,nobody --allow 70002 --out key.ref")
    tool("key deny key.ref 70001 70009")
    tool("key allow --key key.ref 70003")
    assert tool.only_key()["users"][-3:] == ["nobody", "70002", "70003"]
    tool(f"key deny key.ref {os.geteuid()}")
    assert f"does not allow user {os.geteuid()}" in tool.error("sign --key key.ref file")
    tool(f"key allow key.ref {os.geteuid()}")
    tool.sign()
    assert "1,024 users" in tool.error("key allow key.ref", *range(70000, 71100))


def test_bad_commands_change_nothing(tool, system, tmp_path):
    system(f"genpkey -algorithm {FAST} -outform DER -out key.der")
    der = (tmp_path / "key.der").read_bytes()
    (tmp_path / "wrong.der").write_bytes(der[:-1] + bytes([der[-1] ^ 1]))
    tool.new(FAST)
    before = tool.contents()
    new = f"key new --algorithm {FAST}"
    for words, cause in {
        "key new --algorithm RSA --out x": "no key can be made of 'RSA'",
        "key new --algorithm XMSS --out x": XMSS[:9],
        f"{new} --allow no-such-user --out x": "no user 'no-such-user'",
        f"{new} --allow [nobody] --out x": "no user '[nobody]'",
        f"{new} --out absent/x": "No such file",
        f"{new} --out key.der": "is not a reference",
        f"{new} --out {tool.file('key')}": "overwrite the key store",
        "key import --key key.der --out ./key.der": "overwrite the input",
        "key import --key wrong.der --out x": "does not give its public root",
        "key import --key key.ref --out x": "is a reference",
        "key reference key.der": "does not have this key",
        "key delete abc": "neither a file nor",
        "key adopt key.ref": "--skip",
        "key adopt key.ref --skip -1": "whole number",
        "sign --key key.ref --signature keys/format file": "overwrite the key store",
    }.items():
        assert cause in tool.error(words), words
    assert tool.contents() == before
    assert (tmp_path / "key.der").read_bytes() == der
    assert not (tmp_path / "x").exists()


def test_a_damaged_or_later_store_is_refused(tool, tmp_path):
    assert tool.listed() == []
    tool.new(FAST, "other.ref")
    other = tool.file("key").read_bytes()
    tool("key delete other.ref")
    tool.new(FAST)
    record, version = tool.file("key"), tool.store / "format"
    sound = record.read_bytes()
    flipped = [sound[:i] + bytes([sound[i] ^ 1]) + sound[i + 1 :] for i in (0, 30, 70, 130)]
    for path, contents, cause in [
        *((record, bad, "is damaged") for bad in (*flipped, sound[:-1], b"", other, bytes(299999))),
        (version, b"hashgrove key store 3\n", "version 3, of a later release"),
        (version, b"", "is damaged"),
    ]:
        before = path.read_bytes()
        path.write_bytes(contents)
        for words in ("sign --key key.ref file", "key list", "key allow key.ref nobody"):
            message = tool.error(words)
            assert f"{path} " in message
            assert cause in message
        assert path.read_bytes() == contents
        path.write_bytes(before)
    version.unlink()
    assert "format is missing" in tool.error(f"key new --algorithm {FAST} --out x")
    assert not (tmp_path / "file.sig").exists()


def test_a_lost_count_of_an_ordinary_key_stops_no_signature(tool):
    tool.new(FAST)
    tool.file("count").write_bytes(b"")
    tool.sign()
    assert tool.only_key(status=2)["state"] == "damaged"
    tool("key adopt key.ref --count 7")
    tool.sign()
    assert tool.only_key()["signatures"] == 8


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
def test_a_kill_or_a_full_disk_at_any_point_loses_nothing(tool, fault):
    first = tool.new(FAST)
    failures = 0
    for words in (f"key new --algorithm {FAST} --out new.ref", "key allow key.ref nobody"):
        for result in tool.with_faults(words, fault):
            failures += result.returncode != 0
            assert result.returncode != 2 or "No space left" in result.stderr
            assert any(key["id"].startswith(first) for key in tool.listed())
    assert failures >= 10
    for key in tool.listed():
        tool(f"key reference {key['id']} --out each.ref")
        tool.sign("each.ref")
    assert "unfinished" not in tool.contents()


def test_racing_commands_lose_no_change(tool):
    making = [tool.start(f"key new --algorithm {FAST} --out {i}.ref") for i in range(8)]
    assert [process.wait() for process in making] == [0] * 8
    words = [f"key allow 0.ref {70000 + i}" for i in range(8)]
    words += [f"sign --key 0.ref --signature {i}.sig file" for i in range(8)]
    assert [process.wait() for process in [tool.start(each) for each in words]] == [0] * 16
    keys = tool.listed()
    assert len(keys) == 8
    (used,) = (key for key in keys if key["signatures"] != 0)
    assert used["signatures"] == 8
    assert used["users"][-8:] == [str(70000 + i) for i in range(8)]


def test_signing_opens_no_file_of_the_store_for_each_signature(tool, tmp_path):
    tool.new(FAST)
    names = [f"file{i}" for i in range(200)]
    for name in names:
        (tmp_path / name).touch()
    tool("sign --key key.ref", *names, under=["strace", "-fo", "calls", "-etrace=openat"])
    calls = (tmp_path / "calls").read_text()
    assert 1 <= calls.count('.key"') < len(names) / 4
    assert calls.count('.count"') < len(names) / 4
    assert tool.only_key()["signatures"] == len(names)


def test_a_batch_through_the_service_is_counted_in_its_store(lab):
    tool = KeyTool(lab.folder)
    tool.new(FAST)
    names = [f"file{i}" for i in range(100)]
    for i, name in enumerate(names):
        (lab.folder / name).write_bytes(bytes(800 * i))  # the last ones are too long for a request
    remote = {"HASHGROVE_SERVICE": str(lab.socket), "HASHGROVE_KEYS": "/nonexistent"}
    with lab.service(lab.environment(backend="cpu", keys=tool.store)):
        assert "absent: " in tool.error("sign --key key.ref absent", *names, env=remote)
        wait_for(lambda: tool.only_key()["signatures"] == len(names), "the count")
    tool("verify --key key.ref", *names)


@needs_root
def test_the_store_is_its_owners_alone_also_when_root_writes(lab):
    for part in ("bin", "lib"):
        shutil.copytree(BUILD / part, lab.folder / "installed" / part, symlinks=True)
    lab.folder.chmod(0o777)
    tool = KeyTool(lab.folder)
    tool.store.mkdir(0o755)
    os.chown(tool.store, NOBODY, NOBODY)
    for algorithm, out in ((FAST, "key.ref"), (LMS, "tall.ref")):
        tool(f"key new --algorithm {algorithm} --allow 70000 --out {out}", umask=0)
        tool(f"key allow {out} 70001", umask=0o777)
        tool.sign(out)
    for path in (*lab.folder.glob("keys*"), *lab.folder.glob("keys*/**/*")):
        status = path.stat()
        assert (status.st_uid, stat.S_IMODE(status.st_mode) & 0o677) == (NOBODY, 0o600)

    program = lab.folder / "installed/bin/hashgrove"
    tool.sign(program=program, user=NOBODY)
    assert tool.index("tall.ref", program=program, user=NOBODY) == 1
    refusal = tool.error("sign --key key.ref file", program=program, user=70000)
    assert "user 70000 may not open the key store" in refusal
    tool.store.chmod(0o777)
    assert "can be written by others" in tool.error("sign --key key.ref file")


def test_links_in_the_store_are_not_followed(tool, tmp_path):
    tool.new(FAST)
    count = tool.file("count")
    outside = count.rename(tmp_path / "outside")
    before = outside.read_bytes()
    count.symlink_to(outside)
    (tool.store / "unfinished").symlink_to(outside)
    tool.sign()
    tool("key allow key.ref nobody")
    assert outside.read_bytes() == before
    assert "not a plain file" in tool.error("key list")


@needs_root
def test_nginx_signs_from_roots_store_without_a_service(tls):
    certificate = tls.held(tls.certificate("SHA2-128f"))
    with tls.nginx(certificate, tls.environment(backend="cpu", keys=tls.keys)) as server:
        request = f"s_client -connect 127.0.0.1:{server.port} -verify_return_error -CAfile"
        assert "Verification: OK" in tls.openssl(*request.split(), certificate).stdout
        assert server.complaints() == []


def test_a_reference_saved_on_windows_works(tool, tmp_path):
    tool.new(FAST)
    text = (tmp_path / "key.ref").read_bytes().replace(b"\n", b"\r\n")
    for variant in (text, text.partition(b"\n")[2], text.rstrip()):
        (tmp_path / "key.ref").write_bytes(b"\xef\xbb\xbf" + variant)
        tool.sign()


def test_a_store_and_references_of_version_1_open_whole(tool, tmp_path):
    """test/data/store-v1 was written by the first release with a store. Never write it again."""
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    run("chmod", "-R", "go=", tool.store)
    assert {
        key["algorithm"]: (key["signatures"], key["state"], "70000" in key["users"])
        for key in tool.listed()
    } == {
        FAST: (1, "ready", True),
        prehash_name("SHAKE-128f"): (0, "ready", False),
        LMS: (3, "copied", False),
        XMSS: (0, "copied", False),
        "SLH-DSA-SHA2-128-24": (1, "ready", False),  # without its nodes, which signing rebuilds
    }
    assert "no living record" in tool.error("key adopt --skip 2")
    tool("key adopt lms.ref --count 5")
    tool("key adopt xmss.ref --count 0")
    assert tool.index("lms.ref") == 5
    for name in ("pure", "prehash", "lms", "xmss", "draft"):
        tool.sign(f"{name}.ref")
        assert tool(f"key reference {name}.ref").stdout == (tmp_path / f"{name}.ref").read_text()


def test_the_manuals_backup_restores(system, tmp_path):
    system.shell(f"hashgrove key new --algorithm {FAST} --out key.ref")
    system.shell(example("operate.md", "backup"))
    shutil.rmtree(tmp_path / "state")
    system.shell(example("operate.md", "restore"))
    system.shell("echo > file; hashgrove sign --key key.ref file")
    assert stat.S_IMODE((tmp_path / "keys.tar").stat().st_mode) == 0o600
    assert "OK" in run(system.hashgrove, "verify", "--key", "key.ref", "file", cwd=tmp_path).stdout


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
def test_a_kill_does_not_damage_the_migration(tool, tmp_path, fault):
    def counts():
        return {key["id"]: (key["signatures"], key["left"]) for key in tool.listed()}

    def start_again():
        shutil.rmtree(tmp_path / "keys.witness", ignore_errors=True)
        shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
        run("chmod", "-R", "go=", tool.store)

    start_again()
    before = counts()
    for result in tool.with_faults("key allow pure.ref nobody", fault):
        assert counts() == before
        tool("key reference lms.ref")
        if result.returncode == 0:
            assert (tool.store / "format").read_text() == "hashgrove key store 2\n"
            assert {"70000", "nobody"} < set(
                json.loads(tool("key show pure.ref --json").stdout)["users"]
            )
        start_again()
