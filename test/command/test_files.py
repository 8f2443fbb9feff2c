"""hashgrove sign and hashgrove verify."""

import os

import pytest

from key_tool import being_written, run_on_a_terminal
from lab import HASHGROVE, run
from openssl_tool import prehash_name


@pytest.fixture
def tool(system):
    system("req -x509 -newkey SLH-DSA-SHA2-128f -noenc -keyout key.pem -subj /CN=a -out a.crt")
    system("pkey -in key.pem -pubout -out public.pem")
    (system.folder / "file").write_text("hello")

    def hashgrove(words, *more, status=0, **options):
        # It must work with no configuration at all.
        result = run(HASHGROVE, *words.split(), *more, cwd=system.folder, check=False, **options)
        assert result.returncode == status, result.stderr
        return result

    return hashgrove


def test_signatures_are_the_same_as_pkeyutls(tool, system, tmp_path):
    system(f"genpkey -algorithm {prehash_name('SHAKE-192f')} -out prehash.pem")
    for key in ("key.pem", "prehash.pem"):
        options = "-pkeyopt deterministic:1 -pkeyopt context-string:v1"
        system(f"pkeyutl -sign -rawin -inkey {key} -in file -out expected {options}")
        for context in ("--context v1", "--hex-context 7631"):
            tool(f"sign --key {key} --deterministic {context} file")
            assert (tmp_path / "file.sig").read_bytes() == (tmp_path / "expected").read_bytes()
        tool(f"verify --key {key} --context v1 file")
        tool(f"verify --key {key} file", status=1)


def test_a_batch_names_each_file_that_fails_and_finishes_the_rest(tool, tmp_path):
    names = [f"file {i} $(x) é" for i in range(60)]
    for size, name in enumerate(names):
        (tmp_path / name).write_bytes(bytes(size))
    (tmp_path / "folder").mkdir()
    errors = tool("sign --key key.pem missing folder", *names, status=2).stderr
    assert "missing: " in errors
    assert "folder: " in errors
    for key in ("public.pem", "a.crt"):
        assert tool(f"verify --key {key}", *names).stdout.count(": OK") == len(names)

    (tmp_path / names[3]).write_text("changed")
    (tmp_path / f"{names[5]}.sig").write_text("short")
    result = tool("verify --key a.crt", *names, status=1)
    assert sorted(line.split(": ")[1] for line in result.stderr.splitlines()) == [
        names[3],
        names[5],
    ]
    assert result.stdout.count(": OK") == len(names) - 2
    assert "file.sig" in tool("verify --key a.crt file", *names, status=2).stderr
    assert not list(tmp_path.glob(".hashgrove-*"))


def test_standard_input_and_pipes(tool, tmp_path):
    signature = tool("sign --key key.pem -", input=b"hello", text=False).stdout
    (tmp_path / "file.sig").write_bytes(signature)
    tool("verify --key a.crt file")
    tool("verify --key a.crt --signature file.sig -", input="hello")
    tool("verify --key a.crt --signature - file", input=signature, text=False)
    assert "--signature" in tool("verify --key a.crt -", input="hello", status=2).stderr
    assert "single FILE" in tool("sign --key key.pem --signature x file a.crt", status=2).stderr


def test_passphrases(tool, system, tmp_path):
    system("pkey -in key.pem -aes256 -passout pass:secret -out sealed.pem")
    system("pkcs12 -export -inkey key.pem -in a.crt -passout pass:secret -out bundle.p12")
    (tmp_path / "unix").write_bytes(b"secret\nsecond line\n")
    (tmp_path / "windows").write_bytes(b"\xef\xbb\xbfsecret\r\n")
    for source in ("pass:secret", "env:SECRET", "file:unix", "file:windows", "fd:0", "stdin"):
        tool(
            f"sign --key sealed.pem -passin {source} file",
            input="secret\n",
            env={"SECRET": "secret"},
        )
        tool("verify --key a.crt file")
    tool("sign --key bundle.p12 --passin pass:secret file")
    assert "passphrase" in tool("sign --key sealed.pem --passin pass:wrong file", status=2).stderr
    assert "--passin" in tool("sign --key sealed.pem file", status=2, start_new_session=True).stderr


def test_a_failure_keeps_the_old_signature(tool, system, tmp_path):
    system("genpkey -algorithm ED25519 -out other.pem")
    system("pkey -in key.pem -outform DER -out key.der")
    der = (tmp_path / "key.der").read_bytes()
    (tmp_path / "wrong.der").write_bytes(der[:-1] + bytes([der[-1] ^ 1]))
    (tmp_path / "file.sig").write_text("old")
    for arguments, cause in {
        "--key public.pem": "no private key",
        "--key a.crt": "no private key",
        "--key file": "no private key",
        "--key other.pem": "not SLH-DSA",
        "--key wrong.der": "does not give its public root",
        "--key /dev/zero": "4 MiB",
        "--key key.pem --hex-context xyz": "hexadecimal",
        f"--key key.pem --context {'x' * 256}": "255",
    }.items():
        assert cause in tool(f"sign {arguments} file", status=2).stderr
    assert (tmp_path / "file.sig").read_text() == "old"


def test_a_file_that_changes_while_it_is_signed_is_refused(tool, tmp_path):
    with being_written(tmp_path / "busy"):
        assert "changed while" in tool("sign --key key.pem busy", status=2).stderr
    assert not (tmp_path / "busy.sig").exists()


def test_three_gibibytes_in_little_memory_with_progress(tool, tmp_path):
    with (tmp_path / "image").open("wb", buffering=0) as image:
        image.truncate(3 << 30)
        for command, status in (("sign", 0), ("verify", 0), ("verify", 1)):
            if status == 1:
                os.pwrite(image.fileno(), b"\1", (3 << 30) - 1)
            limited = f"prlimit --data={256 << 20} hashgrove {command} --key key.pem image"
            env = {"HASHGROVE_THREADS": "2", "PATH": f"{HASHGROVE.parent}:/usr/bin"}
            result, shown = run_on_a_terminal(limited.split(), cwd=tmp_path, env=env)
            assert result == status, shown[-200:]
            assert b"% read" in shown


def test_the_provider_streams_with_a_pre_hash_key(system, tmp_path):
    system(f"genpkey -algorithm {prehash_name('SHA2-128f')} -out key.pem")
    with (tmp_path / "image").open("wb") as image:
        image.truncate(600 << 20)
    system.shell(
        f"HASHGROVE_THREADS=2 prlimit --data={128 << 20} openssl dgst -sign key.pem "
        "-out image.sig image"
        " && hashgrove verify --key key.pem image"
    )
