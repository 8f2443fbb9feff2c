"""Issues a certificate for each request in a folder.

    python issue.py --key ca.key --issuer ca.crt requests issued

The policy is in builder_for(): it believes each request's names. Put your own there.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

import hashgrove


def read_request(path: Path) -> x509.CertificateSigningRequest:
    data = path.read_bytes()
    if data.count(b"REQUEST-----") > 2:
        raise ValueError("it holds several requests: give each a file of its own")
    request = (
        x509.load_pem_x509_csr(data) if b"-----BEGIN" in data else x509.load_der_x509_csr(data)
    )
    hashgrove.x509.verify_request(request)
    return request


def authority_identifier(issuer: x509.Certificate) -> x509.AuthorityKeyIdentifier:
    try:
        own = issuer.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    except x509.ExtensionNotFound:
        own = x509.SubjectKeyIdentifier.from_public_key(hashgrove.x509.public_key(issuer))
    return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(own)


def builder_for(
    request: x509.CertificateSigningRequest, template: x509.CertificateBuilder
) -> x509.CertificateBuilder:
    key = hashgrove.x509.public_key(request)
    builder = (
        template.subject_name(request.subject)
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )
    for extension in request.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            return builder.add_extension(extension.value, critical=not request.subject)
    if not request.subject:
        raise ValueError("the request names nobody")
    return builder


def builders(
    paths: list[Path], issuer: x509.Certificate, days: int
) -> Iterator[x509.CertificateBuilder | Exception]:
    now = datetime.now(UTC)
    template = (
        x509.CertificateBuilder()
        .issuer_name(issuer.subject)
        .not_valid_before(now)
        .not_valid_after(now + timedelta(days))
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(authority_identifier(issuer), critical=False)
    )
    owners: dict[str, Path] = {}
    for path in paths:
        try:
            if (owner := owners.setdefault(path.stem, path)) != path:
                raise ValueError(f"its certificate would replace that of {owner.name!r}")
            yield builder_for(read_request(path), template)
        except Exception as error:  # it comes back as this item's result
            yield error


def find_requests(folder: Path) -> list[Path]:
    paths = []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() == ".csr":
            paths.append(path)
        else:
            print(f"{path.name!r}: skipped, because it is not named NAME.csr", file=sys.stderr)
    if not paths:
        raise ValueError(f"{folder} has no .csr file")
    return paths


def issue(options: argparse.Namespace) -> int:
    password = os.environb.get(b"CA_PASSWORD")
    key = hashgrove.load_pem_private_key(options.key.read_bytes(), password)
    issuer = x509.load_pem_x509_certificate(options.issuer.read_bytes())
    paths = find_requests(options.requests)
    results = hashgrove.x509.sign_each(builders(paths, issuer, options.days), key, issuer)
    options.out.mkdir(parents=True, exist_ok=True)

    failed = 0
    for done, (path, result) in enumerate(zip(paths, results, strict=True), 1):
        if isinstance(result, hashgrove.ItemError):
            failed += 1
            print(f"\r{path.name!r}: {result.cause}", file=sys.stderr)
        else:
            partial = options.out / f"{path.stem}.partial"
            partial.write_bytes(result.public_bytes(Encoding.PEM))
            partial.replace(options.out / f"{path.stem}.crt")
        if done % (len(paths) // 1000 + 1) == 0:
            print(f"\r{done} of {len(paths)}", end="", file=sys.stderr, flush=True)
    print(f"\r{len(paths) - failed} issued, {failed} failed".ljust(24), file=sys.stderr)
    return 1 if failed else 0


def main() -> int:
    parser = argparse.ArgumentParser(description="Issues OUT/NAME.crt for each REQUESTS/NAME.csr.")
    parser.add_argument("requests", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument(
        "--key", type=Path, required=True, help="its password, if any, is in CA_PASSWORD"
    )
    parser.add_argument("--issuer", type=Path, required=True, help="the key's certificate")
    parser.add_argument("--days", type=int, default=90)
    try:
        return issue(parser.parse_args())
    except (hashgrove.Error, OSError, ValueError) as error:
        print(f"\r{error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\ninterrupted", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
