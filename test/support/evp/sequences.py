"""Runs a seeded sequence of OpenSSL calls, and prints how each step ended.

Each step draws from a generator of its own, so the steps are the same whichever of them fail. A
step that succeeds asserts whatever it can check of its own result.
"""

import json
import sys
from contextlib import suppress
from ctypes import byref, c_int, c_size_t, c_void_p, create_string_buffer
from functools import cache
from random import Random
from zlib import crc32

import binding as b
from binding import RefusedError, ask, do, new

OURS = {"SLH-DSA-SHA2-128f": 16, "SLH-DSA-SHAKE-128f": 16, "SLH-DSA-SHA2-192f": 24}
ALGORITHMS = [*OURS, "SLH-DSA-SHA2-128f", "ED25519", "EC", "RSA"]
SELECTIONS = [b.KEYPAIR, b.KEYPAIR, b.PRIVATE, b.PUBLIC, b.PUBLIC | b.PARAMETERS, b.PARAMETERS]
STRUCTURES = [None, "PrivateKeyInfo", "EncryptedPrivateKeyInfo", "SubjectPublicKeyInfo"]


@cache
def key_of(algorithm, number=0):
    seed = Random(number).randbytes
    if algorithm in OURS:
        return b.generate(algorithm, seed=seed(3 * OURS[algorithm]))
    if algorithm == "ED25519":
        return b.from_data(algorithm, b.KEYPAIR, {"priv": seed(32)})
    return b.generate(algorithm, **({"group": "P-256"} if algorithm == "EC" else {"bits": 1536}))


def digest_of(algorithm, data):
    """The keys that are made at random can only be compared by whether a step worked."""
    return "done" if algorithm in ("EC", "RSA") else crc32(data)


def damage(random, data):
    place = random.randrange(len(data))
    flipped = data[:place] + bytes([data[place] ^ 1 << random.randrange(8)]) + data[place + 1 :]
    return random.choice([flipped, flipped, data[:place], data + b"\0"])


def signature_options(random, algorithm):
    if algorithm not in OURS:
        return {}
    n = OURS[algorithm]
    choices = {
        "context-string": random.randbytes(random.choice([0, 1, 40, 255, 256])),
        "test-entropy": random.randbytes(random.choice([n, n, n, n - 1])),
        "message-encoding": random.choice([0, 1]),
    }
    return {"deterministic": 1, **dict(random.sample(sorted(choices.items()), random.randrange(4)))}


def signing(random, algorithm):
    key, options = key_of(algorithm), signature_options(random, algorithm)
    message = random.randbytes(random.choice([0, 1, 200, 5000]))
    late, cut = random.random() < 0.3, random.choice([0, 0, random.randrange(len(message) + 1)])
    context = b.start("Sign", key, None if late else options)
    if late and options:
        do.EVP_PKEY_CTX_set_params(new.EVP_MD_CTX_get_pkey_ctx(context), b.params(options))
    if cut:
        do.EVP_DigestSignUpdate(context, message, cut)
    if random.random() < 0.3:
        original, context = context, new.EVP_MD_CTX_new()
        do.EVP_MD_CTX_copy_ex(context, original)
        ask.EVP_MD_CTX_free(original)
    short_by = random.choice([0] * 7 + [20])
    signature = b.finish_signing(
        do.EVP_DigestSign, context, message[cut:], len(message) - cut, short_by=short_by
    )
    assert b.verify(key, message, signature, options) == 1
    assert b.verify(key, message + b"x", signature, options) == 0
    assert b.verify(key, message, damage(random, signature), options) <= 0
    assert b.verify(key_of(algorithm, 1), message, signature, options) == 0
    return digest_of(algorithm, signature)


def reusing(random, algorithm):
    """One context for several operations, through OpenSSL 3.4's functions if they are there."""
    key, options = key_of(algorithm), signature_options(random, algorithm)
    messages = [random.randbytes(random.randrange(50)) for _ in range(2)]
    signatures = []
    if b.RELEASE >= (3, 4) and algorithm not in ("EC", "RSA") and random.random() < 0.6:
        context = new.EVP_PKEY_CTX_new_from_pkey(None, key, None)
        scheme = new.EVP_SIGNATURE_fetch(None, random.choice([algorithm] * 4 + [*OURS]), None)
        do.EVP_PKEY_sign_message_init(context, scheme, b.params(options))
        for message in messages:
            context = new.EVP_PKEY_CTX_dup(context)
            signatures.append(b.finish_signing(do.EVP_PKEY_sign, context, message, len(message)))
        do.EVP_PKEY_verify_message_init(context, scheme, b.params(options))
        for message, expected in zip(messages, (1, int(messages[0] == messages[1])), strict=True):
            arguments = (signatures[0], len(signatures[0]), message, len(message))
            assert ask.EVP_PKEY_verify(context, *arguments) == expected
    else:
        context = b.start("Sign", key_of(algorithm, 1), options)
        do.EVP_MD_CTX_reset(context)
        for message, given in zip(messages, (key, None), strict=True):
            do.EVP_DigestSignInit_ex(context, None, None, None, None, given, b.params(options))
            signatures.append(b.finish_signing(do.EVP_DigestSign, context, message, len(message)))
    assert b.verify(key, messages[1], signatures[1], options) == 1
    return digest_of(algorithm, b"".join(signatures))


def printing(random, algorithm):
    """Also of a key that is made from raw bytes."""
    key, half = key_of(algorithm), random.choice(["private", "public"])
    if algorithm not in ("EC", "RSA"):
        raw, size = create_string_buffer(128), c_size_t(128)
        getattr(do, f"EVP_PKEY_get_raw_{half}_key")(key, raw, byref(size))
        size = size.value - random.choice([0, 0, 0, 1])
        key = getattr(new, f"EVP_PKEY_new_raw_{half}_key_ex")(None, algorithm, None, raw, size)
    out, part = b.memory(), random.choice([half, half, "public", "params"])
    getattr(do, f"EVP_PKEY_print_{part}")(out, key, 0, None)
    # Releases differ in how many bytes they put on a line.
    return digest_of(algorithm, b"".join(b.contents(out).split()))


def managing(random, algorithm):
    key = key_of(algorithm)
    data, selection = c_void_p(), random.choice(SELECTIONS[:-1])
    do.EVP_PKEY_todata(key, selection, byref(data))
    context, copy = new.EVP_PKEY_CTX_new_from_name(None, algorithm, None), c_void_p()
    do.EVP_PKEY_fromdata_init(context)
    do.EVP_PKEY_fromdata(context, byref(copy), random.choice(SELECTIONS[:-1]), data)
    copy = new.EVP_PKEY_dup(copy) if random.random() < 0.5 else copy
    checker = new.EVP_PKEY_CTX_new_from_pkey(None, copy, None)
    facts = [ask.EVP_PKEY_eq(copy, key), ask.EVP_PKEY_eq(copy, key_of(algorithm, 1))]
    if algorithm != "RSA":
        checks = ("public_check", "private_check", "pairwise_check", "param_check")
        facts += [getattr(ask, f"EVP_PKEY_{name}")(checker) > 0 for name in checks]
    for name in ("bits", "security-bits", "max-size"):
        value = c_int()
        ask.EVP_PKEY_get_int_param(copy, name, byref(value))
        facts.append(value.value)
    return facts


def encoding(random, algorithm):
    key, selection = key_of(algorithm), random.choice(SELECTIONS)
    form, passphrase = random.choice(["DER", "PEM", "PEM", None]), random.choice([None, "secret"])
    structure = random.choice([*STRUCTURES, None, "type-specific"])
    data = b.encode(key, selection, form, structure, passphrase)
    if algorithm in OURS:
        assert ask.EVP_PKEY_eq(b.decode(data), key) == 1
        assert not passphrase or b.key_part(key, "priv") not in data
    if passphrase:
        return data.split(b"\n")[0].decode() if data.startswith(b"-") else "encrypted"
    return digest_of(algorithm, data)


def indefinite(der):
    return der[:1] + b"\x80" + der[2 + (der[1] & 0x7F if der[1] > 0x80 else 0) :] + b"\0\0"


def decoding(random, algorithm):
    key, form, private = key_of(algorithm), random.choice(["DER", "PEM"]), random.random() < 0.6
    passphrase = random.choice([None, None, "secret"]) if private else None
    structure = STRUCTURES[(2 if passphrase else 1) if private else 3]
    data = b.encode(
        key, b.KEYPAIR if private else b.PUBLIC | b.PARAMETERS, form, structure, passphrase
    )
    edits = {
        "DER": [indefinite, lambda der: der + b"more", lambda der: der[:-1]],
        "PEM": [lambda pem: pem.replace(b"\n", b"\r\n"), lambda pem: b"text\n" + pem + pem],
    }
    data = random.choice([bytes, bytes, *edits[form]])(data)
    way = random.randrange(4)
    if way == 0 and form == "PEM":
        read = new.PEM_read_bio_PrivateKey if private else new.PEM_read_bio_PUBKEY
        loaded = read(b.memory(data), None, None, "secret")
    elif way == 0:
        loaded = (new.d2i_PrivateKey_bio if private else new.d2i_PUBKEY_bio)(b.memory(data), None)
    else:
        hints = [random.choice([None, hint]) for hint in (form, structure, algorithm)]
        loaded = b.decode(data, *hints, random.choice([0, b.KEYPAIR if private else b.PUBLIC]))
    assert ask.EVP_PKEY_eq(loaded, key) == 1
    if private and algorithm in OURS:
        assert b.key_part(loaded, "priv") == b.key_part(key, "priv")
    return "read"


def certifying(random, algorithm):
    subject, signer = key_of(random.choice(ALGORITHMS), 1), key_of(algorithm)
    made = b.certificate(subject, signer, random.choice([None, None, "SHA256", "SHA512"]))
    assert ask.X509_verify(made, signer) == 1
    assert ask.X509_verify(made, key_of(algorithm, 1)) <= 0
    assert ask.X509_check_private_key(made, subject) == 1
    der = bytearray(b.to_der(do.i2d_X509_bio, made))
    der[-1 - random.randrange(20)] ^= 1 << random.randrange(8)
    assert ask.X509_verify(new.d2i_X509_bio(b.memory(bytes(der)), None), signer) <= 0
    return "issued"


def cms(random, algorithm):
    message = random.randbytes(1 + random.randrange(300))
    flags = random.choice([0, b.CMS_DETACHED]) | random.choice([0, 0, b.CMS_NOATTR])
    der = b.cms_sign(key_of(algorithm), message, random.choice(["SHA256", "SHA512"]), flags)
    detached = message if flags & b.CMS_DETACHED else None
    assert b.cms_verify(der, detached) == message
    with suppress(RefusedError):
        other = message[:-1] + bytes([message[-1] ^ 1])
        b.cms_verify(der, other if detached else message + b"x")
        raise AssertionError("other content passed")
    return "signed"


def tls(random, algorithm):
    key, signer = key_of(algorithm), key_of(random.choice([algorithm, *ALGORITHMS]), 1)
    assert ask.EVP_PKEY_eq(b.handshake(key, signer, mutual=random.random() < 0.3), key) == 1
    return "connected"


def main(seed, count):
    steps = [signing, encoding, decoding] * 2 + [reusing, printing, managing, certifying, cms, tls]
    for number in range(count):
        random = Random(seed << 32 | number)
        step, algorithm = random.choice(steps), random.choice(ALGORITHMS)
        line = {"number": number, "step": step.__name__, "algorithm": algorithm}
        try:
            line["result"] = step(random, algorithm)
            line["provider"] = b.provider_of(key_of(algorithm))
        except RefusedError as error:
            line["refusal"] = str(error)
        except AssertionError as error:
            line["wrong"] = f"line {error.__traceback__.tb_next.tb_lineno}"
        b.errors()
        print(json.dumps(line), flush=True)


main(*map(int, sys.argv[2:]))
