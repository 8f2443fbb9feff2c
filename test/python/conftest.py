import pytest

from authority import Authority
from python_package import hashgrove


@pytest.fixture(autouse=True)
def own_engine(tmp_path):
    hashgrove.configure(backend="cpu", keys=tmp_path / "keys")
    yield
    hashgrove.configure()


@pytest.fixture
def ca():
    return Authority()
