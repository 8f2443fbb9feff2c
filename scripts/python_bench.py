"""Times the installed package: certificates, and sign_many beside the C API."""

import argparse
import cProfile
import os
import resource
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding

import hashgrove
from hashgrove import _items, _library
from hashgrove._native import ffi, lib


def name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def certificates(count: int, piece: int) -> None:
    """From builders to DER, with the start of the GPU and the filling of its cache."""
    key = hashgrove.generate_private_key("SLH-DSA-SHA2-128s")
    subjects = [ec.generate_private_key(ec.SECP256R1()).public_key() for _ in range(100)]
    now = datetime.now(UTC)
    template = (
        x509.CertificateBuilder()
        .issuer_name(name("Bench CA"))
        .not_valid_before(now)
        .not_valid_after(now + timedelta(90))
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(
                x509.SubjectKeyIdentifier.from_public_key(key.public_key())
            ),
            critical=False,
        )
    )

    def builder(number: int) -> x509.CertificateBuilder:
        subject, host = subjects[number % len(subjects)], f"device-{number}.example.com"
        return (
            template.subject_name(name(host))
            .public_key(subject)
            .serial_number(x509.random_serial_number())
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(subject), critical=False)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        )

    size, sample = 0, []
    making = seconds = busy = 0.0
    for first in range(0, count, piece):
        making -= time.perf_counter()
        builders = [builder(number) for number in range(first, min(first + piece, count))]
        making += time.perf_counter()
        seconds -= time.perf_counter()
        busy -= time.thread_time()
        issued = hashgrove.x509.sign_many(builders, key)
        for certificate in issued:
            if isinstance(certificate, hashgrove.ItemError):
                raise certificate
            size += len(certificate.public_bytes(Encoding.DER))
        seconds += time.perf_counter()
        busy += time.thread_time()
        sample += issued[:: piece // 8 + 1]
    if not all(hashgrove.x509.verify_many(sample, key.public_key())):
        raise SystemExit("a certificate does not verify")
    print(
        f"{count / seconds:,.0f} certificates a second, of {size // count:,} bytes, in pieces of"
        f" {piece:,}; {hashgrove.counter('cuda-sign'):,} of {count:,} on the GPU;"
        f" {busy / count * 1e6:.0f} us each in Python, after {making / count * 1e6:.0f} us to make"
        " its builder;"
        f" peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB"
    )


def rate(work: Callable[[], Iterable[object]], count: int, seconds: float) -> float:
    """Only the calls are timed, and not the checking and freeing of what they return."""
    spent, calls = 0.0, 0
    while calls == 0 or spent < seconds:
        start = time.perf_counter()
        results = work()
        spent += time.perf_counter() - start
        calls += 1
        if not all(results):
            raise SystemExit("an item failed")
        del results
    return calls * count / spent


def messages(count: int, seconds: float) -> None:
    """The C API makes one call into memory that it has used before. Python makes new objects."""
    key = hashgrove.generate_private_key("SLH-DSA-SHA2-128f")
    texts = [os.urandom(32) for _ in range(count)]
    packer = _items.Packer(None, key.signature_size)
    rows = [packer.request(text)[0] for text in texts]
    items = ffi.new("hashgrove_sign_item[]", rows)

    def in_c() -> list[bool]:
        result = lib.hashgrove_key_sign(_library.engine(), key._handle, 0, items, count, ffi.NULL)
        return [result == lib.HASHGROVE_OK]

    rate(in_c, count, 2 * seconds)  # starts the GPU and fills its cache
    base = rate(in_c, count, seconds)
    print(f"{base:,.0f} signatures a second through the C API, in batches of {count:,}")
    works: dict[str, Callable[[], Iterable[object]]] = {
        "sign_many": lambda: key.sign_many(texts),
        "sign_each": lambda: [all(key.sign_each(texts))],
    }
    for label, work in works.items():
        first, own = rate(work, count, 0), rate(work, count, seconds)
        print(f"{own:,.0f} through {label}: {own / base:.0%}; its first call {first / base:.0%}")
        before = resource.getrusage(resource.RUSAGE_THREAD)
        results = work()
        after = resource.getrusage(resource.RUSAGE_THREAD)
        del results
        user, kernel = after.ru_utime - before.ru_utime, after.ru_stime - before.ru_stime
        print(
            f"  on Python's thread, for each: {user / count * 1e6:.1f} us,"
            f" {kernel / count * 1e6:.1f} us in the kernel, and"
            f" {(after.ru_minflt - before.ru_minflt) / count:.1f} page faults"
        )
    if not all(key.public_key().verify_many(key.sign_many(texts[:100]), texts[:100])):
        raise SystemExit("a signature does not verify")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["certificates", "messages"])
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--piece", type=int, default=10_000, help="certificates in one call")
    parser.add_argument("--seconds", type=float, default=2, help="for each rate of messages")
    parser.add_argument("--profile", action="store_true", help="say where Python's time goes")
    options = parser.parse_args()
    profile = cProfile.Profile()
    if options.profile:
        profile.enable()
    if options.work == "certificates":
        certificates(options.count, options.piece)
    else:
        messages(options.count, options.seconds)
    if options.profile:
        profile.print_stats("tottime")


if __name__ == "__main__":
    main()
