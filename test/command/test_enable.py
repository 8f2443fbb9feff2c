"""hashgrove enable and disable, on copies of a configuration."""

import os
import re
import stat
import subprocess
from pathlib import Path

import pytest

from lab import HASHGROVE, run
from machine import need, need_root
from openssl_tool import OpenSsl

LEGACY = """openssl_conf = start
[start]
providers = listed
alg_section = algorithms
ssl_conf = ssl
[listed]
default = first
legacy = second
[first]
activate = 1
[second]
activate = 1
[algorithms]
default_properties = ?fips=no
[ssl]
system_default = tls
[tls]
MinProtocol = TLSv1.3
"""
IMPLICIT_DEFAULT = """openssl_conf = openssl_init
config_diagnostics = 1
[openssl_init]
providers = provider_sect
[provider_sect]
default = default_sect
[default_sect]
# activate = 1
"""
BOM = b"\xef\xbb\xbf"
STARTS = {
    "Debian's": Path("/etc/ssl/openssl.cnf").read_bytes(),
    "empty": b"",
    "legacy": LEGACY.encode(),
    "another's query": LEGACY.replace("?fips=no", "?provider!=legacy").encode(),
    "implicit default": IMPLICIT_DEFAULT.encode(),
    "no query, from Windows": BOM + IMPLICIT_DEFAULT.replace("\n", "\r\n").encode(),
    "from Windows": BOM + LEGACY.strip().replace("\n", "\r\n").encode(),
}


def hashgrove(openssl, *words, check=True):
    return run(openssl.hashgrove, *words, env=openssl.env, check=check)


def providers(openssl):
    return set(re.findall(r"^  (\w+)$", openssl("list -providers").stdout, re.MULTILINE))


@pytest.mark.parametrize("release", ["system", "3.5"])
@pytest.mark.parametrize("start", STARTS)
def test_enable_keeps_what_is_there_and_disable_restores_it(release, start, tmp_path):
    openssl = OpenSsl(release, tmp_path)
    openssl.config.write_bytes(STARTS[start])
    before = providers(openssl)
    hashgrove(openssl, "enable")
    enabled = openssl.config.read_bytes()
    assert STARTS[start].removeprefix(BOM) in enabled
    assert enabled.startswith(BOM) == STARTS[start].startswith(BOM)
    assert providers(openssl) == before | {"hashgrove"}
    openssl.assert_hashgrove_runs("genpkey -algorithm SLH-DSA-SHA2-128f")
    openssl("genpkey -algorithm ED25519")
    assert "already" in hashgrove(openssl, "enable").stdout
    assert openssl.config.read_bytes() == enabled
    for _ in range(2):
        hashgrove(openssl, "disable")
        assert openssl.config.read_bytes() == STARTS[start]


def test_links_modes_and_includes_survive(system, tmp_path):
    real, included = tmp_path / "real.cnf", tmp_path / "included.cnf"
    included.write_text(LEGACY)
    real.write_text(f".include {included}\n")
    real.chmod(0o640)
    system.config.unlink()
    system.config.symlink_to(real)
    hashgrove(system, "enable")
    assert system.config.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert "?fips=no,?provider=hashgrove" in real.read_text()
    assert providers(system) == {"default", "legacy", "hashgrove"}


def test_later_edits_outlive_both_commands(system):
    del system.env["HASHGROVE_KEYS"]
    system.config.write_text(IMPLICIT_DEFAULT)
    hashgrove(system, "enable", "--service", "--set", "profile=/a $b#c")
    with system.config.open("a") as config:
        config.write("threads = 3\n[provider_sect]\nlegacy = old\n[old]\nactivate = 1\n")
    hashgrove(system, "enable", "--set", "service=")
    report = hashgrove(system, "info", "--check").stdout
    for line in ("threads +3", r"profile +/a \$b#c", "keys +/var/lib/", r"service +\(not set"):
        assert re.search(f"^  {line}", report, re.MULTILINE)
    hashgrove(system, "disable")
    assert providers(system) == {"default", "legacy"}


def test_a_module_that_has_gone_leaves_openssl_working(system):
    system.config.write_text(IMPLICIT_DEFAULT)
    hashgrove(system, "enable")
    system.config.write_text(system.config.read_text().replace("hashgrove.so", "gone.so"))
    system("genpkey -algorithm ED25519")
    result = hashgrove(system, "info", "--check", check=False)
    assert result.returncode == 1
    assert "gone.so does not exist" in result.stdout
    hashgrove(system, "enable")
    hashgrove(system, "info", "--check")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (LEGACY + "[unclosed\n", [], "error on line 19"),
        (LEGACY.replace("?fips=no", "provider=default"), [], "would not work"),
        (LEGACY.replace("default = first", "fips = first"), [], "FIPS"),
        (LEGACY + "[hashgrove_sect]\nthreds = 2\n", [], "unknown name 'threds'"),
        (LEGACY, ["--set", "threads=0"], "threads = '0'"),
        (LEGACY, ["--only", "haproxy"], "--only takes nginx"),
    ],
)
def test_a_result_that_would_not_work_replaces_nothing(system, text, options, cause):
    system.config.write_text(text)
    result = hashgrove(system, "enable", *options, check=False)
    assert (result.returncode, system.config.read_text()) == (2, text)
    assert cause in result.stderr
    assert list(system.folder.iterdir()) == [system.config]


QUERY = "default_properties = ?fips=no"
NGINX_IN_FIPS_MODE = (
    f"nginx = own\n{LEGACY}[own]\nalg_section = strict\n[strict]\nfips_mode = yes\n"
)
FIPS_MODES = {
    "fips_mode": LEGACY.replace(QUERY, "fips_mode = yes"),
    "after a query": LEGACY.replace(QUERY, f"{QUERY}\nfips_mode = true"),
    "a query": LEGACY.replace("?fips=no", "?a=b, FIPS = yes"),
    "included": LEGACY + ".include included.cnf\n",
    "a second module": LEGACY + "[start]\nalg_section.2 = more\n[more]\nfips_mode = yes\n",
    "a missing provider": LEGACY.replace(QUERY, "fips_mode = yes").replace("legacy =", "gone ="),
    "nginx's own": NGINX_IN_FIPS_MODE,
}


@pytest.mark.parametrize("release", ["system", "3.5"])
@pytest.mark.parametrize("way", FIPS_MODES)
def test_fips_mode_is_never_turned_off(release, way, tmp_path):
    openssl = OpenSsl(release, tmp_path)
    openssl.env["OPENSSL_CONF_INCLUDE"] = str(tmp_path)
    (tmp_path / "included.cnf").write_text("[algorithms]\nfips_mode = yes\n")
    openssl.config.write_text(FIPS_MODES[way])
    for options in ([], ["--only", "nginx"]):
        result = hashgrove(openssl, "enable", *options, check=False)
        assert (result.returncode, openssl.config.read_text()) == (2, FIPS_MODES[way])
        assert "in FIPS mode. Hashgrove is not a validated module" in result.stderr


def test_enable_tells_if_its_earlier_lines_undo_fips_mode(system):
    system.config.write_text(LEGACY)
    hashgrove(system, "enable")
    system.config.write_text(system.config.read_text().replace(QUERY + "\n", "fips_mode = yes\n"))
    assert "run `hashgrove disable`" in hashgrove(system, "enable", check=False).stderr
    hashgrove(system, "disable")
    assert system.config.read_text() == FIPS_MODES["fips_mode"]


@pytest.mark.parametrize("release", ["system", "3.5"])
@pytest.mark.parametrize("line", ["fips_mode = yes", "default_properties = fips=yes"])
def test_fips_mode_can_be_turned_on_afterwards(release, line, tmp_path):
    openssl = OpenSsl(release, tmp_path)
    openssl.config.write_text(IMPLICIT_DEFAULT)
    hashgrove(openssl, "enable")
    enabled = openssl.config.read_text()
    fips = f"[openssl_init]\nalg_section = algorithm_sect\n[algorithm_sect]\n{line}\n"
    for text in (enabled.replace("[openssl_init]\n", fips + "[openssl_init]\n", 1), enabled + fips):
        openssl.config.write_text(text)
        assert "unsupported" in openssl.error("genpkey -algorithm ED25519")
        assert "in FIPS mode" in hashgrove(openssl, "enable", check=False).stderr


@pytest.mark.parametrize(("flag", "status"), [(0, 0), (1, 2)])
def test_the_kernels_fips_flag_counts(system, flag, status):
    need_root()
    system.config.write_text(LEGACY)
    script = (
        "mount -t tmpfs none /proc/sys; mkdir /proc/sys/crypto\n"
        f'echo {flag} > /proc/sys/crypto/fips_enabled; "$0" enable'
    )
    result = run("unshare", "--mount", "sh", "-ec", script, HASHGROVE, env=system.env, check=False)
    assert result.returncode == status, result.stderr
    assert ("the kernel is in FIPS mode" in result.stderr) == bool(flag)
    assert (system.config.read_text() == LEGACY) == bool(flag)


@pytest.mark.parametrize("options", [[], ["--only", "nginx"]])
@pytest.mark.parametrize(
    ("module", "query"),
    [
        ("alg_section", "?fips=yes,provider!=legacy"),
        ("alg_section", "-fips, ?vendor.provider=\\'a b\\'"),
        ("alg_section.1", "provider!=legacy"),
        ("alg", "provider!=legacy"),
    ],
)
def test_the_query_in_force_is_kept_whole(options, module, query, tmp_path):
    openssl = OpenSsl("3.5", tmp_path)
    text = LEGACY.replace("alg_section", module).replace("?fips=no", query)
    openssl.config.write_text(text)
    hashgrove(openssl, "enable", *options)
    added = openssl.config.read_text().removeprefix(text)
    ours = "" if "legacy" in query else ",?provider=hashgrove"
    last = re.findall(r'^default_properties = "?(.*?)"?  #', added, re.MULTILINE)[-1]
    assert last == query.replace("\\", "") + ours + ",?hashgrove.preferred=yes"
    assert (
        openssl("mac -digest MD4 -macopt key:a HMAC", input="", check=False).returncode == 0
    ) == bool(ours)


def test_runs_at_once_take_turns(system):
    system.config.write_text(LEGACY)
    commands = [[HASHGROVE, "enable", f"--set={name}=7"] for name in ("threads", "cache_mib")]
    runs = [
        subprocess.Popen(words, env=system.env, stdout=subprocess.DEVNULL) for words in commands
    ]
    assert [process.wait() for process in runs] == [0, 0]
    assert system.config.read_text().count(" = 7") == 2


def test_only_nginx(tls):
    certificate = tls.certificate("SHA2-128f")
    openssl = OpenSsl("3.6", tls.folder)
    openssl.config.write_text(LEGACY)
    hashgrove(openssl, "enable", "--only", "nginx")
    enabled = openssl.config.read_text()
    assert "already" in hashgrove(openssl, "enable", "--only", "nginx").stdout
    assert "ssl_conf = ssl" in enabled.removeprefix(LEGACY)
    assert providers(openssl) == {"default", "legacy"}
    assert "for nginx alone" in hashgrove(openssl, "info", "--check").stdout
    env = {**os.environ, "OPENSSL_CONF": str(openssl.config)}
    with tls.nginx(certificate, env, binary=need(tls.prefix / "sbin/nginx")) as nginx:
        assert tls.load(nginx.port, certificate, 0, 1, 1)["handshakes"] == 1
    hashgrove(openssl, "disable")
    assert openssl.config.read_text() == LEGACY


def test_info_check_fails_unless_the_service_signs(lab):
    env = lab.environment(service=lab.socket, syslog="off")
    absent = run(HASHGROVE, "info", "--check", env=env, check=False)
    assert absent.returncode == 1
    assert "the CPU signs in the service's place" in absent.stdout
    with lab.service():
        assert "on the service back end" in run(HASHGROVE, "info", "--check", env=env).stdout


def test_info_says_whether_tls_can_work(tls, system):
    assert re.search("TLS +yes", run(HASHGROVE, "info", env=tls.env).stdout)
    answer = "yes" if system.version >= (3, 2) else "no: .* 3.2"
    assert re.search(f"TLS +{answer}", hashgrove(system, "info").stdout)
