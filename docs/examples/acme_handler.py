"""A CA handler for acme2certifier, which signs with an SLH-DSA key.

In the section [CAhandler] of the server's configuration, `key` names a reference or a key file, and
`chain` the key's certificate, followed by any others below the root. `days` is 30 by default.
"""

import base64
import logging
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from acme2certifier.acme_srv.helper import csr_load, load_config
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

import hashgrove

TLS_SERVER = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])


def proven_names(request: x509.CertificateSigningRequest) -> x509.SubjectAlternativeName:
    """The server has checked host names and addresses. All else in a request is only a claim."""
    names = request.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    if not all(isinstance(name, x509.DNSName | x509.IPAddress) for name in names):
        raise ValueError("a request may name only hosts and addresses")
    return names


def certificate_for(
    request: x509.CertificateSigningRequest, issuer: x509.Certificate, days: int
) -> x509.CertificateBuilder:
    hashgrove.x509.verify_request(request)
    key, now = hashgrove.x509.public_key(request), datetime.now(UTC)
    own = issuer.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    return (
        x509.CertificateBuilder()
        .issuer_name(issuer.subject)
        .subject_name(x509.Name([]))
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(minutes=5))  # for clients whose clocks are behind
        .not_valid_after(now + timedelta(days))
        .add_extension(proven_names(request), critical=True)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(TLS_SERVER, critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(own), False)
    )


class CAhandler:
    def __init__(self, _debug: bool, logger: logging.Logger) -> None:
        self.logger = logger

    def __enter__(self) -> Self:
        settings = load_config(self.logger, "CAhandler")["CAhandler"]
        self.key = hashgrove.load_pem_private_key(Path(settings["key"]).read_bytes())
        self.chain = x509.load_pem_x509_certificates(Path(settings["chain"]).read_bytes())
        self.days = settings.getint("days", 30)
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def handler_check(self) -> None:
        """Entering has read the key and the chain, which is all that there is to check."""

    def enroll(self, csr: str) -> tuple[str | None, str | None, str | None, None]:
        """Returns an error, or the chain in PEM and the certificate alone in base64."""
        try:
            builder = certificate_for(csr_load(self.logger, csr), self.chain[0], self.days)
            leaf = hashgrove.x509.sign(builder, self.key, issuer=self.chain[0])
        except Exception as error:  # the server logs it, and fails the order
            return str(error), None, None, None
        chain = b"".join(each.public_bytes(Encoding.PEM) for each in (leaf, *self.chain))
        return (
            None,
            chain.decode(),
            base64.b64encode(leaf.public_bytes(Encoding.DER)).decode(),
            None,
        )

    def revoke(self, *_: object) -> tuple[int, str, str]:
        return 500, "urn:ietf:params:acme:error:serverInternal", "this CA publishes no CRL"
