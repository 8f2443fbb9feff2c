"""Private and public keys. One class of each serves every algorithm."""

import ctypes
import mmap
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.x448 import X448PublicKey
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    KeySerializationEncryption,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from hashgrove import _batches, _library
from hashgrove._errors import InvalidArgument, ItemError
from hashgrove._library import KeyHandle

Buffer = bytes | bytearray | memoryview

_MAX_CONTEXT_BYTES = 255
_PROGRESS_SECONDS = 0.2


def _bytes(value: object, what: str) -> bytes:
    """Copies what its owner could change before the library has read it."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, Exception):  # an earlier step's failure stays this item's
        raise value.cause if isinstance(value, ItemError) else value
    try:
        return bytes(memoryview(value))  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"{what} must be bytes-like, not {type(value).__name__}") from None


def _as_drawn(value: object, what: str) -> bytes | Exception:
    try:
        return _bytes(value, what)
    except Exception as error:
        return error


def _context(context: Buffer | None) -> bytes:
    context = b"" if context is None else _bytes(context, "the context")
    if len(context) > _MAX_CONTEXT_BYTES:
        raise InvalidArgument(f"the context is longer than {_MAX_CONTEXT_BYTES} bytes")
    return context


def _many(items: object, what: str) -> None:
    if isinstance(items, str | Buffer | mmap.mmap):
        raise TypeError(
            f"the {what} must be a list or another iterable, not {type(items).__name__}"
        )


def _format(encoding: Encoding, structure: object, usual: object, raw: object) -> int:
    if structure == usual and encoding in (Encoding.PEM, Encoding.DER):
        return _library.PEM if encoding == Encoding.PEM else _library.DER
    if structure == raw and encoding == Encoding.Raw:
        return _library.RAW
    raise InvalidArgument(f"a key is saved as {usual} in PEM or DER, or as {raw} in Encoding.Raw")


class _Key:
    def __init__(self, handle: KeyHandle) -> None:
        if not isinstance(handle, KeyHandle):
            raise TypeError("keys come from generate_private_key() and the load_ functions")
        self._handle = handle

    @property
    def algorithm(self) -> str:
        """Such as "SLH-DSA-SHA2-128s" or "XMSS-SHA2_10_256"."""
        return str(_library.key_algorithm(self._handle).decode())

    @property
    def signature_size(self) -> int:
        return int(_library.key_signature_size(self._handle))

    def __repr__(self) -> str:
        return f"<hashgrove.{type(self).__name__} {self.algorithm}>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _save(self, part: int, file_format: int, password: bytes | None = None) -> bytes:
        out = ctypes.create_string_buffer(_library.MAX_SAVED_KEY)
        size = ctypes.c_size_t(len(out))
        _library.check(
            _library.key_save(
                self._handle, part, file_format, password, len(password or b""), out, size
            )
        )
        saved = ctypes.string_at(out, size.value)
        ctypes.memset(out, 0, len(out))
        return saved


# cryptography's builders admit a subject's key by its class, and then ask only for its
# public_bytes(). Of those classes this one adds no method, and is never taken for a signer's.
class PublicKey(_Key, X448PublicKey):
    @classmethod
    def from_public_bytes(cls, data: Buffer, algorithm: str = "") -> "PublicKey":
        """Takes what public_bytes_raw() gives, which does not say its algorithm."""
        return cls(_import(algorithm, _library.PUBLIC, data))

    def public_bytes(self, encoding: Encoding, format: PublicFormat) -> bytes:
        file_format = _format(encoding, format, PublicFormat.SubjectPublicKeyInfo, PublicFormat.Raw)
        return self._save(_library.PUBLIC, file_format)

    def public_bytes_raw(self) -> bytes:
        return self._save(_library.PUBLIC, _library.RAW)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PublicKey):
            return NotImplemented
        same_bytes = self.public_bytes_raw() == other.public_bytes_raw()
        return same_bytes and self.algorithm == other.algorithm

    def __hash__(self) -> int:
        return hash(self.public_bytes_raw())

    def __reduce__(self) -> tuple[object, ...]:
        return load_der_public_key, (self._save(_library.PUBLIC, _library.DER),)

    def verify(
        self,
        signature: Buffer,
        data: Buffer,
        context: Buffer | None = None,
        *,
        prehashed: bool = False,
    ) -> None:
        """Raises InvalidSignature unless the signature is valid."""
        item = _library.VerifyItem(*_claim(signature, data, _context(context)))
        flags = _flags(prehashed=prehashed)
        result = _library.key_verify(
            _library.engine(), self._handle, flags, ctypes.byref(item), 1, None
        )
        if result == _library.BAD_SIGNATURE:
            raise InvalidSignature(_library.last_error())
        _library.check(result)

    def verify_many(
        self,
        signatures: Iterable[Buffer | ItemError],
        messages: Iterable[Buffer],
        context: Buffer | None = None,
        *,
        prehashed: bool = False,
    ) -> list[bool | ItemError]:
        """For each signature: True, False, or an ItemError if it could not be checked."""
        _many(signatures, "signatures")
        _many(messages, "messages")
        sizes = [len(each) for each in (signatures, messages) if isinstance(each, Sized)]
        if len(set(sizes)) > 1:
            raise InvalidArgument(f"there are {sizes[0]} signatures for {sizes[1]} messages")
        # Drawing a message may overwrite its signature.
        copies = (_as_drawn(signature, "a signature") for signature in signatures)
        return list(self._verify_each(zip(copies, messages, strict=True), context, prehashed))

    def _verify_each(
        self,
        claims: Iterable[tuple[object, object]],
        context: Buffer | None = None,
        prehashed: bool = False,
    ) -> Iterator[bool | ItemError]:
        engine, flags, shared = _library.engine(), _flags(prehashed=prehashed), _context(context)
        return _batches.run(
            claims,
            lambda claim: (_claim(*claim, shared), True),
            _library.VerifyItem,
            lambda items, watch: _library.key_verify(
                engine, self._handle, flags, items, len(items), watch
            ),
        )


def _claim(signature: object, message: object, context: bytes) -> tuple[object, ...]:
    signature, message = _bytes(signature, "a signature"), _bytes(message, "a message")
    return None, message, len(message), context, len(context), signature, len(signature)


class PrivateKey(_Key):
    """A private key, or a reference to a held one."""

    @classmethod
    def generate(
        cls,
        algorithm: str,
        *,
        held: bool = False,
        progress: Callable[[float], object] | None = None,
    ) -> "PrivateKey":
        """Makes a key. A held one goes into the key store, and a tall one is always held.

        `progress` is called a few times a second with the share that is done.
        """
        engine, name, handle = _library.engine(), _library.c_string(algorithm), KeyHandle()
        call = _batches.Call(
            lambda watch: _library.key_generate(
                engine, name, _library.HELD * bool(held), watch, handle
            )
        )
        try:
            while not call.wait(_PROGRESS_SECONDS):
                if progress is not None:
                    progress(call.watch.done)
        finally:
            call.cancel()
        if call.result != _library.OK:
            raise _library.exception(call.result, call.error)
        if progress is not None:
            progress(1.0)
        return cls(handle)

    @classmethod
    def from_private_bytes(cls, data: Buffer, algorithm: str) -> "PrivateKey":
        """Takes what private_bytes_raw() gives."""
        return cls(_import(algorithm, _library.PRIVATE, data))

    @property
    def is_held(self) -> bool:
        return bool(_library.key_is_held(self._handle))

    def __reduce__(self) -> tuple[object, ...]:
        if not self.is_held:
            raise TypeError(
                "a private key is not pickled, because that would copy its secret: use a held key,"
                " or load the key in each process"
            )
        return load_der_private_key, (self._save(_library.PRIVATE, _library.DER),)

    def public_key(self) -> PublicKey:
        return load_der_public_key(self._save(_library.PUBLIC, _library.DER))

    def private_bytes(
        self,
        encoding: Encoding,
        format: PrivateFormat,
        encryption_algorithm: KeySerializationEncryption,
    ) -> bytes:
        """For a held key this is its reference, which has no secret."""
        file_format = _format(encoding, format, PrivateFormat.PKCS8, PrivateFormat.Raw)
        if isinstance(encryption_algorithm, BestAvailableEncryption):
            return self._save(_library.PRIVATE, file_format, encryption_algorithm.password)
        if not isinstance(encryption_algorithm, NoEncryption):
            raise TypeError("the encryption must be BestAvailableEncryption or NoEncryption")
        return self._save(_library.PRIVATE, file_format)

    def private_bytes_raw(self) -> bytes:
        return self._save(_library.PRIVATE, _library.RAW)

    def sign(
        self,
        data: Buffer,
        context: Buffer | None = None,
        *,
        deterministic: bool = False,
        prehashed: bool = False,
    ) -> bytes:
        """With `prehashed`, a pre-hash key takes the message's digest."""
        if self.is_held:  # its holder may take long, and Ctrl-C should get through
            (result,) = self.sign_many(
                [data], context, deterministic=deterministic, prehashed=prehashed
            )
            if isinstance(result, ItemError):
                raise result.cause
            return result
        fields, signature = _request(data, _context(context), self.signature_size)
        item = ctypes.byref(_library.SignItem(*fields))
        flags = _flags(deterministic, prehashed)
        _library.check(_library.key_sign(_library.engine(), self._handle, flags, item, 1, None))
        return signature

    def sign_many(
        self,
        messages: Iterable[Buffer],
        context: Buffer | None = None,
        *,
        deterministic: bool = False,
        prehashed: bool = False,
    ) -> list[bytes | ItemError]:
        """For each message: its signature, or an ItemError."""
        return list(
            self.sign_each(messages, context, deterministic=deterministic, prehashed=prehashed)
        )

    def sign_each(
        self,
        messages: Iterable[Buffer | Exception],
        context: Buffer | None = None,
        *,
        deterministic: bool = False,
        prehashed: bool = False,
    ) -> Iterator[bytes | ItemError]:
        """As sign_many(), but it yields each result in turn, and reads only a little ahead."""
        _many(messages, "messages")
        engine, flags = _library.engine(), _flags(deterministic, prehashed)
        shared, size = _context(context), self.signature_size
        return _batches.run(
            messages,
            lambda message: _request(message, shared, size),
            _library.SignItem,
            lambda items, watch: _library.key_sign(
                engine, self._handle, flags, items, len(items), watch
            ),
            # A stateful key's last signatures go to the first messages.
            overlap=self.algorithm.startswith("SLH-DSA"),
        )


def _flags(deterministic: bool = False, prehashed: bool = False) -> int:
    return _library.DETERMINISTIC * bool(deterministic) | _library.DIGEST * bool(prehashed)


def _request(message: object, context: bytes, size: int) -> tuple[tuple[object, ...], bytes]:
    message = _bytes(message, "a message")
    signature = _library.unfilled_bytes(None, size)
    return (None, message, len(message), context, len(context), signature), signature


def _import(algorithm: str, part: int, data: Buffer) -> KeyHandle:
    data, handle = _bytes(data, "the key"), KeyHandle()
    _library.check(_library.key_import(_library.c_string(algorithm), part, data, len(data), handle))
    return handle


def _load(part: int, data: Buffer, password: Buffer | None = None) -> KeyHandle:
    data, handle = _bytes(data, "the key"), KeyHandle()
    password = None if password is None else _bytes(password, "the password")
    _library.check(_library.key_load(part, data, len(data), password, len(password or b""), handle))
    return handle


def load_pem_private_key(data: Buffer, password: Buffer | None = None) -> PrivateKey:
    """Takes PKCS#8, encrypted or not, or a held key's reference."""
    return PrivateKey(_load(_library.PRIVATE, data, password))


def load_pem_public_key(data: Buffer) -> PublicKey:
    """Takes a public key, a certificate or a reference."""
    return PublicKey(_load(_library.PUBLIC, data))


generate_private_key = PrivateKey.generate
# The library tells the two encodings apart by itself.
load_der_private_key = load_pem_private_key
load_der_public_key = load_pem_public_key
