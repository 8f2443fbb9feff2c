/* Signs a batch of messages with one key, spoils one signature, and verifies them all. */

#include <hashgrove.h>
#include <stdio.h>
#include <stdlib.h>

enum { kCount = 100 };
static const hashgrove_set kSet = HASHGROVE_SHA2_128F;

static int sign_and_verify(hashgrove_engine* engine, uint8_t* signatures) {
  uint8_t private_key[128];
  hashgrove_keygen_item key = {.private_key = private_key};
  if (hashgrove_keygen(engine, kSet, &key, 1) != HASHGROVE_OK) return 0;
  const uint8_t* public_key = private_key + hashgrove_public_key_size(kSet);
  const size_t size = hashgrove_signature_size(kSet);

  uint8_t serials[kCount];
  hashgrove_sign_item requests[kCount];
  hashgrove_verify_item claims[kCount];
  for (size_t i = 0; i < kCount; ++i) {
    serials[i] = (uint8_t)i;
    requests[i] = (hashgrove_sign_item){.private_key = private_key,
                                        .message = &serials[i],
                                        .message_size = 1,
                                        .signature = signatures + i * size};
    claims[i] = (hashgrove_verify_item){.public_key = public_key,
                                        .message = &serials[i],
                                        .message_size = 1,
                                        .signature = signatures + i * size,
                                        .signature_size = size};
  }
  if (hashgrove_sign(engine, kSet, 0, requests, kCount) != HASHGROVE_OK) return 0;

  signatures[7 * size] ^= 1;
  hashgrove_verify(engine, kSet, 0, claims, kCount);
  for (size_t i = 0; i < kCount; ++i) {
    if (claims[i].result != HASHGROVE_OK) printf("item %zu does not verify\n", i);
  }
  return 1;
}

int main(void) {
  hashgrove_engine* engine = NULL;
  uint8_t* signatures = malloc(kCount * hashgrove_signature_size(kSet));
  const int done = signatures != NULL && hashgrove_open(NULL, &engine) == HASHGROVE_OK &&
                   sign_and_verify(engine, signatures);
  if (!done) fprintf(stderr, "%s\n", hashgrove_last_error());
  hashgrove_close(engine);
  free(signatures);
  return done ? 0 : 1;
}
