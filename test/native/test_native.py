"""Runs the C++ tests one by one: as built, under sanitizers and Valgrind, and on emulated Arm."""

import json
import os
import re
import shutil
from fnmatch import fnmatch

import pytest

from lab import BUILD, HASHGROVE, ROOT, TOOLS, run
from machine import VECTORS, need, other_build
from wire import SIGN_STREAMED, field, held, pieces, proxy_header

QUICK = {"HG_TEST_QUICK": "1"}
# Emulating the architecture's own pointer authentication would take most of the time.
ARM = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"]
ARM_LIBRARIES = [
    "-E",
    f"LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib:{TOOLS}/arm64/usr/lib/aarch64-linux-gnu",
]
# Older sanitizer runtimes cannot place their shadow memory under recent kernels' randomisation.
SANITIZED = ["setarch", "-R"]
# The last thread to retire is joined only when the provider is unloaded, which some tests skip.
TSAN = {**QUICK, "TSAN_OPTIONS": "report_thread_leaks=0"}
PROGRAMS = ["backend", "runtime", "provider"]
NEEDS_STOCK = "*GivesStock*"

# Build, programs, command prefix, environment, and the tests that are left out.
WAYS = {
    "native": ("", [*PROGRAMS, "scarcity", "hooked"], [], {}, [NEEDS_STOCK, "ConstantTime.*"]),
    "on-3.6": (
        "",
        ["provider"],
        [],
        {"LD_LIBRARY_PATH": f"{TOOLS}/openssl-3.6/lib"},
        ["*Thousand*"],
    ),
    "valgrind": ("", ["hooked"], ["valgrind", "-q", "--error-exitcode=1"], {}, ["Fault*"]),
    "asan": ("asan", PROGRAMS, SANITIZED, QUICK, [NEEDS_STOCK, "*cuda", "*Gpu.*"]),
    # ThreadSanitizer does not follow a threaded process through a fork, and the
    # instruction sets differ in nothing that it looks at.
    "tsan": ("tsan", PROGRAMS, SANITIZED, TSAN, [NEEDS_STOCK, "On/*", "*Gpu.*", "*Fork*"]),
    "arm": (
        "arm",
        ["backend"],
        ARM + ARM_LIBRARIES,
        QUICK,
        ["*cuda", "*Gpu.*", "Cpu*", "Threads.*"],
    ),
}
FULL_ONLY = ("valgrind", "asan", "tsan", "arm")
# Without --full, shorter tests cover these instruction sets.
SLOW = r"(OfNistAndBouncyCastle|AgreeWithADifferentKeyInEveryLane)/(portable|sha_ni|avx2)"


def cases():
    for way, (folder, programs, prefix, _, left_out) in WAYS.items():
        marks = [pytest.mark.full] if way in FULL_ONLY else []
        for name in programs:
            program = (other_build(folder) if folder else BUILD) / "test" / f"{name}_tests"
            if not program.exists() or (prefix and not shutil.which(prefix[0])):
                yield pytest.param(way, program, "", id=f"{way}-{name}", marks=marks)
                continue
            for line in run(*prefix, program, "--gtest_list_tests").stdout.splitlines()[1:]:
                if not line.startswith(" "):
                    suite = line.split()[0]
                elif not any(
                    fnmatch(test := suite + line.split()[0], pattern) for pattern in left_out
                ):
                    own = [pytest.mark.full] if re.search(SLOW, test) else marks
                    yield pytest.param(way, program, test, id=f"{way}-{test}", marks=own)


@pytest.mark.parametrize(("way", "program", "test"), list(cases()))
def test_cpp(way, program, test):
    _, _, prefix, environment, _ = WAYS[way]
    if prefix and not shutil.which(prefix[0]):
        pytest.skip(f"{prefix[0]} is not installed")
    if way == "on-3.6":
        need(TOOLS / "openssl-3.6")
    result = run(
        *prefix,
        need(program),
        f"--gtest_filter={test}",
        env={**os.environ, **environment},
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    if skipped := re.search(r"Skipped\n(.*)", result.stdout):
        pytest.skip(skipped.group(1))
    assert "[  PASSED  ] 1 test." in result.stdout


@pytest.mark.full
def test_the_provider_on_arm(system):
    module = need(other_build("arm") / "lib/ossl-modules/hashgrove.so")
    config = system.folder / "arm.cnf"
    config.write_text(re.sub("module = .*", f"module = {module}", run(HASHGROVE, "config").stdout))

    def on_arm(words):
        env = {**os.environ, "OPENSSL_CONF": str(config), "HASHGROVE_ISA": "arm-sha3"}
        run(
            *ARM,
            *ARM_LIBRARIES,
            TOOLS / "arm64/usr/bin/openssl",
            *words.split(),
            env=env,
            cwd=system.folder,
        )

    on_arm("genpkey -algorithm SLH-DSA-SHA2-192f -out key.pem")
    sign = "pkeyutl -sign -rawin -pkeyopt deterministic:1 -inkey key.pem -in key.pem -out"
    on_arm(f"{sign} arm.sig")
    system(f"{sign} x86.sig")
    assert (system.folder / "arm.sig").read_bytes() == (system.folder / "x86.sig").read_bytes()


@pytest.mark.full
@pytest.mark.parametrize("target", sorted(path.stem for path in ROOT.glob("test/fuzz/*.cpp")))
def test_fuzz(target, system):
    """A fixed number of runs from a fixed seed, or HG_TEST_FUZZ_SECONDS of them."""
    corpus = system.folder / "corpus"
    corpus.mkdir()
    system(
        "genpkey -algorithm SLH-DSA-SHA2-128f -outform DER -out corpus/private -pkeyopt",
        f"hexseed:{bytes(48).hex()}",
    )
    system("pkey -inform DER -in corpus/private -pubout -outform DER -out corpus/public")
    system("pkey -inform DER -in corpus/private -out corpus/pem")
    (corpus / "profile").write_bytes((ROOT / "test/data/profile-v1.json").read_bytes())
    (corpus / "settings").write_text(
        "backend=cpu\ndevices=0,1\ntls_sigalgs=SHA2-128s:x\nthreads=2\n"
    )
    hello = b"HGRV\2" + bytes(11)
    (corpus / "request").write_bytes(
        hello + b"".join(bytes([0, 0, 0, 0, kind, 1]) + bytes(162) for kind in (0, 3, 4))
    )
    (corpus / "held").write_bytes(
        hello
        + b"".join(bytes([0, 0, 0, 0, kind]) + bytes(39) for kind in (7, 8))
        + bytes([0, 0, 0, 0, 6, 0, 0, 0])
    )
    (corpus / "list").write_bytes(hello + held(SIGN_STREAMED, bytes(32), length=2) + pieces(b"a"))
    (corpus / "response").write_bytes(hello + bytes(8) + b"\x10" + bytes(19))
    if target == "fleet":
        (corpus / "header").write_bytes(proxy_header(more=field(5, b"300102030405Z")))
        pair = {"key": "YQ==", "value": "YWI=", "mod_revision": "2"}
        ranges = [{"response_range": {"kvs": [pair], "more": True}}]
        (corpus / "answer").write_text(
            json.dumps({"header": {"revision": "2"}, "responses": ranges})
        )
    if target == "foreign_keys":
        for sample in need(VECTORS / "foreign-keys").iterdir():
            shutil.copy(sample, corpus)
            if sample.suffix == ".pem":
                system(f"asn1parse -noout -out corpus/{sample.stem} -in", sample)
        (corpus / "wolfssl").write_bytes(bytes(200))
    if target == "store":
        shutil.copytree(ROOT / "test/data/store-v1/keys", corpus, dirs_exist_ok=True)
        system.shell(
            "hashgrove key new --algorithm LMS_SHA256_M24_H5/LMOTS_SHA256_N24_W4 --out a.ref;"
            "hashgrove key export a.ref --take 3 --passout pass:a --out a.pem;"
            "openssl pkey -in a.pem -passin pass:a -outform DER | tail -c +23 > corpus/range;"
            "cp state/hashgrove/keys/* corpus;"
            "ls state/hashgrove/keys.witness/*/ | tr -d '\\n' > corpus/mark"
        )
    seconds = os.environ.get("HG_TEST_FUZZ_SECONDS")
    runs = (
        20_000
        if target in ("keys", "settings", "profile", "store", "fleet", "foreign_keys")
        else 600
    )
    length = f"-max_total_time={seconds}" if seconds else f"-runs={runs}"
    program = need(other_build("asan") / f"test/fuzz/fuzz_{target}")
    result = run(
        *SANITIZED,
        program,
        "-seed=1",
        length,
        corpus,
        cwd=system.folder,
        timeout=int(seconds or 0) + 600,
    )
    assert re.search(r"Done \d+ runs", result.stderr)
