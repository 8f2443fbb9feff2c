/* Which TLS 1.3 signature schemes a key can make. */
#ifndef HASHGROVE_NGINX_SCHEMES_H
#define HASHGROVE_NGINX_SCHEMES_H

#include <openssl/evp.h>

typedef struct {
  unsigned first, last; /* code points; both 0 if there is none */
} hashgrove_schemes_t;

/* 0 for another kind of key, or none. */
unsigned hashgrove_slh_dsa_scheme(const EVP_PKEY* key);
hashgrove_schemes_t hashgrove_schemes_of(const EVP_PKEY* key);

#endif
