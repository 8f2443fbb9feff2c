"""hashgrove info, config, bench and tune."""

import json
import re
import shutil
import sys
from xml.etree import ElementTree

import pytest

from lab import BUILD, HASHGROVE, ROOT, run
from machine import has_gpu
from openssl_tool import OpenSsl


def info(openssl, *options, **environment):
    return run(openssl.hashgrove, "info", *options, env={**openssl.env, **environment}, check=False)


def test_info_confirms_the_generated_config(system):
    result = info(system, "--check", HASHGROVE_THREADS="3")
    assert result.returncode == 0
    assert "signs through Hashgrove: yes, on the cpu back end" in result.stdout
    assert re.search(r"^  threads +3$", result.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("hashgrove = hashgrove_sect", "", "does not list the provider"),
        ("hashgrove.so", "missing.so", "missing.so does not exist"),
        (".so\nactivate = 1", ".so", "activate = 1"),
        ("[default_sect]\nactivate = 1", "[default_sect]", "activate the default provider"),
        ("?provider", "provider", "question mark"),
        ("[openssl_init]", "[openssl_init", "error on line"),
        ("[hashgrove_sect]", "[hashgrove_sect]\nthreds = 2", "unknown name 'threds'"),
    ],
)
def test_info_explains_a_broken_config(system, old, new, reason):
    text = system.config.read_text()
    assert old in text
    system.config.write_text(text.replace(old, new))
    result = info(system, "--check")
    assert result.returncode != 0
    assert "signs through Hashgrove: no" in result.stdout
    assert reason in result.stdout


def test_info_notices_when_stock_signs_silently(tmp_path):
    openssl = OpenSsl("4.0", tmp_path)
    openssl.config.write_text(openssl.config.read_text().replace("default_properties =", "#"))
    assert "another provider signs" in info(openssl).stdout


def test_info_reports_a_damaged_profile_and_a_failed_self_test(system):
    (system.folder / "profile.json").write_text("{")
    gpu = {
        "HASHGROVE_CUDA_MODULE": str(BUILD / "test/stand-in-gpu.so"),
        "HG_STAND_IN_MISCOUNTS": "1",
    }
    report = info(system, HASHGROVE_PROFILE=str(system.folder / "profile.json"), **gpu).stdout
    assert "is ignored, because it is damaged" in report
    assert "failed its known-answer test and is out of service" in report


def test_wrong_settings_fail_slh_dsa_and_nothing_else(openssl):
    generate = "genpkey -algorithm SLH-DSA-SHA2-128f"
    assert "auto, cpu, cuda, service" in openssl.error(generate, env={"HASHGROVE_BACKEND": "gpu"})
    assert "backend, isa, threads" in openssl.error(generate, env={"HASHGROVE_THREAD": "1"})
    with openssl.config.open("a") as config:
        config.write("cache = 1\n")
    assert "unknown name 'cache'" in openssl.error(generate)
    openssl("genpkey -algorithm ED25519")


def test_a_forced_gpu_never_falls_back(system):
    env = {"HASHGROVE_BACKEND": "cuda", "CUDA_VISIBLE_DEVICES": ""}
    error = system.error("genpkey -algorithm SLH-DSA-SHA2-128f", env=env)
    assert re.search("back end unavailable.*(NVIDIA driver|not installed)", error)


def test_config_quotes_paths_and_survives_windows_editors(system, tmp_path):
    moved = tmp_path / 'it\'s $HOME #1 "a\\b" é\nx'
    for folder in ("bin", "lib"):
        shutil.copytree(BUILD / folder, moved / folder, ignore=shutil.ignore_patterns("*cuda*"))
    text = run(moved / "bin/hashgrove", "config", "--set", "service=/ $a#b ").stdout
    system.config.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    system("genpkey -algorithm SLH-DSA-SHA2-128f")
    assert "  / $a#b \n" in info(system).stdout
    assert run(HASHGROVE, "config", "--set", "threads=0", check=False).returncode == 2


def test_bench_reports_each_load_and_draws_a_chart(tmp_path):
    openssl = OpenSsl("4.0", tmp_path)
    words = "bench --set SHA2-128f --backend stock,cpu --batch 1,5,async --seconds 0.01 --json"
    text = run(openssl.hashgrove, *words.split()).stdout
    rows = json.loads(text)["results"]
    assert {(row["backend"], row["api"]) for row in rows} == {
        ("stock", "evp"),
        ("cpu", "evp"),
        ("cpu", "c"),
        ("cpu", "async"),
    }
    assert len(rows) == 12
    assert all(row["per_second"] > 0 and row["cache_bytes"] == 0 for row in rows)
    assert all(row["limit_per_second"] > 0 for row in rows if row["backend"] == "cpu")
    (tmp_path / "report.json").write_text(text)
    chart = run(sys.executable, ROOT / "scripts/chart.py", tmp_path / "report.json").stdout
    assert "SHA2-128f" in "".join(ElementTree.fromstring(chart).itertext())


def test_bench_labels_a_warm_cache_and_a_buffer_and_refuses_nonsense():
    words = "bench --set sha2-128f --op sign --backend cpu --batch 1 --seconds 0.01 --warm 0.05"
    assert re.search(r"SHA2-128f +sign +cpu +evp +1 +warm", run(HASHGROVE, *words.split()).stdout)
    words = "bench --set sha2-128f --op verify --backend cpu --batch 3 --seconds 0.01 --buffer"
    assert re.search(r"verify +cpu +c\+buf +3", run(HASHGROVE, *words.split()).stdout)
    words = "bench --set sha2-128f --op sign --backend cpu --batch idle,flood --seconds 0.01"
    assert re.search(r"cpu +idle +1 .*\n.*cpu +flood +1 ", run(HASHGROVE, *words.split()).stdout)
    for option in ("--set=rsa", "--batch=0", "--batch=9999999", "--seconds=-1"):
        assert run(HASHGROVE, "bench", option, check=False).returncode == 2


def test_tune_saves_nothing_without_a_gpu(tmp_path):
    result = run(
        HASHGROVE, "tune", "--output", tmp_path / "profile.json", env={"CUDA_VISIBLE_DEVICES": ""}
    )
    assert "Nothing to tune" in result.stdout
    assert not list(tmp_path.iterdir())


def test_tune_saves_a_profile_that_info_finds(system):
    if not has_gpu():
        pytest.skip("no GPU")
    home = {"XDG_CONFIG_HOME": str(system.folder)}
    run(HASHGROVE, "tune", env=home)
    assert "hashgrove/profile.json is in force" in info(system, **home).stdout
