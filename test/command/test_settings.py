"""A configuration is read whole or not at all, and its paths mean one place."""

import os

import pytest

from key_tool import FAST, KeyTool
from lab import HASHGROVE, run
from python_package import python

OPEN_ENGINE = f"import hashgrove; hashgrove.generate_private_key('{FAST}')"


@pytest.fixture
def tool(tmp_path):
    tool = KeyTool(tmp_path)
    tool.config = tmp_path / "openssl.cnf"
    tool.config.write_text(run(HASHGROVE, "config").stdout)
    tool.env = {"OPENSSL_CONF": str(tool.config), "HOME": str(tmp_path / "home")}
    return tool


def expect_refusal_everywhere(tool, cause):
    for words in (
        f"key new --algorithm {FAST} --out a",
        "key list",
        "sign --key file file",
        "serve --socket s",
    ):
        error = tool.error(words)
        assert str(tool.config) in error
        assert cause in error
    assert cause in tool("info", status=2).stdout
    error = python("-c", OPEN_ENGINE, env=tool.env, check=False).stderr
    assert str(tool.config) in error
    assert cause in error
    assert not (tool.folder / "home").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[hashgrove_sect]", "[hashgrove_sect", "has an error on line"),
        ("[hashgrove_sect]", "[hashgrove_sect]\nkeys /srv/keys", "has an error on line"),
        ("[hashgrove_sect]", "[hashgrove_sect]\nkeys = $unset/keys", "has an error on line"),
        ("[hashgrove_sect]", "[hashgrove_section]", "[hashgrove_sect], which it lacks"),
        ("[provider_sect]", "[providers]", "[provider_sect], which it lacks"),
    ],
)
def test_a_configuration_with_a_mistake_is_an_error(tool, old, new, cause):
    tool.config.write_text(tool.config.read_text().replace(old, new))
    expect_refusal_everywhere(tool, cause)


def test_so_is_one_that_cannot_be_read(tool):
    tool.config.unlink()
    expect_refusal_everywhere(tool, "cannot be read: No such file")
    tool.config.mkdir()
    expect_refusal_everywhere(tool, "cannot be read: Is a directory")


def test_so_is_one_that_this_user_may_not_read(tool):
    included = tool.folder / "included.cnf"
    tool.config.rename(included)
    tool.config.write_text(f".include {tool.folder}/absent.cnf\n.include {included}\n")
    tool("key list")
    # Root without this right reads as anyone does.
    under = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    for path in (included, tool.config):
        path.chmod(0)
        error = tool.error("key list", under=under)
        assert str(path) in error
        assert "Permission denied" in error


def test_a_tilde_is_the_home_folder(tool):
    tool.config.write_text(run(HASHGROVE, "config", "--set", "keys=~/keys").stdout)
    tool.new(FAST)
    assert (tool.folder / "home/keys/format").exists()
    run(
        "openssl",
        "dgst",
        "-sign",
        "key.ref",
        "-out",
        "file.sig",
        "file",
        env=tool.env,
        cwd=tool.folder,
    )
    tool("verify --key key.ref file")
    tool.sign(env={"HASHGROVE_KEYS": "~/keys"})
    shown = tool("info", env={"HASHGROVE_PROFILE": "~/p", "HASHGROVE_SERVICE": "~/s"}).stdout
    assert f"{tool.folder}/home/p" in shown
    assert "~" not in shown
    assert not (tool.folder / "~").exists()


@pytest.mark.parametrize(
    "setting",
    [
        "keys=keys",
        "keys=./keys",
        "keys=~root/keys",
        "service=s",
        "profile=../p",
        "cuda_module=a.so",
    ],
)
def test_a_relative_path_in_a_file_is_refused(tool, setting):
    cause = "expected a path that starts with / or ~/"
    assert cause in tool.error("config --set", setting)
    tool.config.write_text(f"{tool.config.read_text()}{setting}\n")
    expect_refusal_everywhere(tool, cause)
    generate = ("openssl", "genpkey", "-algorithm", FAST)
    assert cause in run(*generate, env=tool.env, check=False).stderr


def test_one_in_the_environment_is_the_callers_own(tool):
    tool.env["HASHGROVE_KEYS"] = "keys"
    tool.new(FAST)
    assert (tool.store / "format").exists()
