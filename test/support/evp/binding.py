"""One release's libcrypto and libssl, for a short-lived process. Nothing here frees anything.

The programs of this folder take the release's library folder as their first argument. They import
nothing that would load the system's OpenSSL first.
"""

import ctypes
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p, create_string_buffer
from functools import cache
from pathlib import Path

PRIVATE, PUBLIC, PARAMETERS = 1, 2, 0x84
KEYPAIR = PRIVATE | PUBLIC | PARAMETERS
CMS_DETACHED, CMS_BINARY, CMS_NOATTR, CMS_PARTIAL, CMS_NO_CHAIN = 0x40, 0x80, 0x100, 0x4000, 0x20

LIBRARIES = [
    ctypes.CDLL(str(max(Path(sys.argv[1]).glob(f"lib{name}.so.[34]"))))
    for name in ("crypto", "ssl")
]


class RefusedError(Exception):
    pass


class Functions:
    def __init__(self, result, succeeded=None):
        self.result, self.succeeded = result, succeeded

    def __getattr__(self, name):
        function = LIBRARIES[1][name]
        function.restype = self.result

        def call(*arguments):
            value = function(*map(to_c, arguments))
            if self.succeeded and not self.succeeded(value):
                raise RefusedError(f"{name}: {errors()}")
            return value

        return call


# OpenSSL holds on to some of the strings that it is given.
kept_bytes = cache(str.encode)


def to_c(value):
    if isinstance(value, str):
        return kept_bytes(value)
    return c_void_p(value) if isinstance(value, int) else value


# By what a function returns: any number, a positive one, or an object.
ask = Functions(c_int)
do = Functions(c_int, lambda value: value > 0)
new = Functions(c_void_p, bool)
text = Functions(c_char_p)
RELEASE = (ask.OPENSSL_version_major(), ask.OPENSSL_version_minor())


class Param(ctypes.Structure):
    _fields_ = (
        ("key", c_char_p),
        ("type", c_uint),
        ("data", c_char_p),
        ("size", c_size_t),
        ("returned", c_size_t),
    )


def params(values):
    def param(name, value):
        if isinstance(value, int):
            return Param(name.encode(), 1, value.to_bytes(4, sys.byteorder), 4)
        return Param(name.encode(), 4 if isinstance(value, str) else 5, to_c(value), len(value))

    return (Param * (len(values) + 1))(*(param(*item) for item in values.items()))


def contents(bio):
    buffer = create_string_buffer(1 << 18)
    size = ask.BIO_read(bio, buffer, len(buffer))
    return buffer.raw[: max(size, 0)]


def memory(data=b""):
    bio = new.BIO_new(new.BIO_s_mem())
    ask.BIO_write(bio, data, len(data))
    return bio


def errors():
    bio = memory()
    ask.ERR_print_errors(bio)
    return contents(bio).decode()


def generation(algorithm):
    context = new.EVP_PKEY_CTX_new_from_name(None, algorithm, None)
    do.EVP_PKEY_keygen_init(context)
    return context


def finish_generation(context):
    key = c_void_p()
    do.EVP_PKEY_generate(context, byref(key))
    return key


def generate(algorithm, **options):
    context = generation(algorithm)
    if options:
        do.EVP_PKEY_CTX_set_params(context, params(options))
    return finish_generation(context)


def from_data(algorithm, selection, values):
    context, key = new.EVP_PKEY_CTX_new_from_name(None, algorithm, None), c_void_p()
    do.EVP_PKEY_fromdata_init(context)
    do.EVP_PKEY_fromdata(context, byref(key), selection, params(values))
    return key


def key_part(key, name):
    buffer, size = create_string_buffer(256), c_size_t()
    do.EVP_PKEY_get_octet_string_param(key, name, buffer, len(buffer), byref(size))
    return buffer.raw[: size.value]


def provider_of(key):
    return text.OSSL_PROVIDER_get0_name(new.EVP_PKEY_get0_provider(key)).decode()


def start(kind, key, options=None):
    """`kind` is Sign or Verify."""
    context = new.EVP_MD_CTX_new()
    initialize = getattr(do, f"EVP_Digest{kind}Init_ex")
    initialize(context, None, None, None, None, key, params(options or {}))
    return context


def finish_signing(function, context, *message, short_by=0):
    size = c_size_t()
    function(context, None, byref(size), *message)
    size.value -= short_by
    signature = create_string_buffer(size.value)
    function(context, signature, byref(size), *message)
    return signature.raw[: size.value]


def sign(key, message, options=None):
    return finish_signing(do.EVP_DigestSign, start("Sign", key, options), message, len(message))


def verify(key, message, signature, options=None):
    context = start("Verify", key, options)
    return ask.EVP_DigestVerify(context, signature, len(signature), message, len(message))


def encode(key, selection, form, structure, passphrase=None):
    context, out = (
        new.OSSL_ENCODER_CTX_new_for_pkey(key, selection, form, structure, None),
        memory(),
    )
    if passphrase:
        do.OSSL_ENCODER_CTX_set_cipher(context, "AES-128-CBC", None)
        do.OSSL_ENCODER_CTX_set_passphrase(context, passphrase, len(passphrase))
    do.OSSL_ENCODER_to_bio(context, out)
    return contents(out)


def decode(data, form=None, structure=None, algorithm=None, selection=0):
    key = c_void_p()
    context = new.OSSL_DECODER_CTX_new_for_pkey(
        byref(key), form, structure, algorithm, selection, None, None
    )
    do.OSSL_DECODER_CTX_set_passphrase(context, "secret", 6)
    do.OSSL_DECODER_from_bio(context, memory(data))
    return key


def to_der(function, value):
    out = memory()
    function(out, value)
    return contents(out)


def certificate(key, signer, digest=None):
    """As it is after being saved and read."""
    made, name = new.X509_new(), new.X509_NAME_new()
    do.X509_NAME_add_entry_by_txt(name, "CN", 0x1001, "a", 1, -1, 0)
    do.X509_set_version(made, 2)
    do.X509_set_subject_name(made, name)
    do.X509_set_issuer_name(made, name)
    new.X509_gmtime_adj(new.X509_getm_notBefore(made), 0)
    new.X509_gmtime_adj(new.X509_getm_notAfter(made), 3600)
    do.X509_set_pubkey(made, key)
    do.X509_sign(made, signer, digest and new.EVP_get_digestbyname(digest))
    return new.d2i_X509_bio(memory(to_der(do.i2d_X509_bio, made)), None)


def cms_sign(key, message, digest, flags=0):
    flags |= CMS_BINARY | CMS_PARTIAL
    signed = new.CMS_sign(None, None, None, None, flags)
    new.CMS_add1_signer(signed, certificate(key, key), key, new.EVP_get_digestbyname(digest), flags)
    do.CMS_final(signed, memory(message), None, flags)
    return to_der(do.i2d_CMS_bio, signed)


def cms_verify(der, detached=None):
    signed, out = new.d2i_CMS_bio(memory(der), None), memory()
    do.CMS_verify(signed, None, None, detached and memory(detached), out, CMS_BINARY | CMS_NO_CHAIN)
    return contents(out)


def handshake(key, signer, *, mutual=False, query=None, edit_hello=lambda hello: hello):
    """Between two ends in this process. Returns the public key that the client saw."""
    ends = []
    for is_server in (False, True):
        context = new.SSL_CTX_new_ex(None, query, new.TLS_method())
        ask.SSL_CTX_set_security_level(context, 0)
        if is_server or mutual:
            do.SSL_CTX_use_certificate(context, certificate(key, signer))
            do.SSL_CTX_use_PrivateKey(context, key)
        ask.SSL_CTX_set_verify(context, 3 if is_server and mutual else 0, ACCEPT_ANY_CHAIN)
        end = new.SSL_new(context)
        ask.SSL_set_bio(end, memory(), memory())
        (ask.SSL_set_accept_state if is_server else ask.SSL_set_connect_state)(end)
        ends.append(end)
    for turn in range(6):
        end, other = ends[turn % 2], ends[1 - turn % 2]
        result = ask.SSL_do_handshake(end)
        if result <= 0 and ask.SSL_get_error(end, result) != 2:
            raise RefusedError(errors())
        flight = contents(new.SSL_get_wbio(end))
        flight = edit_hello(flight) if turn == 0 else flight
        ask.BIO_write(new.SSL_get_rbio(other), flight, len(flight))
    assert all(map(ask.SSL_is_init_finished, ends))
    return new.X509_get0_pubkey(new.SSL_get0_peer_certificate(ends[0]))


ACCEPT_ANY_CHAIN = ctypes.CFUNCTYPE(c_int, c_int, c_void_p)(lambda *_: 1)
