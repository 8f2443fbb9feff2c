"""What a program does with OpenSSL's own LMS, given a bare key and a signature of "hello" in hex.

The third argument is `real` for a build with enable-lms. With `mock`, a provider that only claims
that build's names takes its place.
"""

import sys
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    addressof,
    byref,
    c_char_p,
    c_int,
    c_size_t,
    c_void_p,
    cast,
    create_string_buffer,
)

import binding as b
from binding import ask, do, new

KEYMGMT, DECODER, QUERY_OPERATION = 10, 21, 1027
NAMES = b"LMS:id-alg-hss-lms-hashsig:1.2.840.113549.1.9.16.3.17"


class Entry(Structure):
    _fields_ = (("number", c_int), ("function", c_void_p))


class Algorithm(Structure):
    _fields_ = (
        ("names", c_char_p),
        ("properties", c_char_p),
        ("functions", POINTER(Entry)),
        ("description", c_char_p),
    )


def table(functions):
    entries = [Entry(number, cast(function, c_void_p)) for number, function in functions.items()]
    return (Entry * (len(entries) + 1))(*entries)


succeed = CFUNCTYPE(c_void_p)(lambda: 1)
management = table(dict.fromkeys((1, 10, 21), succeed))  # new, free and has
decoding = table(dict.fromkeys((1, 2, 11), succeed))  # newctx, freectx and decode
algorithms = {
    KEYMGMT: (Algorithm * 2)(Algorithm(NAMES, b"provider=fips", management)),
    DECODER: (Algorithm * 2)(Algorithm(b"LMS", b"provider=fips,input=xdr", decoding)),
}


@CFUNCTYPE(c_void_p, c_void_p, c_int, POINTER(c_int))
def query(_context, operation, no_cache):
    no_cache[0] = 0
    return addressof(algorithms[operation]) if operation in algorithms else None


provider = table({QUERY_OPERATION: query})


@CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(c_void_p), c_void_p)
def start(_handle, _core, out, _context):
    out[0] = addressof(provider)
    return 1


def raw_public_key(key):
    buffer, size = create_string_buffer(len(public)), c_size_t(len(public))
    do.EVP_PKEY_get_raw_public_key(key, buffer, byref(size))
    return buffer.raw[: size.value]


def verify_message(key, message):
    context = new.EVP_PKEY_CTX_new_from_pkey(None, key, None)
    do.EVP_PKEY_verify_message_init(context, new.EVP_SIGNATURE_fetch(None, "LMS", None), None)
    return ask.EVP_PKEY_verify(context, signature, len(signature), message, len(message))


public, signature = map(bytes.fromhex, sys.argv[2:4])
is_real = sys.argv[4] == "real"
if not is_real:
    do.OSSL_PROVIDER_add_builtin(None, "fips", start)
    new.OSSL_PROVIDER_load(None, "fips")
# A command that reads a key meets the decoders first.
new.OSSL_DECODER_fetch(None, "LMS", None)
new.EVP_KEYMGMT_fetch(None, "LMS", "provider!=hashgrove")

imported = b.from_data("LMS", b.PUBLIC | b.PARAMETERS, {"pub": public})
der = b.encode(imported, b.PUBLIC, "DER", "SubjectPublicKeyInfo")
assert der.endswith(b"\0\0\0\1" + public)
keys = [
    imported,
    new.EVP_PKEY_new_raw_public_key_ex(None, "LMS", None, public, len(public)),
    b.decode(der, "DER", None, "LMS"),
    b.decode(b.encode(imported, b.PUBLIC, "PEM", "SubjectPublicKeyInfo")),
]
if is_real:
    keys.append(b.decode(public, "xdr", None, "LMS"))
for key in keys:
    assert ask.EVP_PKEY_is_a(key, "LMS") == ask.EVP_PKEY_eq(key, imported) == 1
    assert b.key_part(key, "pub") == raw_public_key(key) == public
    assert b.verify(key, b"hello", signature) == 1
    assert b.verify(key, b"hellO", signature) == 0
    assert b.verify(key, b"hello", signature[:-1]) == 0
    assert (verify_message(key, b"hello"), verify_message(key, b"")) == (1, 0)
print(*map(b.provider_of, keys))
