"""From Python's buffers to the items of hashgrove.h."""

import ctypes

from hashgrove._errors import InvalidArgument, ItemError
from hashgrove._native import ffi

Buffer = bytes | bytearray | memoryview
# An item's fields, in the header's order. They keep alive the bytes that a C item only points to.
Fields = tuple[object, ...]

_MAX_CONTEXT_BYTES = 255
_NULL, _pointer = ffi.NULL, ffi.from_buffer

# Given NULL, it makes bytes that are yet to be filled, so a signature is never copied or zeroed.
# cffi cannot call a function that returns a Python object.
_unfilled_bytes = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)


def as_bytes(value: object, what: str) -> bytes:
    """Copies what its owner could change before the library has read it."""
    if type(value) is bytes:
        return value
    if isinstance(value, Exception):  # an earlier step's failure stays this item's
        raise value.cause if isinstance(value, ItemError) else value
    try:
        return bytes(memoryview(value))  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"{what} must be bytes-like, not {type(value).__name__}") from None


def as_bytes_or_failure(value: object, what: str) -> bytes | Exception:
    try:
        return as_bytes(value, what)
    except Exception as error:
        return error


class Packer:
    """Makes the items of one call. Each method returns what _batches.Pack describes."""

    def __init__(self, context: Buffer | None, signature_size: int) -> None:
        context = b"" if context is None else as_bytes(context, "the context")
        if len(context) > _MAX_CONTEXT_BYTES:
            raise InvalidArgument(f"the context is longer than {_MAX_CONTEXT_BYTES} bytes")
        self._context, self._context_size = _pointer(context), len(context)
        self._signature_size = signature_size

    def request(self, message: object, beside: int = 0) -> tuple[Fields, bytes, int]:
        """`beside` counts the other bytes that the caller holds until this is signed."""
        message = as_bytes(message, "a message")
        size, signature = len(message), _unfilled_bytes(None, self._signature_size)
        out = _pointer(signature)
        fields = _NULL, _pointer(message), size, self._context, self._context_size, out
        return fields, signature, size + beside

    def claim(self, signature: object, message: object) -> tuple[Fields, bool, int]:
        signature, message = as_bytes(signature, "a signature"), as_bytes(message, "a message")
        size, given, length = len(message), _pointer(signature), len(signature)
        fields = _NULL, _pointer(message), size, self._context, self._context_size, given, length
        return fields, True, size if length == self._signature_size else size + length
