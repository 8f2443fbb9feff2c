"""Subjects' keys that go into a certificate byte for byte as they came.

cryptography's builders ask a key for its public_bytes(), and that may not be what it was read from:
an RSA-PSS key comes back as plain RSA, and a compressed point uncompressed. The certificate would
then not match its owner's key.
"""

import base64
import textwrap
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.asn1 import decode_der, encode_der
from cryptography.hazmat.primitives.asymmetric.x448 import X448PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from hashgrove import _structures
from hashgrove._errors import InvalidArgument, InvalidKey
from hashgrove._keys import load_der_public_key

Holder = x509.Certificate | x509.CertificateSigningRequest


def key_info(holder: Holder) -> bytes:
    """The SubjectPublicKeyInfo, which cryptography gives only for algorithms that it has."""
    if isinstance(holder, x509.Certificate):
        field = decode_der(_structures.TbsCertificate, holder.tbs_certificate_bytes).public_key
    else:
        tbs = holder.tbs_certrequest_bytes
        field = decode_der(_structures.CertificationRequestInfo, tbs).public_key
    return encode_der(field)


def load(holder: Holder) -> Any:
    """cryptography's key or ours. Raises UnsupportedAlgorithm if neither can read it."""
    try:
        return holder.public_key()
    except UnsupportedAlgorithm as theirs:
        try:
            return load_der_public_key(key_info(holder))
        except InvalidKey as ours:
            raise UnsupportedAlgorithm(f"{theirs}, and it is no key of ours: {ours}") from None


def verbatim(holder: Holder) -> Any:
    info = key_info(holder)
    try:
        key = load(holder)
    except UnsupportedAlgorithm:
        return VerbatimKey(info, None)
    same = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo) == info
    return key if same else VerbatimKey(info, key)


class VerbatimKey:
    """Passes for `key`, if there is one, in all but its SubjectPublicKeyInfo."""

    def __init__(self, info: bytes, key: Any) -> None:
        self._info, self._key = info, key

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # The builders admit a key by its class. This one has no methods, as with our PublicKey.
        return X448PublicKey if self._key is None else type(self._key)

    def __getattr__(self, name: str) -> Any:
        if self._key is None:
            raise AttributeError(f"a key of an unknown algorithm has no {name}")
        return getattr(self._key, name)

    def public_bytes(self, encoding: Encoding, format: PublicFormat) -> bytes:
        if format == PublicFormat.SubjectPublicKeyInfo and encoding == Encoding.DER:
            return self._info
        if format == PublicFormat.SubjectPublicKeyInfo and encoding == Encoding.PEM:
            lines = textwrap.fill(base64.b64encode(self._info).decode(), 64)
            return f"-----BEGIN PUBLIC KEY-----\n{lines}\n-----END PUBLIC KEY-----\n".encode()
        if self._key is None:
            raise InvalidArgument("a key of an unknown algorithm has only its SubjectPublicKeyInfo")
        return bytes(self._key.public_bytes(encoding, format))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, VerbatimKey):
            return self._info == other._info
        return self._key is not None and bool(self._key == other)

    def __deepcopy__(self, memo: object) -> "VerbatimKey":
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return VerbatimKey, (self._info, self._key)
