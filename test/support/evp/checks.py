"""Runs the check that the second argument names, on the further arguments."""

import sys
from contextlib import contextmanager
from ctypes import CFUNCTYPE, byref, c_int, c_size_t, c_void_p, create_string_buffer
from pathlib import Path

import binding as b
from binding import RefusedError, ask, do, new

FAST, PREHASH = "SLH-DSA-SHA2-128f", "SLH-DSA-SHA2-128f-WITH-SHA256"


@contextmanager
def refused(cause):
    try:
        yield
    except RefusedError as error:
        message = str(error)
    else:
        message = "it succeeded"
    assert cause in message, message


def digest(name, message):
    out, size = create_string_buffer(64), c_size_t()
    do.EVP_Q_digest(None, name, None, message, len(message), out, byref(size))
    return out.raw[: size.value]


def pieces_and_a_last_part_are_one_message():
    for key in map(b.generate, (FAST, PREHASH)):
        assert b.provider_of(key) == "hashgrove"
        for signed, expected in ((b"B", 0), (b"AB", 1)):
            signature, context = b.sign(key, signed), b.start("Verify", key)
            do.EVP_DigestVerifyUpdate(context, b"A", 1)
            assert ask.EVP_DigestVerify(context, signature, len(signature), b"B", 1) == expected
        context = b.start("Sign", key)
        do.EVP_DigestSignUpdate(context, b"A", 1)
        assert b.verify(key, b"AB", b.finish_signing(do.EVP_DigestSign, context, b"B", 1)) == 1


def a_digest_has_the_keys_function_and_length():
    key = b.generate(PREHASH)

    def sign(function, data):
        context = new.EVP_PKEY_CTX_new_from_pkey(None, key, None)
        do.EVP_PKEY_sign_init(context)
        ask.EVP_PKEY_CTX_set_signature_md(context, new.EVP_get_digestbyname(function))
        return b.finish_signing(do.EVP_PKEY_sign, context, data, len(data))

    assert b.verify(key, b"m", sign("SHA256", digest("SHA256", b"m"))) == 1
    with refused("takes a digest by SHA256, not SHA3-256"):
        sign("SHA3-256", digest("SHA3-256", b"m"))
    with refused("32 bytes"):
        sign("SHA256", bytes(31))


def a_rejected_parameter_stays_rejected():
    context = b.generation(FAST)
    assert ask.EVP_PKEY_CTX_set_params(context, b.params({"seed": bytes(47)})) <= 0
    with refused("seed was rejected"):
        b.finish_generation(context)
    do.EVP_PKEY_CTX_set_params(context, b.params({"seed": bytes(48)}))
    key = b.finish_generation(context)
    assert b.key_part(key, "priv").startswith(bytes(48))

    context = b.start("Sign", key)
    too_long = b.params({"context-string": bytes(256)})
    assert ask.EVP_PKEY_CTX_set_params(new.EVP_MD_CTX_get_pkey_ctx(context), too_long) <= 0
    with refused("context-string was rejected"):
        b.finish_signing(do.EVP_DigestSign, context, b"m", 1)


def a_failure_to_verify_is_negative(cause):
    for algorithm in (FAST, PREHASH):
        key = b.from_data(algorithm, b.PUBLIC, {"pub": bytes(32)})
        assert b.verify(key, b"m", bytes(17088)) < 0
        assert cause in b.errors()


def no_structure_means_pkcs8():
    key = b.generate(FAST)
    for form in ("DER", "PEM"):
        assert b.encode(key, b.KEYPAIR, form, None) == b.encode(
            key, b.KEYPAIR, form, "PrivateKeyInfo"
        )


def tls_leaves_the_identifiers_alone():
    new.SSL_CTX_new(new.TLS_method())
    assert ask.OBJ_txt2nid(FAST) == ask.OBJ_txt2nid("2.16.840.1.101.3.4.3.21") != 0
    if b.RELEASE >= (3, 2):
        assert b.cms_verify(b.cms_sign(b.generate(FAST), b"m", "SHA256")) == b"m"


def a_client_may_list_schemes_for_certificates():
    """No release sends the extension, so a callback would be refused, and the hello is edited."""

    def add_extension(record):
        extension = bytes.fromhex("0032 0004 0002 0912")
        place = 43
        for length_bytes in (1, 2, 1):
            place += length_bytes + int.from_bytes(record[place : place + length_bytes], "big")
        edited = bytearray(record[: place + 2] + extension + record[place + 2 :])
        for start in (3, 7, place):
            length = int.from_bytes(edited[start : start + 2], "big") + len(extension)
            edited[start : start + 2] = length.to_bytes(2, "big")
        return bytes(edited)

    # The server answers in full, which the client cannot decrypt since their transcripts differ.
    key = b.generate(FAST)
    with refused("bad record mac"):
        b.handshake(key, key, edit_hello=add_extension)


def a_programs_own_query_leaves_us_preferred():
    key = b.generate(FAST)
    assert b.provider_of(b.handshake(key, key, query="provider!=fips")) == "hashgrove"


def only_secrets_lie_in_the_secure_heap():
    do.CRYPTO_secure_malloc_init(32768, 16)
    key = b.generate(FAST)
    der = b.to_der(do.i2d_X509_bio, b.certificate(key, key))
    used = ask.CRYPTO_secure_used()
    certificates = [new.d2i_X509_bio(b.memory(der), None) for _ in range(300)]
    assert {b.provider_of(new.X509_get0_pubkey(made)) for made in certificates} == {"hashgrove"}
    assert ask.CRYPTO_secure_used() == used
    ask.EVP_PKEY_free(copy := b.decode(b.encode(key, b.KEYPAIR, "DER", None)))
    assert ask.CRYPTO_secure_used() == used
    copy = b.decode(b.encode(key, b.KEYPAIR, "DER", None))
    assert ask.CRYPTO_secure_used() > used
    assert b.verify(new.X509_get0_pubkey(certificates[-1]), b"m", b.sign(copy, b"m")) == 1


def the_functions_are_those_of_the_hosts_release():
    key = b.generate(FAST)
    assert b.provider_of(key) == "hashgrove"
    assert b.verify(key, b"m", b.sign(key, b"m")) == 1
    if b.RELEASE >= (3, 4):
        context = new.EVP_PKEY_CTX_new_from_pkey(None, key, None)
        do.EVP_PKEY_sign_message_init(context, new.EVP_SIGNATURE_fetch(None, FAST, None), None)
        assert b.verify(key, b"m", b.finish_signing(do.EVP_PKEY_sign, context, b"m", 1)) == 1


def a_reference_signs_and_gives_no_secret(path):
    key = new.PEM_read_bio_PrivateKey(b.memory(Path(path).read_bytes()), None, None, None)
    with refused("EVP_PKEY_get_octet_string_param"):
        b.key_part(key, "priv")
    with refused("never leaves"):
        do.EVP_PKEY_todata(key, b.KEYPAIR, byref(c_void_p()))
    made = b.certificate(key, new.EVP_PKEY_dup(key))
    assert ask.X509_check_private_key(made, key) == 1
    assert ask.X509_verify(made, new.X509_get0_pubkey(made)) == 1
    # Another provider is preferred now, and cannot sign with this key.
    do.EVP_set_default_properties(None, "?provider=default")
    assert b.verify(new.X509_get0_pubkey(made), b"m", b.sign(key, b"m")) == 1
    do.EVP_set_default_properties(None, "?provider=hashgrove")
    if b.RELEASE >= (3, 2) and ask.EVP_PKEY_is_a(key, FAST):
        assert ask.EVP_PKEY_eq(b.handshake(key, key, mutual=True), key) == 1


def a_reference_signs_in_async_jobs(path):
    """The job's function is OpenSSL's own, since Python's frames cannot be paused."""
    key = b.decode(Path(path).read_bytes())
    context = new.SSL_CTX_new(new.TLS_method())
    do.SSL_CTX_use_certificate(context, b.certificate(key, key))
    do.SSL_CTX_use_PrivateKey(context, key)
    server, client = new.SSL_new(context), new.SSL_new(new.SSL_CTX_new(new.TLS_method()))
    to_server, to_client = b.memory(), b.memory()
    ask.SSL_set_bio(server, to_server, to_client)
    ask.SSL_set_bio(client, to_client, to_server)
    do.SSL_ctrl(server, 33, 0x100, None)  # SSL_MODE_ASYNC
    ask.SSL_connect(client)
    pauses = 0
    while ask.SSL_get_error(server, ask.SSL_accept(server)) == 9:
        pauses += 1
    assert pauses > 0
    do.SSL_connect(client)


def asking_for_a_size_spends_no_index():
    key = b.generate("XMSS", set="XMSS-SHA2_10_256")
    context = b.start("Sign", key)
    for _ in range(3):
        do.EVP_DigestSign(context, None, byref(c_size_t()), b"m", 1)
    with refused("buffer too small"):
        b.finish_signing(do.EVP_DigestSign, context, b"m", 1, short_by=1)
    context = b.start("Sign", key)
    do.EVP_DigestSignUpdate(context, b"m", 1)
    signatures = [b.finish_signing(do.EVP_DigestSignFinal, context), b.sign(key, b"m")]
    assert [int.from_bytes(signature[:4], "big") for signature in signatures] == [0, 1]
    assert [b.verify(key, b"m", signature) for signature in signatures] == [1, 1]


def the_callback_follows_and_may_end_a_generation():
    for answer in (1, 0):
        context, percents = b.generation("HSS"), []

        @CFUNCTYPE(c_int, c_void_p)
        def callback(context, percents=percents, answer=answer):
            percents.append(ask.EVP_PKEY_CTX_get_keygen_info(context, 1))
            return answer

        ask.EVP_PKEY_CTX_set_cb(context, callback)
        do.EVP_PKEY_CTX_ctrl_str(context, "set", "LMS_SHA256_M32_H10/LMOTS_SHA256_N32_W4")
        if answer:
            b.finish_generation(context)
            assert (percents[0], percents[-1]) == (0, 100)
            assert percents == sorted(percents)
        else:
            with refused("cancelled"):
                b.finish_generation(context)


globals()[sys.argv[2]](*sys.argv[3:])
