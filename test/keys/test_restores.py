"""Backups, copies and second sites: no index twice, and nothing that was taken back returns."""

import fcntl
import json
import os
import shutil
import signal
import subprocess

import pytest

from key_tool import FAST, LMS, XMSS, KeyTool
from lab import example, run, wait_for
from machine import need_root

PASS = "--passout pass:word"
IMPORT = "key import --passin pass:word --unencrypted --out key.ref --key"


@pytest.fixture
def tool(tool):
    tool.new(LMS)
    return tool


def shell(tool, script):
    run("sh", "-ec", script, cwd=tool.folder)


@pytest.mark.parametrize("clear", [":", "rm -r keys"])
def test_one_backup_restored_twice_goes_on_from_the_witness(tool, clear):
    shell(tool, "tar cf saved.tar keys")
    indices = [tool.index()]
    for _ in range(2):
        shell(tool, f"{clear}; tar xf saved.tar")
        assert tool.only_key()["signatures"] == indices[-1] + 1
        tool("key adopt --skip 3")
        indices.append(tool.index())
    assert indices == [0, 4, 8]


def test_a_restored_witness_is_no_living_record(tool):
    shell(tool, "tar cf saved.tar keys keys.witness")
    assert [tool.index(), tool.index()] == [0, 1]
    shell(tool, "tar xf saved.tar")
    tool("key adopt key.ref --skip 0")
    assert tool.index() == 2
    shell(tool, "rm -r keys keys.witness; tar xf saved.tar")
    assert "no living record" in tool.error("key adopt key.ref --skip 100")
    tool.new(LMS, "other.ref")
    tool("sign --key other.ref other.ref")
    for wrong in ("other.ref.sig", "file"):
        assert "is not a signature of" in tool.error(f"key adopt key.ref --after {wrong}")
    tool("key adopt key.ref --after file.sig")
    assert tool.index() == 3


@pytest.mark.parametrize("clear", [":", "rm -r keys"])
def test_a_restore_brings_back_no_user_and_no_key(tool, clear):
    tool(f"key new --algorithm {FAST} --allow nobody,70001 --out site.ref")
    tool.new(FAST, "old.ref")
    shell(tool, "tar cf saved.tar keys")
    tool("key deny site.ref nobody")
    tool("key delete old.ref")
    shell(tool, f"{clear}; tar xf saved.tar")
    users = {key["label"]: key["users"] for key in tool.listed()}
    assert sorted(users) == ["key.ref", "site.ref"]
    assert ("nobody" in users["site.ref"], "70001" in users["site.ref"]) == (False, True)
    assert "was deleted" in tool.error("sign --key old.ref file")
    assert "was deleted" in tool("key list").stderr
    tool("key allow site.ref nobody")
    assert "nobody" in tool("key show site.ref").stdout
    tool("key adopt old.ref --force")
    tool.sign("old.ref")


def test_a_move_that_is_undone_goes_on_from_the_highest_record(tool):
    shell(tool, "mkdir elsewhere; cp -a keys elsewhere")
    moved = KeyTool(tool.folder, "elsewhere/keys")
    moved("key adopt --skip 0")
    assert [moved.index(), tool.index(), moved.index()] == [0, 1, 2]
    shell(tool, "mv keys aside; cp -a aside keys")
    tool("key adopt --skip 0")
    assert tool.index() == 3
    shell(tool, "rm -r keys; mv aside keys")
    assert tool.index() == 4


def test_hard_links_that_come_back_after_a_kill_repeat_nothing(tmp_path):
    tool = KeyTool(tmp_path)
    tool.new(LMS.replace("H5", "H10"))
    indices = []
    shell(tool, "cp -al keys saved")
    for result in tool.with_faults("sign --key key.ref file", "signal=KILL"):
        if result.returncode == 0:
            indices.append((tmp_path / "file.sig").read_bytes()[7])
        indices.append(tool.index())
        shell(tool, "cp -alf saved/. keys")
        if tool.only_key()["state"] == "copied":
            tool("key adopt --skip 0")
        indices.append(tool.index())
        shell(tool, "rm -r saved; cp -al keys saved")
    assert indices == sorted(set(indices))


@pytest.mark.full
def test_a_btrfs_snapshot_repeats_no_index(tmp_path):
    need_root()
    image, disk = tmp_path / "image", tmp_path / "disk"
    disk.mkdir()
    run("truncate", "-s", "200M", image)
    run("mkfs.btrfs", image)
    run("mount", "-o", "loop", image, disk)
    try:
        origin, beside = KeyTool(tmp_path, "disk/a/keys"), KeyTool(tmp_path, "disk/b/keys")
        run("btrfs", "subvolume", "create", disk / "a")
        origin.new(LMS)
        assert origin.index() == 0
        for name in "bc":
            run("btrfs", "subvolume", "snapshot", disk / "a", disk / name)
        assert origin.index() == 1
        assert "copied or restored" in beside.error("sign --key key.ref file")
        beside("key adopt key.ref --skip 0")
        assert [beside.index(), origin.index()] == [2, 3]

        (disk / "a").rename(disk / "old")
        (disk / "c").rename(disk / "a")
        assert "copied or restored" in origin.error("sign --key key.ref file")
        assert "no living record" in origin.error("key adopt key.ref --skip 0")
    finally:
        run("umount", disk)


def test_adopting_needs_force_to_spend_a_key_or_to_skip_on_a_ready_one(tool):
    assert "is ready" in tool.error("key adopt key.ref --skip 1")
    assert "is ready" in tool.error("key adopt key.ref --count 5")
    shell(tool, "tar cf saved.tar keys; rm -r keys; tar xf saved.tar")
    for words in (
        "--skip 1000",
        "key.ref --skip 32",
        "key.ref --count 32",
        "key.ref --skip 0 --end 0",
    ):
        assert "would spend them all" in tool.error(f"key adopt {words}")
    tool("key adopt --skip 0")
    tool("key adopt key.ref --skip 2 --force")
    assert tool.index() == 2


@pytest.mark.parametrize(
    ("scheme", "name", "size"),
    [("HSS", LMS, 40), ("HSS", LMS.replace("SHA256", "SHAKE"), 40), ("XMSS", XMSS, 96)],
)
def test_one_seed_in_two_stores_signs_in_neither_until_it_is_adopted(system, scheme, name, size):
    generate = f"genpkey -algorithm {scheme} -pkeyopt set:{name} -pkeyopt hexseed:{'ab' * size}"
    for store in ("first", "second"):
        tool = KeyTool(system.folder, store)
        system(f"{generate} -out key.ref", env=tool.env)
        assert "key adopt" in tool.error("sign --key key.ref file")
        assert "no living record" in tool.error("key adopt key.ref --skip 0")


def test_the_manuals_second_site(system):
    system.shell(f"hashgrove key new --algorithm {XMSS} --out firmware.ref; echo word > passphrase")
    system.shell(example("firmware.md", "export"))
    system.env["HASHGROVE_KEYS"] = str(system.folder / "second")
    system.env["HASHGROVE_STORE_KEY"] = str(system.folder / "store.key")
    system.shell("umask 077; openssl rand 32 > store.key")
    assert "824-1023" in system.shell(example("firmware.md", "import")).stdout


def test_ranges_go_to_a_second_site_once_and_come_back(tool):
    second = KeyTool(tool.folder, "second")
    assert "28 to 31" in tool(f"key export key.ref --take 4 {PASS} --out a.pem").stderr
    assert (tool.folder / "a.pem").stat().st_mode & 0o777 == 0o600
    tool(f"key export key.ref --take 2 {PASS} --out b.pem")
    assert "hashgrove key import" in second.error("sign --key a.pem --passin pass:word file")
    for name in ("a.pem", "b.pem"):
        second(f"{IMPORT} {name}")
        for store in (tool, second):
            assert "has had the indices" in store.error(f"{IMPORT} {name}")
    assert [second.index() for _ in range(5)] == [28, 29, 30, 31, 26]
    second(f"key export key.ref {PASS} --out back.pem")
    assert "is spent" in second.error("sign --key key.ref file")
    second("key delete key.ref")
    shutil.rmtree(second.store)
    assert "has had the indices" in second.error(f"{IMPORT} a.pem")
    tool(f"{IMPORT} back.pem")
    assert tool.only_key()["ranges"] == [{"next": 0, "end": 26}, {"next": 27, "end": 28}]


def test_a_spare_works_after_a_disaster_and_an_old_backup_keeps_off_it(tool):
    shell(tool, "tar cf saved.tar keys")
    tool(f"key export key.ref --take 8 {PASS} --out spare.pem")
    shell(tool, "rm -r keys; tar xf saved.tar")
    tool("key adopt --skip 0")
    assert tool.only_key()["left"] == 24
    shutil.rmtree(tool.store)
    tool(f"{IMPORT} spare.pem")
    assert tool.index() == 24
    shell(tool, "rm -r keys keys.witness; tar xf saved.tar")
    tool("key adopt key.ref --count 1 --end 24")
    assert tool.only_key()["ranges"] == [{"next": 1, "end": 24}]


def test_a_failed_export_gives_up_nothing(tool):
    tool.new(FAST, "plain.ref")
    for words, cause in {
        f"key.ref --take 33 {PASS} --out a": "from 1 to 32",
        f"key.ref --take 0 {PASS} --out a": "from 1 to 32",
        f"key.ref {PASS} --out absent/a": "No such file",
        f"key.ref {PASS} --out file": "exists",
        "key.ref --passout pass: --out a": "is empty",
        f"plain.ref --take 1 {PASS} --out a": "exported whole",
    }.items():
        assert cause in tool.error(f"key export {words}")
    assert "File too large" in tool.error(
        f"key export key.ref {PASS} --out a", under=["prlimit", "--fsize=100"]
    )
    assert not (tool.folder / "a").exists()
    assert json.loads(tool("key show key.ref --json").stdout)["left"] == 32
    tool(f"key export plain.ref {PASS} --out a")
    assert tool(
        "sign --deterministic --key a --passin pass:word -", input=b"", text=False
    ).stdout == (tool("sign --deterministic --key plain.ref -", input=b"", text=False).stdout)


def test_a_kill_in_an_export_or_an_import_doubles_no_index(tmp_path):
    tool, second = KeyTool(tmp_path), KeyTool(tmp_path, "second")
    tool.new(LMS.replace("H5", "H10"))
    files = []
    for _ in tool.with_faults(f"key export key.ref --take 2 {PASS} --out part.pem", "signal=KILL"):
        if (tmp_path / "part.pem").exists():
            files.append((tmp_path / "part.pem").rename(tmp_path / f"{len(files)}.pem"))
    for _ in second.with_faults(f"{IMPORT} {files[0]}", "signal=KILL"):
        second("key list", status=None)
    for name in files[1:]:
        second(f"{IMPORT} {name}")
    ranges = tool.only_key()["ranges"] + second.only_key()["ranges"]
    owned = [index for each in ranges for index in range(each["next"], each["end"])]
    assert len(owned) == len(set(owned))
    assert second.only_key()["left"] == 2 * len(files)


def as_file_system(magic):
    """strace changes the type that fstatfs() and statfs() give."""
    calls, value = "fstatfs,statfs", magic.to_bytes(8, "little").hex()
    return [
        "strace",
        "-fo",
        "/dev/null",
        f"-etrace={calls}",
        f"-einject={calls}:poke_exit=@arg2={value}",
    ]


needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change such a process")


@needs_root
@pytest.mark.parametrize("magic", [0x6969, 0xFE534D42, 0x65735546], ids=["NFS", "SMB", "FUSE"])
def test_a_network_file_system_has_no_stateful_key(tool, magic):
    under = as_file_system(magic)
    for words in (
        "sign --key key.ref file",
        f"key new --algorithm {LMS} --out a",
        "key adopt key.ref --skip 0",
    ):
        assert "network or FUSE file system" in tool.error(words, under=under)
    tool(f"key new --algorithm {FAST} --out plain.ref", under=under)
    tool("sign --key plain.ref file", under=under)
    assert tool.index() == 0


@needs_root
def test_the_default_store_is_refused_where_a_key_would_be_lost_or_given_away(tmp_path):
    tool = KeyTool(tmp_path)
    (home := tmp_path / "home").mkdir()
    tool.env = {"HOME": str(home), "PATH": os.environ["PATH"]}
    tool(f"key new --algorithm {FAST} --passout pass:word --out key.pem")
    new = f"key new --algorithm {FAST} --out key.ref"
    causes = {0x01021994: "in memory", 0x858458F6: "in memory", 0x794C7630: "container's layer"}
    for words in (new, f"{IMPORT} key.pem", f"key new --algorithm {LMS} {PASS} --out lms.pem"):
        os.chown(home, 0, 0)
        for magic, cause in causes.items():
            assert cause in (error := tool.error(words, under=as_file_system(magic)))
            assert "`keys`" in error
        os.chown(home, 70000, 70000)
        assert "another user's folder" in tool.error(words, under=as_file_system(0xEF53))
    assert list(home.iterdir()) == []
    tool(new, under=as_file_system(0x01021994), env={"HASHGROVE_KEYS": str(tmp_path / "chosen")})


def test_a_store_that_others_can_reach_is_refused(tool):
    for path, mode, cause in (
        (tool.store, 0o775, "can be written by others"),
        (tool.store, 0o757, "can be written by others"),
        (tool.file("key"), 0o644, "is open to others"),
        (tool.file("key"), 0o640, "is open to others"),
    ):
        before = path.stat().st_mode
        path.chmod(mode)
        for words in ("sign --key key.ref file", "key list", "key allow key.ref nobody"):
            assert cause in tool.error(words)
        path.chmod(before)
    assert tool.index() == 0


@pytest.mark.parametrize(
    "words",
    [
        f"key new --algorithm {FAST} --out new.ref",
        "key deny key.ref 0",
        "key delete key.ref",
        "key adopt key.ref --skip 1 --force",
        "sign --key key.ref file",
    ],
)
def test_a_command_says_that_it_waits_for_the_lock_and_can_be_stopped(tool, words):
    before = tool.contents()
    folder = os.open(tool.store, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        assert tool.only_key()["state"] == "ready"
        with tool.start(
            words,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            assert f"to unlock: {tool.store}" in process.stderr.readline().decode()
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
    finally:
        os.close(folder)
    assert tool.contents() == before


def test_clients_that_give_up_during_a_backup_waste_no_index(lab):
    tool = KeyTool(lab.folder)
    tool.new(LMS)
    tool.env["HASHGROVE_SERVICE"] = str(lab.socket)
    with lab.service(lab.environment(backend="cpu", keys=tool.store)):
        folder = os.open(tool.store, os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_EX)
        clients = [tool.start("sign --key key.ref file") for _ in range(8)]
        wait_for(lambda: lab.status()["clients"] == 9, "the clients")
        for client in clients:
            client.kill()
            client.wait()
        os.close(folder)
        wait_for(lambda: lab.status()["clients"] == 1, "the clients to go")
        assert tool.index() == 0


def test_a_full_disk_wastes_one_index_at_most(lab):
    tool = KeyTool(lab.folder)
    tool.new(LMS)
    names = [f"file{number}" for number in range(30)]
    for name in names:
        (lab.folder / name).touch()
        (lab.folder / f"{name}.sig").symlink_to("/dev/full")
    assert tool.error("sign --key key.ref", *names).count("not tried") == 29
    assert tool.only_key()["signatures"] == 1
    tool.env["HASHGROVE_SERVICE"] = str(lab.socket)
    with lab.service(lab.environment(backend="cpu", keys=tool.store), "--audit", "/dev/full"):
        for _ in range(4):
            assert "No space left" in tool.error("sign --key key.ref file")
    assert tool.only_key()["signatures"] == 2


@pytest.mark.parametrize("algorithm", [LMS, XMSS, FAST])
def test_making_a_key_reads_no_other(tool, algorithm):
    for number in range(5):
        tool.new(algorithm, f"{number}.ref")
    tracer = ["strace", "-fo", "calls", "-etrace=openat,getdents64"]
    tool(f"key new --algorithm {algorithm} --out last.ref", under=tracer)
    calls = (tool.folder / "calls").read_text()
    assert calls.count("openat") > 10
    assert calls.count('.key"') <= 1
