"""Private and public keys. One class of each serves every algorithm."""

import mmap
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any, Literal, Self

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
from hashgrove._items import Buffer, Packer, as_bytes, as_bytes_or_failure
from hashgrove._native import ffi, lib

_PROGRESS_SECONDS = 0.2
_HSS_PREFIX_BYTES = 4
_PUBLIC_FORMATS = {
    "pem": lib.HASHGROVE_PEM,
    "der": lib.HASHGROVE_DER,
    "raw": lib.HASHGROVE_RAW,
    "lms": lib.HASHGROVE_LMS,
    "c": lib.HASHGROVE_C_ARRAY,
    "legacy": lib.HASHGROVE_LEGACY_PEM,
}
SignatureFormat = Literal["raw", "lms"]


def _many(items: object, what: str) -> None:
    if isinstance(items, str | Buffer | mmap.mmap):
        raise TypeError(
            f"the {what} must be a list or another iterable, not {type(items).__name__}"
        )


def _format(encoding: Encoding, structure: object, usual: object, raw: object) -> int:
    if structure == usual and encoding in (Encoding.PEM, Encoding.DER):
        return int(lib.HASHGROVE_PEM if encoding == Encoding.PEM else lib.HASHGROVE_DER)
    if structure == raw and encoding == Encoding.Raw:
        return int(lib.HASHGROVE_RAW)
    raise InvalidArgument(f"a key is saved as {usual} in PEM or DER, or as {raw} in Encoding.Raw")


class _Key:
    def __init__(self, handle: Any) -> None:
        if not isinstance(handle, ffi.CData):
            raise TypeError("keys come from generate_private_key() and the load_ functions")
        self._handle = handle

    @property
    def algorithm(self) -> str:
        """Such as "SLH-DSA-SHA2-128s" or "XMSS-SHA2_10_256"."""
        return _library.text(lib.hashgrove_key_algorithm(self._handle))

    @property
    def signature_size(self) -> int:
        return int(lib.hashgrove_key_signature_size(self._handle))

    def __repr__(self) -> str:
        return f"<hashgrove.{type(self).__name__} {self.algorithm}>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _packer(self, context: Buffer | None, flags: int) -> Packer:
        is_bare = flags & lib.HASHGROVE_BARE_LMS
        return Packer(context, self.signature_size - (_HSS_PREFIX_BYTES if is_bare else 0))

    def _save(self, part: int, file_format: int, password: bytes | None = None) -> bytes:
        out = ffi.new("uint8_t[]", lib.HASHGROVE_MAX_SAVED_KEY)
        size = ffi.new("size_t*", len(out))
        _library.check(
            lib.hashgrove_key_save(self._handle, part, file_format, *_password(password), out, size)
        )
        saved = bytes(ffi.buffer(out, size[0]))
        ffi.memmove(out, bytes(len(out)), len(out))
        return saved


# cryptography's builders admit a subject's key by its class, and then ask only for its
# public_bytes(). Of those classes this one adds no method, and is never taken for a signer's.
class PublicKey(_Key, X448PublicKey):
    @classmethod
    def from_public_bytes(cls, data: Buffer, algorithm: str = "") -> "PublicKey":
        """Takes what public_bytes_raw() gives, which does not say its algorithm, or bare "LMS"."""
        return cls(_import(algorithm, lib.HASHGROVE_PUBLIC, data))

    def public_bytes(self, encoding: Encoding, format: PublicFormat) -> bytes:
        file_format = _format(encoding, format, PublicFormat.SubjectPublicKeyInfo, PublicFormat.Raw)
        return self._save(lib.HASHGROVE_PUBLIC, file_format)

    def public_bytes_raw(self) -> bytes:
        return self._save(lib.HASHGROVE_PUBLIC, lib.HASHGROVE_RAW)

    def export(self, format: str = "pem") -> bytes:
        """As `hashgrove key public` writes it: pem, der, raw, lms, c or legacy."""
        if format not in _PUBLIC_FORMATS:
            raise InvalidArgument(f"the format is one of {', '.join(_PUBLIC_FORMATS)}")
        return self._save(lib.HASHGROVE_PUBLIC, _PUBLIC_FORMATS[format])

    def signature_index(self, signature: Buffer, *, format: SignatureFormat = "raw") -> int:
        """The index that an XMSS or LMS signature says it has used. This does not verify it."""
        data, index = as_bytes(signature, "the signature"), ffi.new("uint64_t*")
        flags = _flags(format=format)
        _check_verdict(
            lib.hashgrove_key_signature_index(self._handle, flags, data, len(data), index)
        )
        return int(index[0])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PublicKey):
            return NotImplemented
        same_bytes = self.public_bytes_raw() == other.public_bytes_raw()
        return same_bytes and self.algorithm == other.algorithm

    def __hash__(self) -> int:
        return hash(self.public_bytes_raw())

    def __reduce__(self) -> tuple[object, ...]:
        return load_der_public_key, (self._save(lib.HASHGROVE_PUBLIC, lib.HASHGROVE_DER),)

    def verify(
        self,
        signature: Buffer,
        data: Buffer,
        context: Buffer | None = None,
        *,
        prehashed: bool = False,
        format: SignatureFormat = "raw",
    ) -> None:
        """Raises InvalidSignature unless the signature is valid."""
        flags = _flags(prehashed=prehashed, format=format)
        fields, _, _ = self._packer(context, flags).claim(signature, data)
        item = ffi.new("hashgrove_verify_item*", fields)
        _check_verdict(
            lib.hashgrove_key_verify(_library.engine(), self._handle, flags, item, 1, ffi.NULL)
        )

    def verify_many(
        self,
        signatures: Iterable[Buffer | ItemError],
        messages: Iterable[Buffer],
        context: Buffer | None = None,
        *,
        prehashed: bool = False,
        format: SignatureFormat = "raw",
    ) -> list[bool | ItemError]:
        """For each signature: True, False, or an ItemError if it could not be checked."""
        _many(signatures, "signatures")
        _many(messages, "messages")
        sizes = [len(each) for each in (signatures, messages) if isinstance(each, Sized)]
        if len(set(sizes)) > 1:
            raise InvalidArgument(f"there are {sizes[0]} signatures for {sizes[1]} messages")
        # Drawing a message may overwrite its signature.
        copies = (as_bytes_or_failure(signature, "a signature") for signature in signatures)
        flags = _flags(prehashed=prehashed, format=format)
        return list(self._verify_each(zip(copies, messages, strict=True), context, flags))

    def _verify_each(
        self,
        claims: Iterable[tuple[object, object]],
        context: Buffer | None = None,
        flags: int = 0,
    ) -> Iterator[bool | ItemError]:
        engine = _library.engine()
        return _batches.run(
            claims,
            self._packer(context, flags).claim,
            "hashgrove_verify_item",
            lambda items, watch: lib.hashgrove_key_verify(
                engine, self._handle, flags, items, len(items), watch
            ),
        )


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
        engine, name = _library.engine(), _library.c_string(algorithm)
        flags = lib.HASHGROVE_HELD * bool(held)
        call = _batches.Call(
            lambda watch: _library.new_key(lib.hashgrove_key_generate, engine, name, flags, watch)
        )
        try:
            while not call.wait(_PROGRESS_SECONDS):
                if progress is not None:
                    progress(call.watch.done)
        finally:
            call.cancel()
        handle = call.result()
        if progress is not None:
            progress(1.0)
        return cls(handle)

    @classmethod
    def from_private_bytes(cls, data: Buffer, algorithm: str) -> "PrivateKey":
        """Takes what private_bytes_raw() gives."""
        return cls(_import(algorithm, lib.HASHGROVE_PRIVATE, data))

    @property
    def is_held(self) -> bool:
        return bool(lib.hashgrove_key_is_held(self._handle))

    @property
    def signatures_left(self) -> int | None:
        """As its holder counts them now. None for a key without a limit."""
        left = ffi.new("uint64_t*")
        _library.check(lib.hashgrove_key_signatures_left(_library.engine(), self._handle, left))
        return None if left[0] == 2**64 - 1 else int(left[0])

    def __reduce__(self) -> tuple[object, ...]:
        if not self.is_held:
            raise TypeError(
                "a private key is not pickled, because that would copy its secret: use a held key,"
                " or load the key in each process"
            )
        return load_der_private_key, (self._save(lib.HASHGROVE_PRIVATE, lib.HASHGROVE_DER),)

    def public_key(self) -> PublicKey:
        return load_der_public_key(self._save(lib.HASHGROVE_PUBLIC, lib.HASHGROVE_DER))

    def private_bytes(
        self,
        encoding: Encoding,
        format: PrivateFormat,
        encryption_algorithm: KeySerializationEncryption,
    ) -> bytes:
        """For a held key this is its reference, which has no secret and takes no password."""
        file_format = _format(encoding, format, PrivateFormat.PKCS8, PrivateFormat.Raw)
        if isinstance(encryption_algorithm, BestAvailableEncryption):
            return self._save(lib.HASHGROVE_PRIVATE, file_format, encryption_algorithm.password)
        if not isinstance(encryption_algorithm, NoEncryption):
            raise TypeError("the encryption must be BestAvailableEncryption or NoEncryption")
        return self._save(lib.HASHGROVE_PRIVATE, file_format)

    def private_bytes_raw(self) -> bytes:
        return self._save(lib.HASHGROVE_PRIVATE, lib.HASHGROVE_RAW)

    def sign(
        self,
        data: Buffer,
        context: Buffer | None = None,
        *,
        deterministic: bool = False,
        prehashed: bool = False,
        format: SignatureFormat = "raw",
    ) -> bytes:
        """With `prehashed`, a pre-hash key takes the message's digest."""
        if self.is_held:  # its holder may take long, and Ctrl-C should get through
            (result,) = self.sign_many(
                [data], context, deterministic=deterministic, prehashed=prehashed, format=format
            )
            if isinstance(result, ItemError):
                raise result.cause
            return result
        flags = _flags(deterministic, prehashed, format)
        fields, signature, _ = self._packer(context, flags).request(data)
        item = ffi.new("hashgrove_sign_item*", fields)
        _library.check(
            lib.hashgrove_key_sign(_library.engine(), self._handle, flags, item, 1, ffi.NULL)
        )
        return signature

    def sign_many(
        self,
        messages: Iterable[Buffer],
        context: Buffer | None = None,
        *,
        deterministic: bool = False,
        prehashed: bool = False,
        format: SignatureFormat = "raw",
    ) -> list[bytes | ItemError]:
        """For each message: its signature, or an ItemError."""
        return list(
            self.sign_each(
                messages, context, deterministic=deterministic, prehashed=prehashed, format=format
            )
        )

    def sign_each(
        self,
        messages: Iterable[Buffer | Exception],
        context: Buffer | None = None,
        *,
        deterministic: bool = False,
        prehashed: bool = False,
        format: SignatureFormat = "raw",
    ) -> Iterator[bytes | ItemError]:
        """As sign_many(), but it yields each result in turn, and reads only a little ahead."""
        _many(messages, "messages")
        return self._sign_each(zip(messages), context, _flags(deterministic, prehashed, format))

    def _sign_each(
        self, requests: Iterable[tuple[object, ...]], context: Buffer | None = None, flags: int = 0
    ) -> Iterator[bytes | ItemError]:
        """Each request has the arguments of Packer.request()."""
        engine = _library.engine()
        return _batches.run(
            requests,
            self._packer(context, flags).request,
            "hashgrove_sign_item",
            lambda items, watch: lib.hashgrove_key_sign(
                engine, self._handle, flags, items, len(items), watch
            ),
            # A stateful key's last signatures go to the first messages.
            overlap=self.algorithm.startswith("SLH-DSA"),
        )


def _flags(deterministic: bool = False, prehashed: bool = False, format: str = "raw") -> int:
    if format not in ("raw", "lms"):
        raise InvalidArgument("a signature's format is raw or lms")
    return int(
        lib.HASHGROVE_DETERMINISTIC * bool(deterministic)
        | lib.HASHGROVE_DIGEST * bool(prehashed)
        | lib.HASHGROVE_BARE_LMS * (format == "lms")
    )


def _check_verdict(result: int) -> None:
    if result == lib.HASHGROVE_BAD_SIGNATURE:
        raise InvalidSignature(_library.last_error())
    _library.check(result)


def _import(algorithm: str, part: int, data: Buffer) -> Any:
    data, name = as_bytes(data, "the key"), _library.c_string(algorithm)
    return _library.new_key(lib.hashgrove_key_import, name, part, data, len(data))


def _load(part: int, data: Buffer, password: Buffer | None = None) -> Any:
    data = as_bytes(data, "the key")
    return _library.new_key(lib.hashgrove_key_load, part, data, len(data), *_password(password))


def _password(password: Buffer | None) -> tuple[object, int]:
    if password is None:
        return ffi.NULL, 0
    password = as_bytes(password, "the password")
    return password, len(password)


def load_pem_private_key(data: Buffer, password: Buffer | None = None) -> PrivateKey:
    """Takes PKCS#8, encrypted or not, or a held key's reference."""
    return PrivateKey(_load(lib.HASHGROVE_PRIVATE, data, password))


def load_pem_public_key(data: Buffer) -> PublicKey:
    """Takes a public key, a certificate or a reference."""
    return PublicKey(_load(lib.HASHGROVE_PUBLIC, data))


generate_private_key = PrivateKey.generate
# The library tells the two encodings apart by itself.
load_der_private_key = load_pem_private_key
load_der_public_key = load_pem_public_key
