"""Through OpenSSL, each success is true and each failure names its cause."""

import hashlib
import hmac
import re
import shutil
import sys
from pathlib import Path

import pytest

from lab import ROOT, run
from machine import need
from openssl_tool import OpenSsl, prehash_name

FAST, PREHASH = "SLH-DSA-SHA2-128f", "SLH-DSA-SHA2-128f-WITH-SHA256"
SELF_SIGNED = "req -x509 -noenc -keyout a.key -subj /CN=a -out a.crt -newkey"
CA = """[ca]
default_ca = issuer
[issuer]
certificate = a.crt
private_key = a.key
database = index.txt
serial = serial
new_certs_dir = .
default_md = default
default_days = 1
unique_subject = no
policy = any_name
[any_name]
commonName = supplied
"""


def set_up_ca(openssl, algorithm):
    openssl(SELF_SIGNED, algorithm)
    for name, text in {"ca.cnf": CA, "index.txt": "", "serial": "1000\n"}.items():
        (openssl.folder / name).write_text(text)
    openssl(f"req -new -newkey {FAST} -noenc -keyout b.key -subj /CN=b -out b.csr")


@pytest.mark.parametrize(
    "check",
    [
        "pieces_and_a_last_part_are_one_message",
        "a_digest_has_the_keys_function_and_length",
        "a_rejected_parameter_stays_rejected",
        "no_structure_means_pkcs8",
        "tls_leaves_the_identifiers_alone",
        "only_secrets_lie_in_the_secure_heap",
    ],
)
def test_through_evp(openssl, check):
    openssl.program("checks", check)


@pytest.mark.parametrize("openssl", ["3.2", "3.4", "3.5", "3.6", "4.0"], indirect=True)
@pytest.mark.parametrize(
    "check",
    ["a_client_may_list_schemes_for_certificates", "a_programs_own_query_leaves_us_preferred"],
)
def test_through_tls(openssl, check):
    openssl.program("checks", check)


@pytest.mark.parametrize("name", ["SHA2-128f", "SHA2-192f", "SHAKE-128f", "SHAKE-192f"])
def test_a_pre_hash_key_signs_a_digest_made_elsewhere(openssl, name):
    folder, algorithm = openssl.folder, prehash_name(name)
    function = hashlib.new(algorithm.split("-")[-1].lower().replace("shake", "shake_"), b"hello")
    size = 32 if "128" in name else 64
    digest = function.digest(size) if "SHAKE" in name else function.digest()
    for file, data in {"message": b"hello", "digest": digest, "short": digest[:-1]}.items():
        (folder / file).write_bytes(data)
    openssl(SELF_SIGNED, algorithm)
    sign = "pkeyutl -sign -inkey a.key -pkeyopt deterministic:1"
    openssl(f"{sign} -in digest -out signature")
    whole = openssl(f"{sign} -rawin -in message", text=False).stdout
    assert whole == (folder / "signature").read_bytes()
    assert whole == openssl("dgst -sign a.key -sigopt deterministic:1 message", text=False).stdout
    verify = "pkeyutl -verify -certin -inkey a.crt -sigfile signature"
    openssl(f"{verify} -in digest")
    assert "Failure" in openssl.error(f"{verify} -rawin -in digest")
    for command in (sign, verify):
        assert f"digest of {size} bytes" in openssl.error(f"{command} -in short")
        assert "takes a digest by" in openssl.error(
            f"{command} -in digest -pkeyopt digest:SHA3-256"
        )
    openssl("verify -check_ss_sig -CAfile a.crt a.crt")


def test_dgst_streams_with_a_pre_hash_key(openssl):
    with (openssl.folder / "large").open("wb") as large:
        large.truncate(20 << 20)
    (openssl.folder / "digest").write_bytes(hashlib.sha256(bytes(20 << 20)).digest())
    openssl(f"genpkey -algorithm {PREHASH} -out a.key")
    openssl("dgst -sign a.key -out signature large")
    openssl("dgst -prverify a.key -signature signature large")
    openssl("pkeyutl -verify -inkey a.key -sigfile signature -in digest")


def test_a_pre_hash_key_issues_and_labels_no_hash_wrongly(openssl):
    set_up_ca(openssl, PREHASH)
    for option in ("", "-md sha512"):
        openssl(f"ca -config ca.cnf -batch -in b.csr -out b.crt {option}")
        openssl("verify -CAfile a.crt b.crt")
    if openssl.version < (3, 2):
        return
    sign = (
        "cms -sign -binary -nodetach -outform DER -signer a.crt -inkey a.key -in ca.cnf -out signed"
    )
    refusal = openssl(f"{sign} -noattr -md sha3-256", check=False)
    assert refusal.returncode != 0
    assert "not SHA3-256" in refusal.stderr
    for options in ("-noattr -md sha256", "-md sha256", "-md sha512"):
        openssl(f"{sign} {options}")
        assert openssl("cms -verify -binary -inform DER -CAfile a.crt -in signed").stdout == CA


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"HASHGROVE_THREADS": "many"}, "invalid setting"),
        ({"HASHGROVE_BACKEND": "service", "HASHGROVE_SERVICE": "absent"}, "not listening"),
    ],
)
def test_a_failure_to_verify_is_no_bad_signature(openssl, settings, cause):
    openssl.program("checks", "a_failure_to_verify_is_negative", cause, env=settings)
    set_up_ca(openssl, "ED25519")
    # OpenSSL's own `ca` passes over a request whatever the reason, and ends with 0.
    report = openssl("ca -config ca.cnf -batch -in b.csr", env=settings, check=False).stderr
    assert "Signature verification problems" in report
    assert cause in report


def test_a_wrong_setting_stops_a_private_key_from_loading(openssl):
    openssl(SELF_SIGNED, FAST)
    wrong = {"HASHGROVE_THREADS": "many"}
    assert "threads = 'many'" in openssl.error("pkey -in a.key -noout", env=wrong)
    with pytest.raises(RuntimeError, match=r"PEM_read_bio_PrivateKey: .*threads = 'many'"):
        openssl.program("checks", "a_reference_signs_and_gives_no_secret", "a.key", env=wrong)
    openssl("x509 -in a.crt -noout -text", env=wrong)


def choose_generator(openssl, name):
    text = openssl.config.read_text().replace("[openssl_init]", "[openssl_init]\nrandom = random")
    openssl.config.write_text(f"{text}[random]\nrandom = {name}\n")


def test_the_configured_generator_is_used(openssl):
    openssl(f"genpkey -algorithm {FAST} -out a.key")
    choose_generator(openssl, "NO-SUCH-DRBG")
    assert "random generator failed" in openssl.error(f"genpkey -algorithm {FAST}")
    assert "random generator failed" in openssl.error("dgst -sign a.key a.key")
    openssl("dgst -sign a.key -sigopt deterministic:1 -out signature a.key")


@pytest.mark.parametrize(("host", "module"), [("system", "4.0"), ("4.0", "system")])
def test_a_module_for_another_release_follows_its_host(tmp_path, host, module):
    openssl = OpenSsl(host, tmp_path)
    shutil.copy(OpenSsl(module, tmp_path).config, openssl.config)
    openssl.program("checks", "the_functions_are_those_of_the_hosts_release")
    openssl(SELF_SIGNED, FAST)
    openssl("verify -check_ss_sig -CAfile a.crt a.crt")
    openssl.assert_hashgrove_runs("dgst -sign a.key a.key")
    choose_generator(openssl, "NO-SUCH-DRBG")
    assert "random generator failed" in openssl.error(f"genpkey -algorithm {FAST}")


def test_others_variables_are_ignored_and_slips_are_not(system):
    generate = f"genpkey -algorithm {FAST}"
    others = ["PORT", "PORT_80_TCP_ADDR", "SERVICE_HOST", "SERVICE_PORT", "VERSION", "HOME"]
    system(generate, env={f"HASHGROVE_{name}": "tcp://10.0.0.1:80" for name in others})
    for slip in ("MASKNIG", "MASK", "FAULTCHECK", "BACK_END", "KEY", "KYES", "SERVICE_USER"):
        assert f"unknown name '{slip.lower()}'" in system.error(
            generate, env={f"HASHGROVE_{slip}": "on"}
        )


def test_a_key_in_ber_is_read(openssl):
    openssl(f"genpkey -algorithm {FAST} -outform DER -out key.der")
    der = (openssl.folder / "key.der").read_bytes()
    version, oid, secret = der[2:5], der[7:18], der[20:]
    pieces = b"\x24\x80\x04\x10" + secret[:16] + b"\x04\x30" + secret[16:] + b"\0\0"
    for ber in (
        b"\x30\x80" + der[2:] + b"\0\0",
        b"\x30\x80" + version + b"\x30\x80" + oid + b"\0\0" + pieces + b"\0\0",
        b"\x30\x83\0\0" + der[1:],
    ):
        (openssl.folder / "key.ber").write_bytes(ber)
        assert openssl("pkey -inform DER -in key.ber -outform DER", text=False).stdout == der
        (openssl.folder / "key.ber").write_bytes(ber[:-1])
        assert "cut short" in openssl.error("pkey -inform DER -in key.ber")


def test_a_long_blank_file_is_read_once(openssl):
    """Stock OpenSSL would take hours."""
    blank = b"\n" * (2 << 20)
    (openssl.folder / "blank.pem").write_bytes(blank)
    assert "only white space" in openssl.error("pkey -in blank.pem", timeout=120)
    openssl(SELF_SIGNED, "ED25519")
    with (openssl.folder / "a.crt").open("ab") as certificate:
        certificate.write(blank)
    openssl("verify -CAfile a.crt -untrusted a.crt a.crt", timeout=120)


def test_the_printed_configuration_breaks_no_other_key(openssl):
    openssl("req -new -newkey rsa -noenc -keyout a.key -subj /CN=a -out a.csr")
    openssl("x509 -req -in a.csr -key a.key -out a.crt")
    stock = Path("/etc/ssl" if openssl.release == "system" else openssl.libraries.parent / "ssl")
    merged = openssl.folder / "merged.cnf"
    merged.write_text(f".include {openssl.config}\n{need(stock / 'openssl.cnf').read_text()}")
    openssl.env["OPENSSL_CONF"] = str(merged)
    openssl("x509 -req -in a.csr -key a.key -out a.crt")
    openssl(SELF_SIGNED, "ED25519")
    openssl("ts -query -tspolicy tsa_policy1 -data a.crt -out query")
    openssl.assert_hashgrove_runs(f"genpkey -algorithm {FAST}")


def test_php_makes_keys_under_the_printed_configuration(system):
    script = "exit(openssl_pkey_new(['private_key_type' => OPENSSL_KEYTYPE_RSA]) ? 0 : 1);"
    run(need(Path("/usr/bin/php")), "-r", script, env=system.env)


def test_a_setting_appended_to_the_printed_configuration_counts(openssl):
    with openssl.config.open("a") as config:
        config.write("masking = on\n")
    assert "only SHAKE" in openssl.error(SELF_SIGNED, FAST)


def test_an_installation_finds_the_openssl_it_was_built_with(tmp_path):
    build = OpenSsl("4.0", tmp_path).hashgrove.parents[1]
    run("cmake", "--install", build, "--prefix", tmp_path / "usr", "--component", "runtime")
    installed = tmp_path / "usr/bin/hashgrove"
    (tmp_path / "installed.cnf").write_text(run(installed, "config").stdout)
    run(installed, "info", "--check", env={"OPENSSL_CONF": str(tmp_path / "installed.cnf")})


def test_the_message_self_test_has_the_standards_answers():
    data, expected = bytes(range(256)), []
    for shake in (False, True):
        for n, m in ((16, 34), (24, 42), (32, 49)):
            prf_key, public = data[n : 2 * n], data[2 * n : 4 * n]
            message, entropy = b"\0\3" + data[:3] + data, data[128 : 128 + n]
            if shake:
                r = hashlib.shake_256(prf_key + entropy + message).digest(n)
                digest = hashlib.shake_256(r + public + message).digest(m)
            else:
                name = "sha256" if n == 16 else "sha512"
                r = hmac.digest(prf_key, entropy + message, name)[:n]
                seed = r + public[:n] + hashlib.new(name, r + public + message).digest()
                blocks = [hashlib.new(name, seed + i.to_bytes(4, "big")).digest() for i in (0, 1)]
                digest = b"".join(blocks)[:m]
            checksum = 0xCBF29CE484222325
            for byte in r + digest:
                checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
            expected.append(f"{checksum:#018x}")
    table = re.search(
        r"kChecksums.*?;", (ROOT / "provider/engine/job_preparer.cpp").read_text(), re.S
    )
    assert re.findall(r"0x\w+", table.group()) == expected


def peak_kib(openssl, *words):
    """Through a small process, since a child's peak starts at its parent's size."""
    script = (
        "import os, sys; _, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], "
        "sys.argv[1:]), 0); print(usage.ru_maxrss); sys.exit(status != 0)"
    )
    command = [sys.executable, "-S", "-c", script, "openssl", *words]
    return int(run(*command, env=openssl.env, cwd=openssl.folder).stdout)


@pytest.mark.parametrize("count", [300, pytest.param(1600, marks=pytest.mark.full)])
def test_a_long_run_of_ca_grows_only_by_its_certificates(system, count):
    """`ca` keeps each certificate, with its 17 KB signature, until the end."""
    set_up_ca(system, FAST)
    system("req -new -newkey ED25519 -noenc -keyout b.key -subj /CN=b -out b.csr")
    command = "ca -config ca.cnf -batch -notext -out /dev/null -infiles"
    few, many = (peak_kib(system, *command.split(), *["b.csr"] * n) for n in (20, count))
    assert many - few < 1536 + 20 * count, (few, many)


def instructions(openssl, words):
    out = f"--callgrind-out-file={openssl.folder / 'callgrind.out'}"
    command = [need(Path("/usr/bin/valgrind")), "--tool=callgrind", out, "openssl", *words.split()]
    result = run(*command, env=openssl.env)
    return int(re.search(r"Collected : (\d+)", result.stderr).group(1))


@pytest.mark.parametrize(
    ("release", "words", "limit"),
    [
        ("3.6", "version", 1.5),
        ("system", "crl2pkcs7 -nocrl -certfile /etc/ssl/certs/ca-certificates.crt", 2.2),
    ],
)
def test_other_programs_pay_little(tmp_path, release, words, limit):
    """Counts of instructions do not depend on the machine's load."""
    ours, stock = (OpenSsl(release, tmp_path, stock=way) for way in (False, True))
    assert instructions(ours, words) < limit * instructions(stock, words)
