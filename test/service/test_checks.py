"""Checks that fail before a reload does: info --check, serve --check and nginx -t."""

import os
import shutil

import pytest

from key_tool import LMS
from lab import BUILD, HASHGROVE, NGINX_MODULE, SYSTEM_NGINX, run
from machine import need, need_root
from service_site import AS_NOBODY, Site, serving


@pytest.fixture
def site(lab):
    need_root()
    for folder in ("bin", "lib/ossl-modules"):
        shutil.copytree(BUILD / folder, lab.folder / "copy" / folder)
    return Site(lab)


def as_nobody(site, *words, **settings):
    command = site.lab.folder / "copy/bin/hashgrove"
    config = site.lab.folder / "nobody.cnf"
    options = [f"--set={name}={value}" for name, value in settings.items()]
    config.write_text(run(command, "config", *options).stdout)
    env = {"OPENSSL_CONF": str(config)}
    return run(command, *words, cwd=site.lab.folder, env=env, check=False, timeout=60, **AS_NOBODY)


def test_info_says_why_a_key_cannot_sign_and_what_mends_it(site):
    def report(status=1):
        result = as_nobody(site, "info", "--check", "--key", "key.pem", service=site.lab.socket)
        assert result.returncode == status, result
        return result.stdout

    key = site.new_key().hex()
    assert "start the service" in report()
    with serving(site, "--allow=daemon"):
        assert "give the service --allow-tls" in report()
    with serving(site, "--allow-tls=nobody"):
        assert "hashgrove key allow" in report()
        site.command("key", "allow", key, "--allow-tls=nobody", env=site.holder)
        assert "signs through Hashgrove: yes" in report(0)
        site.command("key", "delete", key, env=site.holder)
        assert "does not have this key" in report()


def test_info_spends_no_index(site):
    site.new_key(LMS)
    site.command("info", "--check", "--key", "key.pem", env=site.holder)
    with site.serving():
        site.command("info", "--check", "--key", "key.pem")
    assert site.listed()[0]["left"] == 32


def under_policy(tls, line, included=False):
    """An environment whose configuration has this line for all TLS, and the file that holds it."""
    config, policy = tls.folder / "system.cnf", tls.folder / "policy.cnf"
    policy.write_text(line + "\n")
    sections = "[init]\nssl_conf = ssl\n[ssl]\nsystem_default = policy\n[policy]\n"
    config.write_text(
        f"openssl_conf = init\n{sections}{f'.include {policy}' if included else line}\n"
    )
    return {**tls.env, "OPENSSL_CONF": str(config)}, policy if included else config


@pytest.mark.parametrize(
    ("schemes", "included"),
    [
        ("ECDSA+SHA256:RSA-PSS+SHA256", False),
        ("ECDSA+SHA384:ed25519:rsa_pss_rsae_sha256", True),  # as Fedora has it
        ("?mldsa65:ed448", False),
    ],
)
def test_a_system_wide_list_of_schemes_is_named_with_its_cure(tls, schemes, included):
    env, policy = under_policy(tls, f"SignatureAlgorithms = {schemes}", included)
    cause = "SignatureAlgorithms has no SLH-DSA scheme"
    assert cause in run(HASHGROVE, "enable", env=env).stderr
    result = run(HASHGROVE, "info", "--check", env=env, check=False)
    assert result.returncode == 1
    assert cause in result.stdout
    cure = result.stdout.split("as in ")[1].strip()
    policy.write_text(policy.read_text().replace(schemes, schemes + cure))
    run(HASHGROVE, "info", "--check", env=env)


def test_so_is_a_policy_without_tls_1_3(tls):
    env, _ = under_policy(tls, "MaxProtocol = TLSv1.2")
    assert "no TLS handshake works" in run(HASHGROVE, "enable", env=env).stderr
    result = run(HASHGROVE, "info", "--check", env=env, check=False)
    assert (result.returncode, "allow TLS 1.3" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--allow-tls nobody", 0, "are sound"),
        ("", 1, "allows nobody, and the service does not"),
        ("--allow postfx", 2, "postfx"),
        ("--allow-tls nobody,www-dta", 2, "www-dta"),
        ("--allow nobody --metrics 9464", 2, "expected ADDRESS:PORT"),
        ("--allow nobody --audit /absent/audit.log", 2, "/absent"),
    ],
)
def test_serve_checks_beside_a_running_service(site, options, status, message):
    site.new_key()
    site.command("key", "allow", "key.pem", "nobody", env=site.holder)
    with site.serving():
        words = ("serve", "--check", "--socket", site.lab.socket, *options.split())
        result = site.command(*words, env=site.holder, check=False)
        assert result.returncode == status, result
        assert message in result.stdout + result.stderr
        site.expect_signs()


@pytest.mark.parametrize("name", ["127.0.0.1:7443", "[::1]:7443", "signer.example:7443", ":7443"])
def test_a_network_address_is_no_socket(tmp_path, name):
    result = run(HASHGROVE, "serve", "--socket", name, cwd=tmp_path, check=False, timeout=60)
    assert result.returncode == 2
    assert "listens only on Unix sockets" in result.stderr
    assert "fleets" in result.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("mode", ["go=", "go=rX"])
def test_the_service_does_not_start_with_roots_store(site, mode):
    site.new_key()
    run("chmod", "-R", mode, site.lab.keys)
    result = as_nobody(site, "serve", "--socket", f"@hashgrove-{os.getpid()}", keys=site.lab.keys)
    assert result.returncode == 2
    assert "does not belong to the service's user, nobody" in result.stderr


def test_nor_with_one_whose_files_are_links_as_in_a_kubernetes_secret(site):
    site.new_key()
    keys = site.lab.keys
    files = list(keys.iterdir())
    (keys / "..data").mkdir(0o700)
    for file in files:
        file.rename(keys / "..data" / file.name)
        file.symlink_to(f"..data/{file.name}")
    words = ("serve", "--socket", site.lab.socket)
    result = site.command(*words, env=site.holder, check=False, timeout=20)
    assert (result.returncode, "is not a plain file" in result.stderr) == (2, True), result


def test_a_read_only_store_signs_with_fips_205_keys_alone(site):
    site.new_key(LMS)
    (site.lab.folder / "key.pem").rename(site.lab.folder / "lms.pem")
    site.new_key()
    keys = site.lab.keys
    script = f"mount --bind -o ro {keys} {keys}; mount --bind -o ro {keys}.witness {keys}.witness"
    site.lab.server_wrapper = ("unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh")
    with site.serving():
        site.expect_signs()
        refusal = site.command("sign", "--key", "lms.pem", "message", check=False)
        assert (refusal.returncode, "Read-only file system" in refusal.stderr) == (2, True), refusal
        site.expect_signs()


def test_nginx_t_fails_when_the_workers_could_not_sign(tls, site):
    need(NGINX_MODULE)
    certificate = tls.held(tls.certificate("SHA2-128f"))
    reference = certificate.with_suffix(".key")

    def complaint():
        config = tls.folder / f"nginx-{nginx.port}.conf"
        words = ("-t", "-p", tls.folder, "-c", config, "-e", nginx.log)
        result = run(SYSTEM_NGINX, *words, env=site.client, check=False)
        assert ("cannot sign for /CN=localhost" in result.stderr) == (result.returncode != 0), (
            result
        )
        return result.stderr if result.returncode else ""

    with tls.nginx(certificate, site.client, module=True) as nginx:
        assert complaint() == "", "nginx must be able to start before the service"
        with serving(site):
            assert "allows nobody, and the service does not" in complaint()
        with serving(site, "--allow-tls=nobody"):
            assert complaint() == ""
            assert tls.load(nginx.port, certificate, 0, 1, 2)["handshakes"] == 2
            site.command("key", "deny", reference, "nobody", env=site.holder)
            assert "may not sign with this key" in complaint()
            site.command("key", "delete", reference, env=site.holder)
            assert "does not have this key" in complaint()
