"""The signed structures of RFC 5280, RFC 2986 and RFC 6960, for cryptography's ASN.1 codec.

A part that is never looked into is a TLV, and so stays byte for byte as it came.
"""

from typing import Annotated

from cryptography.hazmat import asn1
from cryptography.hazmat.asn1 import TLV, BitString, Default, Explicit, Implicit
from cryptography.x509 import ObjectIdentifier


@asn1.sequence
class SubjectPublicKeyInfo:
    algorithm: TLV
    key: BitString


@asn1.sequence
class Signed:
    """A certificate, a CRL, a request, or a BasicOCSPResponse, which alone has certificates."""

    content: TLV
    algorithm: TLV
    signature: BitString
    certificates: Annotated[list[TLV] | None, Explicit(0)]


@asn1.sequence
class TbsCertificate:
    version: Annotated[int, Explicit(0), Default(0)]
    serial_number: TLV
    algorithm: TLV
    issuer: TLV
    validity: TLV
    subject: TLV
    public_key: TLV
    issuer_unique_id: Annotated[BitString | None, Implicit(1)]
    subject_unique_id: Annotated[BitString | None, Implicit(2)]
    extensions: Annotated[list[TLV] | None, Explicit(3)]


@asn1.sequence
class TbsCertList:
    version: int | None
    algorithm: TLV
    issuer: TLV
    this_update: TLV
    next_update: asn1.UTCTime | asn1.GeneralizedTime | None
    revoked_certificates: list[TLV] | None
    extensions: Annotated[list[TLV] | None, Explicit(0)]


@asn1.sequence
class CertificationRequestInfo:
    version: int
    subject: TLV
    public_key: TLV
    attributes: TLV


@asn1.sequence
class ResponderByKey:
    """Around that choice of ResponderID, because only a sequence can be encoded by itself."""

    key_hash: Annotated[bytes, Explicit(2)]


@asn1.sequence
class ResponseData:
    version: Annotated[int, Explicit(0), Default(0)]
    responder: TLV
    produced_at: TLV
    responses: TLV
    extensions: Annotated[list[TLV] | None, Explicit(1)]


@asn1.sequence
class ResponseBytes:
    response_type: ObjectIdentifier
    response: bytes


@asn1.sequence
class OcspResponse:
    status: TLV
    body: Annotated[ResponseBytes | None, Explicit(0)]
