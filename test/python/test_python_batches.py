"""What the Python package's batches take from their inputs, and when."""

import array
import mmap
import tracemalloc

import pytest

from python_package import FAST, SMALL_LMS, hashgrove

BUFFERS = {
    "bytearray": bytearray,
    "memoryview": lambda size: memoryview(bytearray(size)).toreadonly(),
    "array": lambda size: array.array("I", bytes(size)),
    "mmap": lambda size: mmap.mmap(-1, size),
}
RECORDS = [b"record %05d" % i for i in range(40)]


@pytest.fixture
def key():
    return hashgrove.generate_private_key(FAST)


def refilling(buffer, contents):
    for content in contents:
        memoryview(getattr(buffer, "obj", buffer)).cast("B")[:] = content
        yield buffer


@pytest.mark.parametrize("kind", BUFFERS)
def test_an_item_counts_as_it_was_when_it_was_drawn(key, kind):
    def records():
        return refilling(BUFFERS[kind](len(RECORDS[0])), RECORDS)

    verify_many = key.public_key().verify_many
    signatures = key.sign_many(records())
    assert verify_many(signatures, RECORDS) == [True] * 40
    for i in (0, 31, 39):
        assert verify_many([signatures[i]] * 40, records()) == [j == i for j in range(40)]
    refilled = refilling(BUFFERS[kind](key.signature_size), signatures)
    assert verify_many(refilled, [RECORDS[31]] * 40) == [j == 31 for j in range(40)]


def test_signatures_and_messages_may_share_a_buffer(key):
    messages = [bytes([i]) * key.signature_size for i in range(3)]
    signatures, buffer = key.sign_many(messages), bytearray(key.signature_size)
    both = refilling(buffer, signatures), refilling(buffer, messages)
    assert key.public_key().verify_many(*both) == [True] * 3


def test_a_stateful_key_signs_each_item_as_it_was_drawn():
    key = hashgrove.generate_private_key(SMALL_LMS)
    signatures = list(key.sign_each(refilling(bytearray(12), RECORDS[:5])))
    assert key.public_key().verify_many(signatures, RECORDS[:5]) == [True] * 5


def test_the_context_counts_as_it_was_at_the_call(key):
    context = bytearray(b"first")
    each = key.sign_each(RECORDS[:2], context)
    context[:] = b"later"
    assert key.public_key().verify_many(each, RECORDS[:2], b"first") == [True] * 2


def test_a_mapped_file_is_not_taken_for_a_list_of_its_bytes(key):
    with pytest.raises(TypeError, match="iterable, not mmap"):
        key.sign_many(mmap.mmap(-1, 3))


@pytest.fixture
def peak_mib():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1] >> 20
    tracemalloc.stop()


@pytest.mark.parametrize(("mib", "count"), [(3, 64), (20, 12), (100, 3)])
def test_long_messages_are_signed_in_bounded_memory(key, peak_mib, mib, count):
    failures, good = [], 0
    # Each is followed by a bad item, whose error the caller keeps.
    for result in key.sign_each(None if i % 2 else bytes(mib << 20) for i in range(2 * count)):
        good += bool(result)
        failures += [] if result else [result]
    assert (good, len(failures)) == (count, count)
    assert peak_mib() <= 128 + mib


def test_long_messages_and_signatures_are_verified_in_bounded_memory(key, peak_mib):
    def long():
        return (bytes(20 << 20) for _ in range(12))

    signature = key.sign(next(long()))
    assert key.public_key().verify_many([signature] * 12, long()) == [True] * 12
    assert key.public_key().verify_many(long(), [b""] * 12) == [False] * 12
    assert peak_mib() <= 148
