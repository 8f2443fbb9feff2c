"""How `hashgrove` reads its words."""

from key_tool import FAST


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
