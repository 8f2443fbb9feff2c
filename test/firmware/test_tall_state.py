"""Tall keys in the store: their counts, copies of them, and their stored nodes."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from key_tool import FAST, LMS, XMSS, KeyTool, being_written, run_on_a_terminal
from lab import cpu_seconds, run, wait_for

SEED = bytes(range(40)).hex()


@pytest.fixture
def tool(tool):
    tool.new(LMS)
    return tool


def test_a_key_gives_each_index_once_and_is_then_spent(tool, tmp_path):
    names = [f"file{i}" for i in range(31)]
    for name in names:
        (tmp_path / name).write_text(name)
    tool("sign --key key.ref", *names)
    tool("verify --key key.ref", *names)
    assert [(tmp_path / f"{name}.sig").read_bytes()[7] for name in names] == list(range(31))
    assert (tool.only_key()["left"], tool.only_key()["state"]) == (1, "ready")
    assert tool.index(env={"HASHGROVE_FAULT_CHECK": "on"}) == 31
    assert "is spent" in tool.error("sign --key key.ref --signature more file")
    assert not (tmp_path / "more").exists()
    assert (tool.only_key()["left"], tool.only_key()["state"]) == (0, "spent")
    tool("key adopt key.ref --count 0")
    assert "is spent" in tool.error("sign --key key.ref file")


def test_what_is_refused_beforehand_spends_no_index(tool):
    for words, cause in {
        "absent": "No such file",
        "keys": "Is a directory",
        "--signature absent/x file": "No such file",
        "--context v1 file": "no context",
        "--digest file": "pre-hash",
    }.items():
        assert cause in tool.error(f"sign --key key.ref {words}")
    masking = {"HASHGROVE_MASKING": "on"}
    assert "cannot be masked" in tool.error("sign --key key.ref file", env=masking)
    assert "cannot be masked" in tool.error(f"key new --algorithm {XMSS} --out x", env=masking)
    assert tool.index() == 0


@pytest.mark.parametrize(
    ("save", "restore"),
    [
        ("cp -a keys saved", "rm -r keys; mv saved keys"),
        ("cp -a keys saved", "cp -a saved/. keys"),
        ("cp -a keys saved", "cp -p saved/*.count keys"),
        ("tar cf saved.tar keys", "tar xf saved.tar"),
        ("tar cf saved.tar keys", "rm -r keys; tar xf saved.tar"),
        ("cp -al keys saved", "rm -r keys; mv saved keys"),
        ("cp -al keys saved", "mv saved/*.count keys"),
    ],
)
def test_a_restored_store_signs_only_once_it_is_adopted(tool, tmp_path, save, restore):
    tool.new(FAST, "plain.ref")
    assert tool.index() == 0
    run("sh", "-c", save, cwd=tmp_path)
    assert [tool.index(), tool.index()] == [1, 2]
    run(
        "sh",
        "-c",
        restore.replace("saved/*.count", "$(ls -t saved/*.count | head -1)"),
        cwd=tmp_path,
    )
    assert "hashgrove key adopt" in tool.error("sign --key key.ref file")
    assert sorted(key["state"] for key in tool.listed()) == ["copied", "ready"]
    tool.sign("plain.ref")
    tool("key adopt key.ref --skip 10")
    assert tool.index() == 13


def test_a_copy_refuses_while_the_original_goes_on_under_any_name(tool, tmp_path):
    shutil.copytree(tool.store, tmp_path / "copy")
    copy = KeyTool(tmp_path, "copy")
    assert "copied or restored" in copy.error("sign --key key.ref file")
    tool.store.rename(tmp_path / "moved")
    assert KeyTool(tmp_path, "moved").index() == 0
    assert "0 left" in copy(f"key adopt --force --skip {2**64 - 1}").stdout
    assert "is spent" in copy.error("sign --key key.ref file")


def test_a_lost_count_is_never_taken_for_zero(system, tmp_path):
    tool = KeyTool(tmp_path)
    generate = f"genpkey -algorithm HSS -pkeyopt set:{LMS} -pkeyopt hexseed:{SEED} -out key.ref"
    system(generate, env=tool.env)
    assert "made from a given seed" in tool.error("sign --key key.ref file")
    assert "no living record" in tool.error("key adopt key.ref --skip 0")
    tool("key adopt key.ref --count 0")
    assert tool.index() == 0
    for damage, index in ((lambda path: path.write_bytes(bytes(112)), 4), (Path.unlink, 8)):
        damage(tool.file("count"))
        system(generate, env=tool.env)
        assert "key store cannot be used" in tool.error("sign --key key.ref file")
        tool("key adopt key.ref --skip 3")
        assert tool.index() == index
    tool.file("count").unlink()
    shutil.rmtree(tmp_path / "keys.witness")
    assert "--count" in tool.error("key adopt key.ref --skip 3")
    tool("key adopt key.ref --count 20")
    assert tool.index() == 20


def test_a_seed_never_takes_an_index_again(system, tmp_path):
    tool = KeyTool(tmp_path)

    def generate(name):
        options = f"-pkeyopt set:{name} -pkeyopt hexseed:{SEED}"
        system(f"genpkey -algorithm HSS {options} -out key.ref", env=tool.env)
        if tool.listed()[0]["state"] == "copied":
            tool("key adopt key.ref --count 0")
        return tool.index()

    assert [generate(LMS), generate(LMS)] == [0, 1]
    tool("key delete key.ref")
    assert tool.listed() == []
    assert all(bytes.fromhex(SEED)[:24] not in data for data in tool.contents().values())
    assert generate(LMS) == 2
    # Another height or width has the same one-time keys.
    assert [generate(LMS.replace("H5", "H10")), generate(LMS.replace("W4", "W2"))] == [3, 4]


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
def test_a_kill_or_a_full_disk_at_any_point_repeats_no_index(tool, fault):
    tool.new(LMS.replace("H5", "H10"))
    indices, failures = [], 0
    for result in tool.with_faults("sign --key key.ref file", fault):
        failures += result.returncode != 0
        if result.returncode == 0:
            indices.append((tool.folder / "file.sig").read_bytes()[7])
        indices.append(tool.index())
    assert failures >= 5
    assert indices == sorted(set(indices))


def test_an_index_is_on_disk_before_its_signature_leaves(tool, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root sees the paths of a process that cannot be dumped")
    tracer = ["strace", "-fyo", "calls", "-etrace=fsync,fdatasync,renameat,write"]
    tool("sign --key key.ref --signature - file", under=tracer, text=False)
    calls = (tmp_path / "calls").read_text()
    steps = ("/keys.witness/", "/keys/unfinished>)", '.count")', "/keys>)", "/log>)", " write(1<")
    places = [calls.index(step) for step in steps]
    assert places == sorted(places)


@pytest.mark.parametrize("algorithm", [LMS.replace("H5", "H10"), XMSS])
def test_damaged_or_missing_nodes_are_built_again(tmp_path, algorithm):
    tool = KeyTool(tmp_path)
    tool.new(algorithm)
    nodes = tool.file("nodes")
    sound = nodes.read_bytes()
    for damaged in (None, b"", sound[:40], bytes(byte ^ 1 for byte in sound)):
        nodes.unlink() if damaged is None else nodes.write_bytes(damaged)
        tool.sign()
        assert nodes.read_bytes() == sound
    assert tool.only_key()["signatures"] == 4


def test_making_a_key_shows_progress_and_ctrl_c_leaves_nothing(system, tmp_path):
    tool = KeyTool(tmp_path)
    command = [system.hashgrove, *f"key new --algorithm {XMSS} --out key.ref".split()]
    status, shown = run_on_a_terminal(command, cwd=tmp_path, env=tool.env)
    assert status == 0
    assert b"% of the key's tree" in shown

    before = (tool.contents(), sorted(tmp_path.iterdir()))
    hours = "LMS_SHA256_M32_H25/LMOTS_SHA256_N32_W8"
    tool.env["HASHGROVE_BACKEND"] = "cpu"
    with tool.start(
        f"key new --algorithm {hours} --out long.ref",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_for(lambda: cpu_seconds(process.pid) > 0.2, "the work to start")
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
        finally:
            process.kill()
    assert (tool.contents(), sorted(tmp_path.iterdir())) == before


def test_large_files_and_pipes_take_little_memory(tool, tmp_path):
    with (tmp_path / "image").open("wb") as image:
        image.truncate(400 << 20)
    options = {"under": ["prlimit", f"--data={128 << 20}"], "env": {"HASHGROVE_THREADS": "2"}}
    with subprocess.Popen(["cat", tmp_path / "image"], stdout=subprocess.PIPE) as pipe:
        tool("sign --key key.ref --signature image.sig -", stdin=pipe.stdout, **options)
    tool("verify --key key.ref image", **options)


def test_a_file_that_changes_while_it_is_read_is_not_signed(tool, tmp_path):
    with being_written(tmp_path / "busy"):
        assert "changed while" in tool.error("sign --key key.ref busy")
    assert not (tmp_path / "busy.sig").exists()


def test_the_service_and_local_signers_share_one_count(lab):
    tool = KeyTool(lab.folder)
    tool.new(LMS)
    remote = {"HASHGROVE_SERVICE": str(lab.socket), "HASHGROVE_KEYS": "/nonexistent"}
    with lab.service(lab.environment(backend="cpu", keys=tool.store)):
        assert [tool.index(env=env) for env in (remote, {}, remote)] == [0, 1, 2]
        shutil.copytree(tool.store, lab.folder / "saved")
        assert tool.index(env=remote) == 3
        shutil.copytree(lab.folder / "saved", tool.store, dirs_exist_ok=True)
        assert "copied or restored" in tool.error("sign --key key.ref file", env=remote)
        tool("key adopt key.ref --skip 27")
        assert tool.index(env=remote) == 31
        assert "all its signatures" in tool.error("sign --key key.ref file", env=remote)
