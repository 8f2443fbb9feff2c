"""hashgrove key import, with the keys of hash-sigs, wolfSSL, pyhsslms, Bouncy Castle and Botan."""

import base64
import shutil
import struct

import pyhsslms
import pytest
from Crypto.IO import PKCS8
from Crypto.Util.asn1 import DerObjectId, DerOctetString, DerSequence

from key_tool import FAST
from lab import run
from machine import VECTORS, need

IMPORT = "key import --out key.ref --key"
SAMPLES = {
    "hash-sigs.prv": ("hash-sigs.pub", 3, 1024),
    "pyhsslms.prv": ("pyhsslms.pub", 3, 32),
    "botan-lms.pem": ("botan-lms.pub", 1, 32),
    "botan-xmss.pem": ("botan-xmss.pub", 1, 1024),
    "bouncy-castle-lms.der": ("bouncy-castle-lms.pub.der", 3, 1024),
}


@pytest.fixture
def tool(tool):
    shutil.copytree(need(VECTORS / "foreign-keys"), tool.folder, dirs_exist_ok=True)
    return tool


def der_of(tool, name):
    data = (tool.folder / name).read_bytes()
    return base64.b64decode(b"".join(data.splitlines()[1:-1])) if name.endswith(".pem") else data


def changed(data, offset, new):
    return data[:offset] + new + data[offset + len(new) :]


def pkcs8(oid, contents):
    return DerSequence([0, DerSequence([DerObjectId(oid)]), DerOctetString(contents)]).encode()


def refusal(tool, data, *more):
    (tool.folder / "given").write_bytes(data)
    message = tool.error(f"{IMPORT} given", *more)
    assert not list(tool.store.glob("*.key")) and not (tool.folder / "key.ref").exists()
    return message


def check_goes_on(tool, public, index):
    tool("sign --key key.ref file")
    assert tool("verify file --key", public).stdout == f"file: OK (index {index})\n"


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_goes_on_from_its_index_and_is_taken_once(tool, name):
    public, index, limit = SAMPLES[name]
    assert "hashgrove key import" in tool.error("sign file --key", name)
    said = tool(IMPORT, name, "--public", public).stderr
    assert f"from index {index}" in said and "must never sign again" in said
    assert (tool.only_key()["signatures"], tool.only_key()["left"]) == (index, limit - index)
    check_goes_on(tool, public, index)
    tool("key delete key")
    assert "has had the indices" in tool.error(IMPORT, name)


@pytest.mark.parametrize("name", SAMPLES)
def test_one_that_is_cut_short_is_refused(tool, name):
    whole = der_of(tool, name)
    for size in (len(whole) - 1, len(whole) - 8, len(whole) - 16, 30):
        assert "cut short" in refusal(tool, whole[:size]), size


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_seed_or_another_public_key_is_refused(tool, name):
    whole, public = der_of(tool, name), SAMPLES[name][0]
    place = {"botan-xmss.pem": -5, "bouncy-castle-lms.der": -70}.get(name, -30)
    damaged = changed(whole, len(whole) + place, bytes([whole[place] ^ 1]))
    assert "the key is damaged" in refusal(tool, damaged, "--public", public)
    other = "pyhsslms.pub" if name != "pyhsslms.prv" else "hash-sigs.pub"
    assert "public key" in refusal(tool, whole, "--public", other)


def test_the_public_key_beside_it_is_checked_and_its_absence_is_named(tool):
    shutil.copy(tool.folder / "pyhsslms.pub", tool.folder / "hash-sigs.pub")
    assert "the public key is another's" in tool.error(IMPORT, "hash-sigs.prv")
    (tool.folder / "hash-sigs.pub").unlink()
    assert "no public key was there" in tool(IMPORT, "hash-sigs.prv").stderr


def test_each_refusal_names_its_cause(tool):
    sigs, python = der_of(tool, "hash-sigs.prv"), der_of(tool, "pyhsslms.prv")
    lms, xmss = der_of(tool, "botan-lms.pem"), der_of(tool, "botan-xmss.pem")
    castle = der_of(tool, "bouncy-castle-lms.der")
    for data, cause in (
        (der_of(tool, "hash-sigs-two-levels.prv"), "has 2 levels"),
        (pyhsslms.HssPrivateKey(levels=2).serialize(), "has 2 levels"),
        (changed(lms, 24, b"\3"), "has 3 levels"),
        (changed(castle, 28, b"\2"), "has 2 levels"),
        (pkcs8("1.3.6.1.5.5.7.6.35", bytes(200)), "has several levels"),
        (changed(sigs, 6, b"\4\0"), "is spent"),
        (b"\xff" * 64, "is spent"),
        (python[:-1] + b"\x20", "is spent"),
        (changed(lms, 32, b"\x20"), "is spent"),
        (changed(sigs, 5, b"\1"), "past the end of its tree"),
        (changed(sigs, 8, b"\x69"), "types are not a pair"),
        (changed(sigs, 12, b"\x54"), "has a gap"),
        (sigs + b"\0", "unexpected data"),
        (python + b"\0", "unexpected data"),
        (sigs[:48], "derives SEED and I otherwise"),
        (xmss[:-1] + b"\1", "as Botan 2 does"),
        (pkcs8("0.4.0.127.0.15.1.1.13.0", xmss[-137:-1]), "as Botan 2 does"),
        (pkcs8("1.3.6.1.4.1.22554.2.2", bytes(200)), "of Bouncy Castle derives"),
        (bytes(4) + bytes(range(200)), "give its public key with --public"),
        (der_of(tool, "hash-sigs.pub"), "it is a public key"),
        (der_of(tool, "hash-sigs.pub")[4:], "bare LMS public key"),
    ):
        assert cause in refusal(tool, data), cause


@pytest.mark.parametrize(
    ("family", "n"), [("sha256", 32), ("sha256", 24), ("shake", 32), ("shake", 24)]
)
@pytest.mark.parametrize("form", ["pyhsslms", "pyhsslms 1", "SPSDK", "wolfSSL"])
def test_every_hash_in_each_raw_form(tool, family, n, form):
    theirs = pyhsslms.HssPrivateKey(
        levels=1,
        lms_type=getattr(pyhsslms, f"lms_{family}_m{n}_h5"),
        lmots_type=getattr(pyhsslms, f"lmots_{family}_n{n}_w2"),
    )
    theirs.sign(b"earlier")
    tree = theirs.serialize()[12:]
    types = struct.unpack(">II", tree[:8])
    forms = {
        "pyhsslms": theirs.serialize(),
        "pyhsslms 1": struct.pack(">II", 1, 31) + tree,
        "SPSDK": tree,
        "wolfSSL": struct.pack(">QB", 1, (16 * types[0] + types[1]) % 256)
        + b"\xff" * 7
        + tree[8:-4],
    }
    (tool.folder / "given").write_bytes(forms[form])
    tool(IMPORT, "given")
    assert tool.index() == 1
    assert theirs.publicKey().verify(b"hello", (tool.folder / "file.sig").read_bytes())


def test_an_xmss_key_of_wolfssl_takes_its_set_from_the_public_key(tool):
    botan = der_of(tool, "botan-xmss.pem")[-137:]
    key = struct.pack(">I", 700) + botan[104:136] + botan[72:104] + botan[4:68] + bytes(1200)
    assert "not that of the public key" in refusal(
        tool, key, "--public", "bouncy-castle-xmss.pub.der"
    )
    tool(f"{IMPORT} given --public botan-xmss.pub")
    check_goes_on(tool, "botan-xmss.pub", 700)


def test_a_shard_of_bouncy_castle_keeps_to_its_indices(tool):
    shard = changed(der_of(tool, "bouncy-castle-lms.der"), 37, struct.pack(">QQB", 10, 12, 1))
    (tool.folder / "given").write_bytes(shard)
    tool(IMPORT, "given")
    assert [tool.index(), tool.index()] == [10, 11]
    assert "is spent" in tool.error("sign --key key.ref file")


def test_a_key_as_people_save_it(tool):
    text = (tool.folder / "botan-lms.pem").read_bytes()
    (tool.folder / "given").write_bytes(b"\xef\xbb\xbfOurs\r\n" + text.replace(b"\n", b"\r\n"))
    tool(IMPORT, "given")
    check_goes_on(tool, "botan-lms.pub", 1)


def test_an_encrypted_one(tool):
    protection = "PBKDF2WithHMAC-SHA256AndAES256-CBC"
    contents = der_of(tool, "botan-lms.pem")[21:]
    sealed = PKCS8.wrap(contents, "1.3.6.1.4.1.25258.1.13", b"word", protection, key_params=None)
    assert "give --passin" in refusal(tool, sealed)
    assert "--unencrypted" in refusal(tool, sealed, "--passin", "pass:word")
    tool(f"{IMPORT} given --passin pass:word --unencrypted")
    check_goes_on(tool, "botan-lms.pub", 1)


def test_an_slh_dsa_key_for_pre_hash_signing(tool, system):
    system(f"genpkey -algorithm {FAST} -out pure.pem")
    tool(f"{IMPORT} pure.pem --prehash --public pure.pem")
    assert tool.only_key()["algorithm"] == f"{FAST}-WITH-SHA256"
    raw = [tool(f"key public {key} --format raw", text=False).stdout for key in ("key", "pure.pem")]
    assert raw[0] == raw[1]
    (tool.folder / "digest").write_text(run("sha256sum", tool.folder / "file").stdout)
    tool("sign --key key.ref --digest digest --signature file.sig")
    tool("verify --key key.ref file")
    tool("verify --key pure.pem file", status=1)
    assert "FIPS 205" in tool.error("key import --out a --prehash --key hash-sigs.prv")
