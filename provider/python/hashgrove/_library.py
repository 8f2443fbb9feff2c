"""The C library's failures, its handles, and the process's engine. Each call releases the GIL."""

import os
from collections.abc import Callable
from typing import Any

from hashgrove import _errors
from hashgrove._native import ffi, lib

_EXCEPTIONS: dict[int, type[Exception]] = {
    lib.HASHGROVE_INVALID_ARGUMENT: _errors.InvalidArgument,
    lib.HASHGROVE_INVALID_SETTING: _errors.InvalidSetting,
    lib.HASHGROVE_KEY_MISMATCH: _errors.InvalidKey,
    lib.HASHGROVE_UNAVAILABLE: _errors.Unavailable,
    lib.HASHGROVE_FAULT_DETECTED: _errors.FaultDetected,
    lib.HASHGROVE_REFUSED: _errors.Refused,
    lib.HASHGROVE_OUT_OF_MEMORY: MemoryError,
    lib.HASHGROVE_INVALID_KEY: _errors.InvalidKey,
    lib.HASHGROVE_WRONG_PASSWORD: _errors.WrongPassword,
    lib.HASHGROVE_UNKNOWN_KEY: _errors.KeyStoreError,
    lib.HASHGROVE_NOT_ALLOWED: _errors.Refused,
    lib.HASHGROVE_BAD_KEY_STORE: _errors.KeyStoreError,
    lib.HASHGROVE_KEY_SPENT: _errors.KeySpent,
    lib.HASHGROVE_KEY_NOT_ADOPTED: _errors.KeyStoreError,
    lib.HASHGROVE_MESSAGE_TOO_LONG: _errors.InvalidArgument,
}


def text(string: Any) -> str:
    return os.fsdecode(ffi.string(string))


def c_string(string: str) -> bytes:
    if "\0" in string:
        raise _errors.InvalidArgument(f"{string!r} has a null character")
    return os.fsencode(string)


def last_error() -> str:
    return text(lib.hashgrove_last_error())


def exception(result: int, cause: str = "") -> Exception:
    return _EXCEPTIONS.get(result, _errors.Error)(cause or text(lib.hashgrove_result_text(result)))


def check(result: int) -> None:
    if result != lib.HASHGROVE_OK:
        raise exception(result, last_error())


def new_key(function: Callable[..., int], *arguments: object) -> Any:
    """Calls a function that makes a key. Only one object has the pointer, and frees it once."""
    out = ffi.new("hashgrove_key**")
    check(function(*arguments, out))
    return ffi.gc(out[0], lib.hashgrove_key_free)


_engine: Any = None


def _open_engine(*words: str) -> Any:
    strings = [ffi.new("char[]", c_string(word)) for word in words]
    out = ffi.new("hashgrove_engine**")
    check(lib.hashgrove_open([*strings, ffi.NULL], out))
    return ffi.gc(out[0], lib.hashgrove_close)


def engine() -> Any:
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
    value = ffi.new("uint64_t*")
    check(lib.hashgrove_counter(engine(), c_string(name), value))
    return int(value[0])


def version() -> str:
    return text(lib.hashgrove_version())
