"""How `hashgrove` reads its words."""

import json
import re

from key_tool import FAST, LMS, XMSS
from python_package import hashgrove


def test_a_wrong_command_line_names_its_fault(tool):
    for words, cause in {
        "": "a subcommand is required",
        "key": "Run `hashgrove key --help`",
        "sing": "no command 'sing'",
        "key --json list": "no option '--json'",
        "info extra": "'extra' was not expected",
        "info --che": "no option '--che'",
        "info -check": "no option '-check'",
        "info -hx": "no option '-hx'",
        "info --check=no": "--check takes no value",
        "sign file": "--key is required",
        "sign --key a": "FILE is required",
        "sign file --key": "--key needs a value",
        "sign --key a --key=b file": "--key is given more than once",
        "sign --key a --context= --hex-context= file": "--context excludes --hex-context",
        "verify --key a --help": "--help stands alone",
        "status --json --prometheus": "--prometheus excludes --json",
        "serve --audit=": "--audit: it is empty",
        "key allow a": "USER is required",
        "key delete a b": "'b' was not expected",
        "key delete --key a b": "'b' was not expected",
        "key adopt --skip 0x10": "'0x10' is not a whole number",
        "key adopt --count 18446744073709551616": "is not a whole number",
        "bench --op sign,seal": "'seal' is not one of keygen, sign, verify",
        "bench --seconds nan": "'nan' is not a number from 0.001 to 600",
        "bench --warm 1s": "'1s' is not a number from 0 to 3600",
    }.items():
        assert cause in tool.error(words), words


def test_help_and_version_succeed(tool):
    assert tool("--version").stdout.startswith("hashgrove 0.")
    assert "\n  adopt " in tool("key -h").stdout
    assert "Usage: hashgrove sign --key KEY [OPTIONS] FILE...\n" in tool("sign --help").stdout
    assert "[1,64,peak]" in tool("bench --batch 7 --help").stdout


def test_a_list_may_be_spelt_in_several_ways(tool):
    tool.new(FAST, "key.ref")
    tool.env["POSIXLY_CORRECT"] = "1"
    for words in (
        "key.ref 7001 7002",
        "key.ref 7001,7002,",
        "--user 7001 --user=7002 key.ref",
        "7001 --key key.ref -- 7002",
    ):
        tool(f"key allow {words}")
        listing = tool("key list").stdout
        assert "7001" in listing
        assert "7002" in listing
        tool(f"key deny {words}")
        assert "7001," not in tool("key list").stdout
    config = tool("config --set threads=3 cache_mib=4 --set profile=/a,b").stdout
    assert "threads = 3\ncache_mib = 4\nprofile = /a,b\n" in config


def test_an_unknown_word_is_named_with_the_nearest(tool):
    tool.new(FAST, "release.ref")
    for words, nearest in {
        "sing": "sign",
        "verfy": "verify",
        "algo": "algorithms",
        "list": "key list",
        "key lsit": "list",
        "sign --kye a b": "--key",
        "info --che": "--check",
        "key public release --format lsm": "lms",
        "key show relase": "release",
        "key new --out a --algorithm SLH-DSA-SHA2-128": "SLH-DSA-SHA2-128s",
        "key new --out a --algorithm shake-256g": "SLH-DSA-SHAKE-256s",
        "key new --out a --algorithm XMSS_SHA2_10_256": "XMSS-SHA2_10_256",
        "config --set treads=1": "threads",
    }.items():
        assert f"did you mean {nearest}?" in tool.error(words), words
    assert "did you mean" not in tool.error("xylophone")


def test_each_help_has_an_example_that_the_command_understands(tool):
    paths, examples = [""], []
    for path in paths:
        before, example = tool(f"{path} --help").stdout.split("\nExample:\n")
        assert f"hashgrove {path}".strip() in example
        subcommands = before.partition("Subcommands:")[2]
        paths += [f"{path} {name}".strip() for name in re.findall(r"(?m)^  (\w+)", subcommands)]
        examples += [(path, line) for line in example.splitlines() if not subcommands]
    assert len(paths) > 25
    for path, line in examples:
        known = tool(f"{path} --help").stdout.partition("Example:")[0]
        assert all(
            f"{option} " in known or f"{option}]" in known
            for option in re.findall(r"--[a-z-]+", line)
        ), line


def test_algorithms_lists_what_key_new_makes(tool):
    rows = {row["name"]: row for row in json.loads(tool("algorithms --json").stdout)}
    assert [line.split()[0] for line in tool("algorithms").stdout.splitlines()[1:123]] == list(rows)
    for name, tls in ((FAST, True), (f"{FAST}-WITH-SHA256", False), (LMS, False), (XMSS, False)):
        tool.new(name)
        key = json.loads(tool("key show key.ref --json").stdout)
        assert rows[name]["public_key_bytes"] == len(key["public_key"]) // 2
        assert rows[name]["signature_bytes"] == len(tool.sign())
        assert (rows[name]["signatures"], rows[name]["tls"]) == (key["left"], tls)


def test_info_in_json(tool, system):
    report = json.loads(tool("info --json --check", env=system.env).stdout)
    assert report["signs"] and report["cpu"]["self_test"] == "passed"
    assert (report["settings"]["fault_check"], report["settings"]["service"]) == ("on", None)
    assert tool("--version").stdout == f"hashgrove {report['version']}\n"
    assert report["version"] == hashgrove.__version__
    report = json.loads(
        tool("info --json --check", env={"OPENSSL_CONF": "/dev/null"}, status=1).stdout
    )
    assert not report["signs"] and "hashgrove enable" in report["to_mend_it"]
