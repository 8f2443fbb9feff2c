"""hashgrove.h for ctypes, which releases the GIL around each call, and the process's engine."""

import ctypes
import os
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from hashgrove import _errors

OK, BAD_SIGNATURE, INTERNAL_ERROR, MESSAGE_TOO_LONG = 0, 1, 10, 18
FAULTS_OF_AN_ITEM = {BAD_SIGNATURE, MESSAGE_TOO_LONG}
DETERMINISTIC, DIGEST, HELD = 1, 4, 8
PUBLIC, PRIVATE = 0, 1
PEM, DER, RAW = 0, 1, 2
MAX_SAVED_KEY = 2048

_EXCEPTIONS: dict[int, type[Exception]] = {
    2: _errors.InvalidArgument,
    3: _errors.InvalidSetting,
    4: _errors.InvalidKey,
    5: _errors.Unavailable,
    6: _errors.FaultDetected,
    7: _errors.Refused,
    9: MemoryError,
    11: _errors.InvalidKey,
    12: _errors.WrongPassword,
    13: _errors.KeyStoreError,
    14: _errors.Refused,
    15: _errors.KeyStoreError,
    16: _errors.KeySpent,
    17: _errors.KeyStoreError,
    MESSAGE_TOO_LONG: _errors.InvalidArgument,
}

_MESSAGE_FIELDS = (
    ("key", c_void_p),
    ("message", c_char_p),
    ("message_size", c_size_t),
    ("context", c_char_p),
    ("context_size", c_size_t),
    ("signature", c_char_p),
)


class SignItem(ctypes.Structure):
    _fields_ = (*_MESSAGE_FIELDS, ("result", c_int))


class VerifyItem(ctypes.Structure):
    _fields_ = (*_MESSAGE_FIELDS, ("signature_size", c_size_t), ("result", c_int))


class Watch(ctypes.Structure):
    _fields_ = (("stop", c_int), ("done", ctypes.c_double))


_library = ctypes.CDLL(str(Path(__file__).parent / "lib/libhashgrove.so"))


def _function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((f"hashgrove_{name}", _library))


_Out = POINTER(c_void_p)
_Bytes = (c_char_p, c_size_t)
_Batch = (c_void_p, c_void_p, c_uint, c_void_p, c_size_t, POINTER(Watch))
_open = _function("open", c_int, POINTER(c_char_p), _Out)
_close = _function("close", None, c_void_p)
_counter = _function("counter", c_int, c_void_p, c_char_p, POINTER(c_uint64))
_key_free = _function("key_free", None, c_void_p)
_result_text = _function("result_text", c_char_p, c_int)
_last_error = _function("last_error", c_char_p)
key_generate = _function("key_generate", c_int, c_void_p, c_char_p, c_uint, POINTER(Watch), _Out)
key_load = _function("key_load", c_int, c_int, *_Bytes, *_Bytes, _Out)
key_import = _function("key_import", c_int, c_char_p, c_int, *_Bytes, _Out)
key_save = _function(
    "key_save", c_int, c_void_p, c_int, c_int, *_Bytes, c_char_p, POINTER(c_size_t)
)
key_algorithm = _function("key_algorithm", c_char_p, c_void_p)
key_signature_size = _function("key_signature_size", c_size_t, c_void_p)
key_is_held = _function("key_is_held", c_int, c_void_p)
key_sign = _function("key_sign", c_int, *_Batch)
key_verify = _function("key_verify", c_int, *_Batch)

# Given NULL, it makes bytes that are yet to be filled, so a signature is never copied.
unfilled_bytes = ctypes.PYFUNCTYPE(ctypes.py_object, c_char_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)


def last_error() -> str:
    return os.fsdecode(_last_error())


def exception(result: int, text: str = "") -> Exception:
    return _EXCEPTIONS.get(result, _errors.Error)(text or _result_text(result).decode())


def check(result: int) -> None:
    if result != OK:
        raise exception(result, last_error())


def c_string(text: str) -> bytes:
    if "\0" in text:
        raise _errors.InvalidArgument(f"{text!r} has a null character")
    return os.fsencode(text)


class _Handle(c_void_p):
    def __reduce__(self) -> str:
        raise TypeError("a pointer cannot be pickled or copied")


# A call keeps its arguments alive, so these are never freed under it. Each holds its own function,
# because the module's names may go first at exit.
class KeyHandle(_Handle):
    def __del__(self, free: Any = _key_free) -> None:
        free(self)


class EngineHandle(_Handle):
    def __del__(self, close: Any = _close) -> None:
        close(self)


_engine: EngineHandle | None = None


def _open_engine(*words: str) -> EngineHandle:
    opened = EngineHandle()
    check(_open((c_char_p * (len(words) + 1))(*map(c_string, words)), byref(opened)))
    return opened


def engine() -> EngineHandle:
    global _engine
    if _engine is None:
        opened = _open_engine()
        _engine = _engine or opened  # another thread may have been quicker
    return _engine


def configure(**settings: str | int | os.PathLike[str]) -> None:
    """Sets what later calls use, over openssl.cnf and the environment, as in backend="cuda".

    It replaces the settings of an earlier call, and starts the caches and counters afresh.
    """
    global _engine
    words = []
    for name, value in settings.items():
        if isinstance(value, bool):
            value = "on" if value else "off"
        words += [name, str(value) if isinstance(value, int) else os.fspath(value)]
    _engine = _open_engine(*words)


def counter(name: str) -> int:
    """Reads a counter such as "cuda-sign"."""
    value = c_uint64()
    check(_counter(engine(), c_string(name), byref(value)))
    return value.value
