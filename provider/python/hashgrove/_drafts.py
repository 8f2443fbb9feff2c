"""From cryptography's builders to the bytes to sign, and from a signature to its objects.

cryptography has no way to sign with a foreign key. So it encodes each builder unsigned, or under a
stand-in key, and the fields that name the signer are then replaced.
"""

import base64
import copy
import datetime
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from cryptography import x509
from cryptography.hazmat.asn1 import TLV, BitString, decode_der, encode_der
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptography.x509 import ocsp

from hashgrove import _names, _structures
from hashgrove._errors import WrongIssuer, WrongKey
from hashgrove._keys import PublicKey
from hashgrove._subject_keys import key_info

Issued = x509.Certificate | x509.CertificateRevocationList
Extension = TypeVar("Extension")

_STAND_IN = Ed25519PrivateKey.from_private_bytes(bytes(32))


def issued_fields(
    issued: Issued,
) -> tuple[bytes, _structures.TbsCertificate | _structures.TbsCertList]:
    if isinstance(issued, x509.Certificate):
        content = issued.tbs_certificate_bytes
        return content, decode_der(_structures.TbsCertificate, content)
    content = issued.tbs_certlist_bytes
    return content, decode_der(_structures.TbsCertList, content)


def _extension(issued: Issued, kind: type[Extension]) -> Extension | None:
    return next((each.value for each in issued.extensions if isinstance(each.value, kind)), None)


class Draft(NamedTuple):
    content: bytes
    load: Callable[[bytes], Any]  # makes the object from its Signed structure
    certificates: list[TLV] | None = None
    bytes_beside: int = 0  # what it holds apart from the content


class Signer:
    """A key as the signed structures name it, and perhaps its certificate."""

    def __init__(self, key: PublicKey, certificate: x509.Certificate | None) -> None:
        self.key = key
        self.key_info = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        # Each of our algorithms has one identifier for its keys and its signatures.
        self.algorithm = decode_der(_structures.SubjectPublicKeyInfo, self.key_info).algorithm
        self._responders: dict[x509.Certificate, x509.Certificate] = {}
        self._subject: x509.Name | None = None
        if certificate is not None:
            self._check_key(certificate, "issuer")
            self._subject = certificate.subject
            tbs = decode_der(_structures.TbsCertificate, certificate.tbs_certificate_bytes)
            self._subject_field, self._subject_der = tbs.subject, encode_der(tbs.subject)
            self._identifier = _extension(certificate, x509.SubjectKeyIdentifier)

    @cached_property
    def _key_infos(self) -> list[bytes]:
        """An XMSS or HSS key may be in a certificate as Botan and Bouncy Castle write it."""
        if self.key.algorithm.startswith("SLH-DSA"):
            return [self.key_info]
        legacy = b"".join(self.key.export("legacy").splitlines()[1:-1])
        return [self.key_info, base64.b64decode(legacy)]

    @cached_property
    def identifiers(self) -> set[bytes]:
        """Those by which a signed object may name the key's algorithm."""
        infos = (decode_der(_structures.SubjectPublicKeyInfo, each) for each in self._key_infos)
        return {encode_der(info.algorithm) for info in infos}

    @cached_property
    def _responder_by_key(self) -> TLV:
        key_hash = x509.SubjectKeyIdentifier.from_public_key(self.key).digest
        return decode_der(list[TLV], encode_der(_structures.ResponderByKey(key_hash=key_hash)))[0]

    def check_issuer(self, issued: Issued, content: bytes, name: TLV) -> None:
        """Compares bytes first, because parsing costs more than a GPU's signature."""
        if self._subject is None:
            return
        if encode_der(name) != self._subject_der and not _names.match(issued.issuer, self._subject):
            named, own = issued.issuer.rfc4514_string(), self._subject.rfc4514_string()
            raise WrongIssuer(f"its issuer is {named!r}, not {own!r}")
        if self._identifier is not None and self._identifier.digest not in content:
            authority = _extension(issued, x509.AuthorityKeyIdentifier)
            if authority is not None and authority.key_identifier is not None:
                raise WrongIssuer("its authority key identifier is not the issuer's")

    def _check_key(self, certificate: x509.Certificate, role: str) -> None:
        if key_info(certificate) not in self._key_infos:
            name = certificate.subject.rfc4514_string()
            raise WrongKey(f"the key is not the one in the certificate of the {role} {name!r}")

    def draft(self, builder: object) -> Draft:
        if isinstance(builder, x509.CertificateBuilder):
            return self._issued(builder.create_unsigned(), x509.load_der_x509_certificate)
        if isinstance(builder, x509.CertificateRevocationListBuilder):
            return self._issued(builder.sign(_STAND_IN, None), x509.load_der_x509_crl)
        if isinstance(builder, x509.CertificateSigningRequestBuilder):
            tbs = builder.sign(_STAND_IN, None).tbs_certrequest_bytes
            request = decode_der(_structures.CertificationRequestInfo, tbs)
            request.public_key = decode_der(TLV, self.key_info)
            return Draft(encode_der(request), x509.load_der_x509_csr)
        if isinstance(builder, ocsp.OCSPResponseBuilder):
            return self._response(builder)
        if isinstance(builder, Exception):  # an earlier step's failure stays this item's
            raise builder
        raise TypeError(
            f"{type(builder).__name__} builds no certificate, CRL, request or OCSP response"
        )

    def finish(self, draft: Draft, signature: bytes) -> Any:
        signed = _structures.Signed(
            content=decode_der(TLV, draft.content),
            algorithm=self.algorithm,
            signature=BitString(signature, 0),
            certificates=draft.certificates,
        )
        return draft.load(encode_der(signed))

    def _issued(self, issued: Issued, load: Callable[[bytes], Any]) -> Draft:
        content, fields = issued_fields(issued)
        self.check_issuer(issued, content, fields.issuer)
        fields.algorithm = self.algorithm
        if self._subject is not None:  # section 4.1.2.6 of RFC 5280: many verifiers compare bytes
            fields.issuer = self._subject_field
        return Draft(encode_der(fields), load)

    def _response(self, builder: ocsp.OCSPResponseBuilder) -> Draft:
        # The builder insists that the responder's certificate has the signing key, and offers no
        # public way to read or replace that certificate.
        encoding = None
        if builder._responder_id is not None:
            responder, encoding = builder._responder_id
            builder = copy.copy(builder)
            builder._responder_id = (self._stand_in_for(responder), encoding)
        der = builder.sign(_STAND_IN, None).public_bytes(Encoding.DER)
        response = decode_der(_structures.OcspResponse, der)
        body = response.body
        assert body is not None
        basic = decode_der(_structures.Signed, body.response)
        fields = basic.content.parse(_structures.ResponseData)
        if encoding is ocsp.OCSPResponderEncoding.HASH:
            fields.responder = self._responder_by_key

        def load(signed: bytes) -> ocsp.OCSPResponse:
            body.response = signed
            return ocsp.load_der_ocsp_response(encode_der(response))

        return Draft(encode_der(fields), load, basic.certificates, len(der))

    def _stand_in_for(self, responder: x509.Certificate) -> x509.Certificate:
        if responder not in self._responders:
            self._check_key(responder, "responder")
            name, day = responder.subject, datetime.datetime(2000, 1, 1)
            builder = x509.CertificateBuilder(name, name, _STAND_IN.public_key(), 1, day, day)
            self._responders[responder] = builder.create_unsigned()
        return self._responders[responder]
