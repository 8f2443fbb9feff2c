"""Issues a certificate for each request in a folder.

    python issue.py --key ca.key --issuer ca.crt requests issued

The policy is in builder_for(): it believes each request's names. Put your own there.
A request that has its certificate already is passed over, so an interrupted run can be repeated.
"""

import argparse
import fcntl
import os
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

import hashgrove


class AlreadyIssued(Exception):
    pass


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


def alternative_names(
    holder: x509.Certificate | x509.CertificateSigningRequest,
) -> x509.SubjectAlternativeName | None:
    values = (extension.value for extension in holder.extensions)
    return next((each for each in values if isinstance(each, x509.SubjectAlternativeName)), None)


def identity(holder: x509.Certificate | x509.CertificateSigningRequest) -> object:
    key = hashgrove.x509.public_key(holder)
    key_info = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return holder.subject, alternative_names(holder), key_info


def check_not_issued(
    request: x509.CertificateSigningRequest, target: Path, issuer: x509.Name
) -> None:
    if not target.exists():
        return
    earlier = x509.load_pem_x509_certificate(target.read_bytes())
    if earlier.issuer == issuer and identity(earlier) == identity(request):
        raise AlreadyIssued
    raise ValueError(f"{target.name!r} is another request's certificate: move it away first")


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
    if names := alternative_names(request):
        return builder.add_extension(names, critical=not request.subject)
    if not request.subject:
        raise ValueError("the request names nobody")
    return builder


def builders(
    paths: list[Path], issuer: x509.Certificate, options: argparse.Namespace
) -> Iterator[x509.CertificateBuilder | Exception]:
    now = datetime.now(UTC)
    template = (
        x509.CertificateBuilder()
        .issuer_name(issuer.subject)
        .not_valid_before(now)
        .not_valid_after(now + timedelta(options.days))
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(authority_identifier(issuer), critical=False)
    )
    owners: dict[str, Path] = {}
    for path in paths:
        try:
            if (owner := owners.setdefault(path.stem, path)) != path:
                raise ValueError(f"its certificate would replace that of {owner.name!r}")
            request = read_request(path)
            check_not_issued(request, options.out / f"{path.stem}.crt", issuer.subject)
            yield builder_for(request, template)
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
    # Two runs at once take turns. The lock ends with the process.
    fcntl.flock(os.open(options.requests, os.O_RDONLY), fcntl.LOCK_EX)
    results = hashgrove.x509.sign_each(builders(paths, issuer, options), key, issuer)
    options.out.mkdir(parents=True, exist_ok=True)

    issued = earlier = failed = 0
    for done, (path, result) in enumerate(zip(paths, results, strict=True), 1):
        if not isinstance(result, hashgrove.ItemError):
            issued += 1
            partial = options.out / f"{path.stem}.partial"
            partial.write_bytes(result.public_bytes(Encoding.PEM))
            partial.replace(options.out / f"{path.stem}.crt")
        elif isinstance(result.cause, AlreadyIssued):
            earlier += 1
        else:
            failed += 1
            print(f"\r{path.name!r}: {result.cause}", file=sys.stderr)
        if done % (len(paths) // 1000 + 1) == 0:
            print(f"\r{done} of {len(paths)}", end="", file=sys.stderr, flush=True)
    print(f"\r{issued} issued, {failed} failed, {earlier} issued before", file=sys.stderr)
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
