"""Packages and installations, used from outside the checkout."""

import os
import re
import shutil

import pytest

from lab import BUILD, ROOT, run

SIGN_AND_VERIFY = """
hashgrove config > hashgrove.cnf && export OPENSSL_CONF="$PWD/hashgrove.cnf"
hashgrove info --check
openssl genpkey -algorithm SLH-DSA-SHA2-128f -out key.pem
openssl pkeyutl -sign -rawin -inkey key.pem -in key.pem -out key.pem.sig
hashgrove verify --key key.pem key.pem
"""


def use(prefix, folder):
    run("sh", "-ec", SIGN_AND_VERIFY, cwd=folder, env={"PATH": f"{prefix}/bin:/usr/bin:/bin"})
    assert f"module = {prefix}/" in (folder / "hashgrove.cnf").read_text()


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "before")
    return (folder / "before").rename(folder / "moved")


def test_a_moved_installation_signs(installed, tmp_path):
    use(installed, tmp_path)


def test_the_example_builds_with_pkg_config_and_cmake(installed, tmp_path):
    source = ROOT / "docs/examples/batch.c"
    folder = next(installed.rglob("pkgconfig"))
    env = {**os.environ, "PKG_CONFIG_PATH": str(folder), "LD_LIBRARY_PATH": str(folder.parent)}
    flags = run("pkg-config", "--cflags", "--libs", "hashgrove", env=env).stdout.split()
    run("cc", "-std=c99", "-pedantic", "-Wall", "-Werror", source, *flags, "-o", tmp_path / "first")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(example C)\n"
        "find_package(hashgrove 0.2 REQUIRED)\n"
        f'add_executable(second "{source}")\ntarget_link_libraries(second hashgrove::hashgrove)\n'
    )
    run("cmake", f"-DCMAKE_PREFIX_PATH={installed}", ".", cwd=tmp_path)
    run("cmake", "--build", tmp_path)
    for program in ("first", "second"):
        assert run(tmp_path / program, env=env).stdout == "item 7 does not verify\n"


def test_only_public_symbols_are_exported_and_binaries_are_hardened(installed):
    declared = set(
        re.findall(r"(hashgrove_\w+)\(", (installed / "include/hashgrove.h").read_text())
    )
    exports = {
        "hashgrove.so": {"OSSL_provider_init"},
        "libhashgrove.so": declared,
        "hashgrove-cuda.so": {"hashgrove_gpu_module"},
    }
    found = [path for path in installed.rglob("*.so") if path.name in exports]
    assert len(found) >= 2
    for path in found:
        symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", path).stdout
        assert set(symbols.split()) == exports[path.name]
    for path in [*found, installed / "bin/hashgrove"]:
        headers = run("readelf", "-Whld", "--dyn-syms", path).stdout
        assert all(
            mark in headers for mark in ("DYN (", "BIND_NOW", "GNU_RELRO", "__stack_chk_fail")
        )
        assert "RWE" not in headers


def test_the_manual_and_completion_know_every_command_and_option(installed, tool):
    command = installed / "bin/hashgrove"
    manual = (installed / "share/man/man1/hashgrove.1").read_text().replace("\\-", "-")

    def complete(*words):
        script = (
            'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _hashgrove '
            '"$1"; echo "${COMPREPLY[@]}"'
        )
        completion = installed / "share/bash-completion/completions/hashgrove"
        return run(
            "bash", "-c", script, "-", completion, command, *words, env=tool.env, cwd=tool.folder
        ).stdout.split()

    released = {"bench", "config", "info", "serve", "sign", "status", "tune", "verify"}
    assert set(complete("")) >= released | {"enable", "disable", "key"}
    assert complete("status", "--p") == ["--prometheus"]
    assert complete("key", "new", "--algorithm", "XMSS-SHA2_20") == [
        "XMSS-SHA2_20_256",
        "XMSS-SHA2_20_192",
    ]
    for label in ("release", "$(touch${IFS}ran)"):
        tool("key new --algorithm SLH-DSA-SHA2-128f --out a.ref --label", label)
    assert complete("key", "show", "re") == ["release"]
    assert len(complete("key", "public", "")) == 2 and not (tool.folder / "ran").exists()
    for name in complete("key", ""):
        assert [word for word in complete("key", name, "--") if word not in manual] == ["--help"]
    for name in complete(""):
        assert [word for word in [name, *complete(name, "--")] if word not in manual] == ["--help"]


@pytest.mark.full
def test_a_fresh_clone_builds_and_installs(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    clone = tmp_path / "clone"
    run("git", "clone", ROOT, clone)
    env = {**os.environ, "CCACHE_BASEDIR": str(clone)}
    run(
        "cmake",
        "-S",
        ".",
        "-B",
        "build",
        "-GNinja",
        "-DHASHGROVE_CUDA=OFF",
        "-DBUILD_TESTING=OFF",
        cwd=clone,
        env=env,
    )
    run("cmake", "--build", clone / "build", env=env, timeout=1200)
    run("cmake", "--install", clone / "build", "--prefix", tmp_path / "prefix")
    shutil.rmtree(clone)
    use(tmp_path / "prefix", tmp_path)
