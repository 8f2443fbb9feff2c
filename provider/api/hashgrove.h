/* Batches of key generation, signing and verification: SLH-DSA (FIPS 205) and its relatives. */
#ifndef HASHGROVE_H
#define HASHGROVE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HASHGROVE_API __attribute__((visibility("default")))

typedef enum hashgrove_set {
  HASHGROVE_SHA2_128S = 0,
  HASHGROVE_SHA2_128F = 1,
  HASHGROVE_SHA2_192S = 2,
  HASHGROVE_SHA2_192F = 3,
  HASHGROVE_SHA2_256S = 4,
  HASHGROVE_SHA2_256F = 5,
  HASHGROVE_SHAKE_128S = 6,
  HASHGROVE_SHAKE_128F = 7,
  HASHGROVE_SHAKE_192S = 8,
  HASHGROVE_SHAKE_192F = 9,
  HASHGROVE_SHAKE_256S = 10,
  HASHGROVE_SHAKE_256F = 11
} hashgrove_set;

typedef enum hashgrove_result {
  HASHGROVE_OK = 0,
  HASHGROVE_BAD_SIGNATURE = 1,
  HASHGROVE_INVALID_ARGUMENT = 2,
  HASHGROVE_INVALID_SETTING = 3,
  HASHGROVE_KEY_MISMATCH = 4, /* the private key's seed does not give its public root */
  HASHGROVE_UNAVAILABLE = 5,  /* a forced back end or a holder is absent, broken or overloaded */
  HASHGROVE_FAULT_DETECTED = 6,
  HASHGROVE_REFUSED = 7, /* masking is on, and this key or back end cannot be masked */
  HASHGROVE_NO_ENTROPY = 8,
  HASHGROVE_OUT_OF_MEMORY = 9,
  HASHGROVE_INTERNAL_ERROR = 10,
  HASHGROVE_INVALID_KEY = 11,    /* no key of the kind that is needed, or a malformed one */
  HASHGROVE_WRONG_PASSWORD = 12, /* or none, for an encrypted key */
  HASHGROVE_UNKNOWN_KEY = 13,    /* the holder does not have this key */
  HASHGROVE_NOT_ALLOWED = 14,    /* the holder does not let this user sign with it */
  HASHGROVE_BAD_KEY_STORE = 15,
  HASHGROVE_KEY_SPENT = 16,       /* the key has made all its signatures */
  HASHGROVE_KEY_NOT_ADOPTED = 17, /* its store was copied or restored */
  HASHGROVE_MESSAGE_TOO_LONG = 18,
  HASHGROVE_MESSAGE_CHANGED = 19,
  HASHGROVE_CANCELLED = 20,
  HASHGROVE_SYSTEM_FAILED = 21 /* a system call did, such as a write to a full disk */
} hashgrove_result;

/* Flags for signing and verification. */
#define HASHGROVE_DETERMINISTIC 1U /* no fresh randomness in the signature */
#define HASHGROVE_RAW_MESSAGE 2U   /* the message is M' already; there is no context */
#define HASHGROVE_DIGEST 4U        /* for a pre-hash key: the message is its digest already */
#define HASHGROVE_BARE_LMS 16U     /* an LMS signature is without its first 4 bytes */
/* The flag for hashgrove_key_generate(). */
#define HASHGROVE_HELD 8U /* the key goes into the key store, and the caller gets a reference */

/* Keys are in FIPS 205's format. The public key is the second half of the private key.
 * These return 0 or NULL for an unknown set. */
HASHGROVE_API size_t hashgrove_seed_size(hashgrove_set set);
HASHGROVE_API size_t hashgrove_private_key_size(hashgrove_set set);
HASHGROVE_API size_t hashgrove_public_key_size(hashgrove_set set);
HASHGROVE_API size_t hashgrove_signature_size(hashgrove_set set);
HASHGROVE_API const char* hashgrove_set_name(hashgrove_set set);

typedef struct hashgrove_keygen_item {
  const uint8_t* seed;  /* SK.seed, SK.prf and PK.seed, or NULL for random ones */
  uint8_t* private_key; /* out */
  hashgrove_result result;
} hashgrove_keygen_item;

/* A message or context of size 0 may be NULL. */
typedef struct hashgrove_sign_item {
  const uint8_t* private_key;
  const uint8_t* message;
  size_t message_size;
  const uint8_t* context;
  size_t context_size; /* at most 255 */
  uint8_t* signature;  /* out; zeroed on failure */
  hashgrove_result result;
} hashgrove_sign_item;

typedef struct hashgrove_verify_item {
  const uint8_t* public_key;
  const uint8_t* message;
  size_t message_size;
  const uint8_t* context;
  size_t context_size;
  const uint8_t* signature;
  size_t signature_size;
  hashgrove_result result;
} hashgrove_verify_item;

/* Any number of threads may share an engine, and it survives fork(). */
typedef struct hashgrove_engine hashgrove_engine;

/* Settings come from openssl.cnf, then the environment, then `settings`: NULL, or names and values
 * in turn with a final NULL, such as {"backend", "cuda", NULL}. */
HASHGROVE_API hashgrove_result hashgrove_open(const char* const* settings,
                                              hashgrove_engine** engine);
HASHGROVE_API void hashgrove_close(hashgrove_engine* engine);

/* Each waits for the whole batch and sets every item's result. It returns HASHGROVE_OK if all are
 * that, and otherwise the result of the first item that is not. */
HASHGROVE_API hashgrove_result hashgrove_keygen(hashgrove_engine* engine, hashgrove_set set,
                                                hashgrove_keygen_item* items, size_t count);
HASHGROVE_API hashgrove_result hashgrove_sign(hashgrove_engine* engine, hashgrove_set set,
                                              unsigned flags, hashgrove_sign_item* items,
                                              size_t count);
HASHGROVE_API hashgrove_result hashgrove_verify(hashgrove_engine* engine, hashgrove_set set,
                                                unsigned flags, hashgrove_verify_item* items,
                                                size_t count);

/* Zeroed memory from which a GPU verifies signatures in place, at any offset. Without a GPU it is
 * ordinary memory. An engine has at most 64 buffers of at most 16 GiB, and frees those that are
 * left when it closes. A forked child does not inherit them. */
HASHGROVE_API hashgrove_result hashgrove_buffer_new(hashgrove_engine* engine, size_t size,
                                                    uint8_t** buffer);
/* No call may be using it. NULL is ignored. */
HASHGROVE_API hashgrove_result hashgrove_buffer_free(hashgrove_engine* engine, uint8_t* buffer);

/* Reads a counter such as "cuda-sign". */
HASHGROVE_API hashgrove_result hashgrove_counter(hashgrove_engine* engine, const char* name,
                                                 uint64_t* value);

/* A public key, a private key, or a reference to a held key, of any algorithm. It never changes, so
 * threads and engines may share it. */
typedef struct hashgrove_key hashgrove_key;

typedef enum hashgrove_part {
  HASHGROVE_PUBLIC = 0,
  HASHGROVE_PRIVATE = 1 /* of a held key, its reference */
} hashgrove_part;

typedef enum hashgrove_format {
  HASHGROVE_PEM = 0,
  HASHGROVE_DER = 1,
  HASHGROVE_RAW = 2, /* the bytes that the algorithm's standard defines */
  /* These are for a public key, as `hashgrove key public` writes them. */
  HASHGROVE_LMS = 3,       /* bare LMS */
  HASHGROVE_C_ARRAY = 4,   /* text, with no null character */
  HASHGROVE_LEGACY_PEM = 5 /* XMSS or HSS as Botan and Bouncy Castle wrap it */
} hashgrove_format;

/* Lets another thread or a signal handler follow a long call, and stop it. Zero it before the call,
 * or pass NULL. The call reads and writes it atomically, some ten times a second. */
typedef struct hashgrove_watch {
  volatile int stop;    /* once it is set, the work that is left fails as HASHGROVE_CANCELLED */
  volatile double done; /* out: the share that is done, from 0 to 1 */
} hashgrove_watch;

/* `algorithm` is a name that `hashgrove key new` takes, such as "SLH-DSA-SHA2-128s" or
 * "XMSS-SHA2_10_256". Without HASHGROVE_HELD, a tall key goes into the key store when it is first
 * saved without a password, and into the file alone when it is first saved with one. */
HASHGROVE_API hashgrove_result hashgrove_key_generate(hashgrove_engine* engine,
                                                      const char* algorithm, unsigned flags,
                                                      hashgrove_watch* watch, hashgrove_key** key);
/* Takes the first key in at most 4 MiB of PEM or DER. The private part comes from PKCS#8 or a
 * reference; the public part from those, a public key or a certificate. `password` may be NULL, and
 * is used only if the key is encrypted. */
HASHGROVE_API hashgrove_result hashgrove_key_load(hashgrove_part part, const uint8_t* data,
                                                  size_t size, const char* password,
                                                  size_t password_size, hashgrove_key** key);
/* Takes what HASHGROVE_RAW saves, or with the algorithm "LMS" what HASHGROVE_LMS does. */
HASHGROVE_API hashgrove_result hashgrove_key_import(const char* algorithm, hashgrove_part part,
                                                    const uint8_t* data, size_t size,
                                                    hashgrove_key** key);
/* `*size` is the room in `out`, and then the length written. A password that is not NULL encrypts a
 * private key, and is refused for a reference. */
#define HASHGROVE_MAX_SAVED_KEY 2048U /* always room enough */
HASHGROVE_API hashgrove_result hashgrove_key_save(const hashgrove_key* key, hashgrove_part part,
                                                  hashgrove_format format, const char* password,
                                                  size_t password_size, uint8_t* out, size_t* size);
/* Wipes it. A held key stays in its store. NULL is ignored. */
HASHGROVE_API void hashgrove_key_free(hashgrove_key* key);

/* These return NULL or 0 for NULL. The name lasts as long as the key, and includes a stateful key's
 * set. */
HASHGROVE_API const char* hashgrove_key_algorithm(const hashgrove_key* key);
HASHGROVE_API size_t hashgrove_key_signature_size(const hashgrove_key* key);
HASHGROVE_API int hashgrove_key_is_held(const hashgrove_key* key);
/* The index that an XMSS or LMS signature says it has used. It does not verify the signature.
 * `flags` is 0 or HASHGROVE_BARE_LMS. */
HASHGROVE_API hashgrove_result hashgrove_key_signature_index(const hashgrove_key* key,
                                                             unsigned flags,
                                                             const uint8_t* signature, size_t size,
                                                             uint64_t* index);
/* Asks the key's holder. `*left` is UINT64_MAX for a key without a limit. */
HASHGROVE_API hashgrove_result hashgrove_key_signatures_left(hashgrove_engine* engine,
                                                             const hashgrove_key* key,
                                                             uint64_t* left);

/* As hashgrove_sign() and hashgrove_verify(), with one key for all items. The items' own
 * `private_key` and `public_key` must be NULL. */
HASHGROVE_API hashgrove_result hashgrove_key_sign(hashgrove_engine* engine,
                                                  const hashgrove_key* key, unsigned flags,
                                                  hashgrove_sign_item* items, size_t count,
                                                  hashgrove_watch* watch);
HASHGROVE_API hashgrove_result hashgrove_key_verify(hashgrove_engine* engine,
                                                    const hashgrove_key* key, unsigned flags,
                                                    hashgrove_verify_item* items, size_t count,
                                                    hashgrove_watch* watch);

/* A few words for a result. Never NULL. */
HASHGROVE_API const char* hashgrove_result_text(hashgrove_result result);

/* Such as "0.3.0". */
HASHGROVE_API const char* hashgrove_version(void);

/* The cause of the calling thread's last failed call, valid until its next call. */
HASHGROVE_API const char* hashgrove_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
