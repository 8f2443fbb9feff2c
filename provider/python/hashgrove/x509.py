"""Certificates, CRLs, requests and OCSP responses in batches, as cryptography's own objects."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar, cast, overload

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.asn1 import decode_der, encode_der
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import ocsp

from hashgrove import _structures, _subject_keys
from hashgrove._drafts import Draft, Issued, Signer, issued_fields
from hashgrove._errors import InvalidKey, ItemError, WrongIssuer, WrongKey
from hashgrove._keys import PrivateKey, PublicKey, load_der_public_key

__all__ = [
    "public_key",
    "sign",
    "sign_each",
    "sign_many",
    "verify",
    "verify_many",
    "verify_request",
]

Certificate = x509.Certificate
Crl = x509.CertificateRevocationList
Request = x509.CertificateSigningRequest
Response = ocsp.OCSPResponse
SignedObject = Certificate | Crl | Request | Response
Builder = (
    x509.CertificateBuilder
    | x509.CertificateRevocationListBuilder
    | x509.CertificateSigningRequestBuilder
    | ocsp.OCSPResponseBuilder
)
Result = TypeVar("Result")


@overload
def sign_each(
    builders: Iterable[x509.CertificateBuilder | Exception],
    key: PrivateKey,
    issuer: Certificate | None = None,
) -> Iterator[Certificate | ItemError]: ...
@overload
def sign_each(
    builders: Iterable[Builder | Exception], key: PrivateKey, issuer: Certificate | None = None
) -> Iterator[SignedObject | ItemError]: ...
def sign_each(
    builders: Iterable[Builder | Exception], key: PrivateKey, issuer: Certificate | None = None
) -> Iterator[SignedObject | ItemError]:
    """As sign_many(), but it yields each result in turn, and reads only a little ahead."""
    if not isinstance(key, PrivateKey):
        raise TypeError(f"the key must be a hashgrove.PrivateKey, not {type(key).__name__}")
    if not isinstance(issuer, Certificate | None):
        raise TypeError(f"the issuer must be a certificate, not {type(issuer).__name__}")
    signer = Signer(key.public_key(), issuer)
    drafts: deque[Draft] = deque()

    def request(builder: object) -> tuple[bytes | Exception, int]:
        try:
            drafts.append(signer.draft(builder))
        except Exception as error:
            drafts.append(Draft(b"", bytes))
            return error, 0
        return drafts[-1].content, drafts[-1].bytes_beside

    def finish(signature: bytes | ItemError) -> Any:
        draft = drafts.popleft()
        return signature if isinstance(signature, ItemError) else signer.finish(draft, signature)

    return (finish(signature) for signature in key._sign_each(map(request, builders)))


@overload
def sign_many(
    builders: Iterable[x509.CertificateBuilder], key: PrivateKey, issuer: Certificate | None = None
) -> list[Certificate | ItemError]: ...
@overload
def sign_many(
    builders: Iterable[x509.CertificateRevocationListBuilder],
    key: PrivateKey,
    issuer: Certificate | None = None,
) -> list[Crl | ItemError]: ...
@overload
def sign_many(
    builders: Iterable[x509.CertificateSigningRequestBuilder],
    key: PrivateKey,
    issuer: Certificate | None = None,
) -> list[Request | ItemError]: ...
@overload
def sign_many(
    builders: Iterable[ocsp.OCSPResponseBuilder], key: PrivateKey, issuer: Certificate | None = None
) -> list[Response | ItemError]: ...
@overload
def sign_many(
    builders: Iterable[Builder], key: PrivateKey, issuer: Certificate | None = None
) -> list[SignedObject | ItemError]: ...
def sign_many(
    builders: Iterable[Builder], key: PrivateKey, issuer: Certificate | None = None
) -> list[Any]:
    """For each builder: its signed object, or an ItemError.

    With `issuer`, the key must be that certificate's, and each certificate or CRL must name it.
    """
    return _collect(sign_each(builders, key, issuer))


@overload
def sign(
    builder: x509.CertificateBuilder, key: PrivateKey, issuer: Certificate | None = None
) -> Certificate: ...
@overload
def sign(
    builder: x509.CertificateRevocationListBuilder,
    key: PrivateKey,
    issuer: Certificate | None = None,
) -> Crl: ...
@overload
def sign(
    builder: x509.CertificateSigningRequestBuilder,
    key: PrivateKey,
    issuer: Certificate | None = None,
) -> Request: ...
@overload
def sign(
    builder: ocsp.OCSPResponseBuilder, key: PrivateKey, issuer: Certificate | None = None
) -> Response: ...
def sign(builder: Builder, key: PrivateKey, issuer: Certificate | None = None) -> SignedObject:
    """Signs one, and raises its failure."""
    return _only(sign_many([builder], key, issuer))


def verify_many(
    objects: Iterable[SignedObject | ItemError], issuer: Certificate | PublicKey
) -> list[bool | ItemError]:
    """For each object: True, False for a bad signature, or an ItemError, as for another issuer.

    It checks the signature, and the issuer's name unless `issuer` is a key. Dates, extensions and
    the rest of a chain are the caller's to check.
    """
    if isinstance(issuer, PublicKey):
        signer = Signer(issuer, None)
    elif isinstance(issuer, Certificate):
        try:
            signer = Signer(load_der_public_key(_subject_keys.key_info(issuer)), issuer)
        except InvalidKey as error:
            raise WrongIssuer(f"the issuer's certificate has no key of ours: {error}") from None
    else:
        raise TypeError(
            f"the issuer must be a certificate or a key of ours, not {type(issuer).__name__}"
        )

    def claim(signed: object) -> tuple[object, object]:
        try:
            return _claim(signed, signer)
        except Exception as error:
            return error, None

    return _collect(signer.key._verify_each(map(claim, objects)))


def verify(signed: SignedObject, issuer: Certificate | PublicKey) -> None:
    """Checks one as verify_many() does. Raises InvalidSignature, or what kept it from a check."""
    if not _only(verify_many([signed], issuer)):
        raise InvalidSignature("the issuer's key did not make this signature")


def verify_request(request: Request) -> None:
    """Raises InvalidSignature, with the cause, unless the request's own key has signed it."""
    try:
        key = _subject_keys.load(request)
        if isinstance(key, PublicKey):
            return verify(request, key)
        if request.is_signature_valid:
            return None
        # cryptography calls a signature invalid, too, if it will not check it.
        digest = request.signature_hash_algorithm
    except UnsupportedAlgorithm as error:
        raise InvalidSignature(f"the request's signature cannot be checked: {error}") from None
    except WrongIssuer as error:
        raise InvalidSignature(str(error)) from None
    except InvalidSignature:
        digest = None
    if isinstance(digest, hashes.SHA1 | hashes.MD5):
        name = "SHA-1" if isinstance(digest, hashes.SHA1) else "MD5"
        raise InvalidSignature(f"the request is signed with {name}, which is too weak: use SHA-256")
    raise InvalidSignature("the request's key did not make this signature")


def public_key(holder: Certificate | Request) -> CertificatePublicKeyTypes | PublicKey:
    """The subject's key, of any kind. A builder writes it byte for byte as the holder has it."""
    return cast("CertificatePublicKeyTypes | PublicKey", _subject_keys.verbatim(holder))


def _claim(signed: object, signer: Signer) -> tuple[bytes, bytes]:
    """The signature and what it covers, if the object says that `signer` made it."""
    if isinstance(signed, Exception):  # an earlier step's failure stays this item's
        raise signed
    if not isinstance(signed, SignedObject):
        raise TypeError(f"{type(signed).__name__} is no certificate, CRL, request or OCSP response")
    der = signed.public_bytes(Encoding.DER)
    if isinstance(signed, Response):
        body = decode_der(_structures.OcspResponse, der).body
        if body is None:
            raise ValueError(f"a response of status {signed.response_status.name} is not signed")
        der = body.response
    parts = decode_der(_structures.Signed, der)
    algorithms = [parts.algorithm]
    if isinstance(signed, Issued):
        content, fields = issued_fields(signed)
        signer.check_issuer(signed, content, fields.issuer)
        algorithms.append(fields.algorithm)
    named = {encode_der(each) for each in algorithms}
    if len(named) > 1 or not named <= signer.identifiers:
        raise WrongIssuer(f"its signature's algorithm is not the issuer's {signer.key.algorithm}")
    whole_bytes = parts.signature.padding_bits() == 0
    return parts.signature.as_bytes() if whole_bytes else b"", encode_der(parts.content)


def _collect(each: Iterable[Result | ItemError]) -> list[Result | ItemError]:
    """A key or an issuer that is wrong for every item is the call's mistake, and is raised."""
    results = list(each)
    causes = [result.cause for result in results if isinstance(result, ItemError)]
    wrong = [cause for cause in causes if isinstance(cause, WrongKey | WrongIssuer)]
    if wrong and len(wrong) == len(results):
        raise wrong[0]
    return results


def _only(results: list[Result | ItemError]) -> Result:
    if isinstance(results[0], ItemError):
        raise results[0].cause
    return results[0]
