"""`hashgrove sign` and `verify` do what was typed, to the files that were named, or fail."""

import hashlib
import os
import signal

import pytest

from key_tool import FAST, KeyTool
from lab import wait_for
from openssl_tool import prehash_name


@pytest.fixture
def tool(system, tmp_path):
    system(f"genpkey -algorithm {FAST} -out key.pem")
    made = KeyTool(tmp_path)
    made.sign("key.pem")
    return made


def test_every_name_is_literal(tool, tmp_path):
    names = ["[file]", "[file,file]", "[]", "{}", "%%", "++", "sign", "key", "'file'", "\1file"]
    dashed = ["-passin", "--help", "--", "--key=x"]
    for name in names + dashed:
        (tmp_path / name).write_text("unsigned")
    for words in [[name] for name in names] + [["--", name] for name in dashed]:
        for others in ([], ["file"]):
            assert ".sig: No such file" in tool.error("verify --key key.pem", *others, *words)
    tool("sign --key key.pem", *names, "--", *dashed)
    assert all((tmp_path / f"{name}.sig").exists() for name in names + dashed)
    result = tool("verify --key key.pem", *names, "--", *dashed)
    assert result.stdout.count(": OK\n") == len(names + dashed)
    tool("verify --key key.pem --help file", status=2)
    tool("verify --help")
    assert "'[threads'" in tool.error("config --set [threads=1]")


@pytest.mark.parametrize("context", ["-passin", "--", "[a,b]", "{}", "++", "--help", "'a'", ""])
def test_the_context_is_as_typed(tool, context):
    for spelling in (["--context", context], [f"--context={context}"]):
        tool("sign --key key.pem", *spelling, "file")
        tool("verify --key key.pem --hex-context", context.encode().hex(), "file")


def test_a_name_cannot_fake_a_line(tool, tmp_path):
    shown = {
        "a\napp: OK\nb": r"a\napp: OK\nb",
        "a\rapp\x1b[K": r"a\x0dapp\x1b[K",
        "a\u2028b\u202ec\x85": r"a\xe2\x80\xa8b\xe2\x80\xaec\xc2\x85",
        os.fsdecode(b"a\x9b"): r"a\x9b",
        "a\\n é": r"a\\n é",
    }
    for name, text in shown.items():
        assert len(tool.error("verify --key key.pem", name).splitlines()) == 1
        assert text in tool.error("verify file --key", name)
        assert text in tool.error("info", name)
        (tmp_path / name).write_text("a")
        tool("sign --key key.pem", name)
        assert tool("verify --key key.pem", name).stdout == f"{text}: OK\n"
        (tmp_path / name).write_text("b")
        failed = tool("verify --key key.pem", name, status=1)
        assert failed.stderr == f"hashgrove: {text}: BAD SIGNATURE\n"


def test_no_input_is_overwritten_under_any_name(tool, system, tmp_path):
    (tmp_path / "hard").hardlink_to(tmp_path / "key.pem")
    (tmp_path / "soft").symlink_to("key.pem")
    (tmp_path / "here").symlink_to(".")
    (tmp_path / "password").write_text("secret\n")
    (tmp_path / "a").write_text("a")
    (tmp_path / "b").write_text("b")
    (tmp_path / "b.sig").write_bytes((tmp_path / "key.pem").read_bytes())
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    outputs = ("key.pem", "./key.pem", "hard", "soft", "here/key.pem", "file", system.config)
    for words in [
        *(f"sign --key key.pem --signature {output} file" for output in outputs),
        "sign --key soft --signature key.pem file",
        "sign --key key.pem --passin file:password --signature password file",
        "sign --key key.pem file file.sig",
        "sign --key key.pem a here/a.sig",
        "sign --key b.sig a b",
        f"tune --output {system.config}",
        f"serve --socket socket --audit {system.config}",
    ]:
        env = {"OPENSSL_CONF": str(system.config)}
        assert "would overwrite" in tool.error(words, env=env), words
    with (tmp_path / "key.pem").open("r+") as key:
        assert "would overwrite" in tool.error("sign --key - --signature key.pem file", stdin=key)
        options = {"capture_output": False, "stdout": key}
        tool("sign --key key.pem --signature - file", status=2, **options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before


def test_a_signature_may_go_to_a_descriptor(tool, tmp_path):
    with (tmp_path / "file.sig").open("w") as out:
        tool("sign --key key.pem --signature /dev/fd/1 file", capture_output=False, stdout=out)
    tool("verify --key key.pem file")
    assert "No space left" in tool.error("sign --key key.pem --signature /dev/full file")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_ctrl_c_leaves_no_temporary_file(tool, tmp_path, number):
    tool.env |= {"HASHGROVE_BACKEND": "cpu", "HASHGROVE_THREADS": "2"}
    names = [f"f{i}" for i in range(5000)]
    for name in names:
        (tmp_path / name).touch()
    words = " ".join(["sign --key key.pem", *names])
    with tool.start(words, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        late = tmp_path / "f500.sig"  # on a fast disk, a temporary file is hard to catch
        wait_for(lambda: any(tmp_path.glob(".hashgrove-*")) or late.exists(), "a temporary file")
        process.send_signal(number)
        assert process.wait(60) == -number
    assert not list(tmp_path.glob(".hashgrove-*"))
    tool("verify --key key.pem file", *(path.stem for path in tmp_path.glob("f*.sig")))


def test_junk_is_refused_quickly_as_a_key(tool, tmp_path):
    key = (tmp_path / "key.pem").read_bytes()
    block = b"-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
    for unit in (b"\n", b"\r\n", b"\0", b"0\0", b"0\x02\x05\0", block, block[:28], b"-----BEGIN "):
        (tmp_path / "junk").write_bytes(unit * ((4 << 20) // len(unit)))
        before = os.times()
        assert "malformed key: junk: " in tool.error("verify --key junk file")
        # Processor time, which a busy machine does not stretch. Quadratic work takes hours.
        assert os.times().children_user - before.children_user < 5
    (tmp_path / "junk").write_bytes(block + key)
    assert "first PRIVATE KEY block is damaged" in tool.error("sign --key junk file")
    (tmp_path / "late.pem").write_bytes(b"\n" * 65536 + key)
    tool.sign("late.pem")


def test_ber_and_bundles_are_read_as_stock_reads_them(tool, system, stock, tmp_path):
    der = system("pkey -in key.pem -outform DER", text=False).stdout
    (tmp_path / "key.ber").write_bytes(b"\x30\x80" + der[2:] + b"\0\0")
    assert stock("pkey -inform DER -in key.ber").stdout == (tmp_path / "key.pem").read_text()
    system("req -x509 -key key.pem -subj /CN=a -out a.crt")
    bundle = (tmp_path / "a.crt").read_text() * 40 + (tmp_path / "key.pem").read_text()
    (tmp_path / "bundle.pem").write_text("0 is where this comment starts\n" + bundle)
    for name in ("key.ber", "bundle.pem"):
        tool.sign(name)
        tool("verify --key a.crt file")


@pytest.mark.parametrize(
    ("name", "function", "size"),
    [
        ("SHA2-128f", "sha256", 32),
        ("SHA2-192f", "sha512", 64),
        ("SHAKE-128f", "shake128", 32),
        ("SHAKE-256f", "shake256", 64),
    ],
)
def test_a_digest_signs_as_its_message_does(tool, system, tmp_path, name, function, size):
    system(f"genpkey -algorithm {prehash_name(name)} -out hash.pem")
    tool("key import --key hash.pem --out hash.ref")
    tool("sign --key hash.pem --deterministic --context v1 file")
    length = f"-xoflen {size}" if "shake" in function else ""
    hexadecimal = system(f"dgst -{function} {length} -r file").stdout
    digest = bytes.fromhex(hexadecimal.split()[0])
    for key, contents in {
        ("hash.pem", digest),
        ("hash.ref", digest),
        ("hash.pem", hexadecimal.encode()),
        ("hash.pem", b"\xef\xbb\xbf" + digest.hex().upper().encode() + b"\r\n"),
        ("hash.pem", system(f"dgst -{function} {length} file").stdout.encode()),
    }:
        (tmp_path / "digest").write_bytes(contents)
        tool(f"sign --key {key} --deterministic --context v1 --digest digest")
        assert (tmp_path / "digest.sig").read_bytes() == (tmp_path / "file.sig").read_bytes()
        tool(f"verify --key {key} --context v1 --digest --signature file.sig digest")
    (tmp_path / "digest").write_bytes(bytes(size))
    tool("verify --key hash.pem --context v1 --digest digest", status=1)

    for contents, cause in {
        digest[:-1]: f"this has {size - 1}",
        digest + b"\n": f"this has {size + 1}",
        b"": "this has 0",
        hashlib.sha512().hexdigest()[:size].encode(): f"this has {size // 2}",
        system(f"dgst -sha3-{8 * size} file").stdout.encode(): "is by SHA3",
        2 * hexadecimal.encode(): "this has",
    }.items():
        (tmp_path / "digest").write_bytes(contents)
        for command in ("sign", "verify"):
            assert cause in tool.error(f"{command} --key hash.pem --digest digest")
    assert "needs a pre-hash key" in tool.error("sign --key key.pem --digest digest")
