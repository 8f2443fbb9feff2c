/* Batches of SLH-DSA (FIPS 205) key generation, signing and verification. */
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
  HASHGROVE_UNAVAILABLE = 5,  /* a forced back end is absent, broken or overloaded */
  HASHGROVE_FAULT_DETECTED = 6,
  HASHGROVE_REFUSED = 7, /* masking is on, and this key or back end cannot be masked */
  HASHGROVE_NO_ENTROPY = 8,
  HASHGROVE_OUT_OF_MEMORY = 9,
  HASHGROVE_INTERNAL_ERROR = 10
} hashgrove_result;

/* Flags for signing and verification. */
#define HASHGROVE_DETERMINISTIC 1U /* no fresh randomness in the signature */
#define HASHGROVE_RAW_MESSAGE 2U   /* the message is M' already; there is no context */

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

/* The cause of the calling thread's last failed call, valid until its next call. */
HASHGROVE_API const char* hashgrove_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
