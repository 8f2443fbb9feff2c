"""What of the Python package may be pickled, copied or sent to another process."""

import copy
import gc
import pickle

import pytest
from cryptography import x509

from python_package import FAST, SMALL_LMS, hashgrove, python

ALGORITHMS = [FAST, FAST + "-WITH-SHA256", SMALL_LMS]


def journeys(value):
    return [pickle.loads(pickle.dumps(value, each)) for each in (0, 2, pickle.HIGHEST_PROTOCOL)]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_public_keys_and_references_travel_by_value(algorithm):
    key = hashgrove.generate_private_key(algorithm, held=True)
    raw, pairs = key.public_key().public_bytes_raw(), journeys((key, key.public_key()))
    del key
    gc.collect()
    for reference, public in pairs:
        assert (public.algorithm, public.public_bytes_raw()) == (algorithm, raw)
        assert reference.is_held
        public.verify(reference.sign(b"text"), b"text")


@pytest.mark.parametrize("algorithm", ALGORITHMS[:2])
def test_a_private_key_is_copied_but_never_pickled(algorithm):
    key = hashgrove.generate_private_key(algorithm)
    for holder in (key, {"key": key}, key.sign):
        with pytest.raises(TypeError, match="private key is not pickled"):
            pickle.dumps(holder)
    public, copies = key.public_key(), [copy.copy(key), *copy.deepcopy([key])]
    del key, holder
    gc.collect()
    for each in copies:
        copy.deepcopy(public).verify(each.sign(b"text"), b"text")


def test_no_pointer_travels():
    key = hashgrove.generate_private_key(FAST)
    for holder in (vars(key), hashgrove._library.engine(), key.sign_each([b"text"])):
        for send in (pickle.dumps, copy.deepcopy):
            with pytest.raises(TypeError, match=r"cannot .*pickle"):
                send(holder)


def test_exceptions_travel():
    kinds = [getattr(hashgrove, name) for name in hashgrove.__all__]
    kinds = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Exception)]
    causes = [kind("why") for kind in kinds if kind is not hashgrove.ItemError]
    assert len(causes) == 13
    for cause in causes:
        for again in journeys(hashgrove.ItemError(7, cause)):
            assert (again.index, type(again.cause), str(again)) == (7, type(cause), "item 7: why")
            assert not again and again.__cause__ is again.cause

    class Local(Exception):
        pass

    for cause in (
        x509.DuplicateExtension("why", x509.CRLNumber.oid),
        x509.InvalidVersion("why", 9),
        Local("why"),
    ):
        assert {str(each) for each in journeys(hashgrove.ItemError(7, cause))} == {"item 7: why"}


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_process_pool(tmp_path, method):
    script = f"""
import concurrent.futures, hashgrove, multiprocessing
with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context('{method}')) as pool:
    for _ in range(2):  # the worker is older than the second key
        key = hashgrove.generate_private_key('{FAST}', held=True)
        signature, failure = pool.submit(key.sign_many, [b'text', None]).result()
        assert isinstance(failure.cause, TypeError)
        assert pool.submit(key.public_key).result() == key.public_key()
        assert pool.submit(key.public_key().verify_many, [signature], [b'text']).result() == [True]
    print(repr(pool.submit(hashgrove.generate_private_key('{FAST}').sign, b'text').exception()))
"""
    result = python("-c", script, env={"HASHGROVE_KEYS": tmp_path, "HASHGROVE_BACKEND": "cpu"})
    assert result.stdout.startswith("TypeError('a private key is not pickled")
