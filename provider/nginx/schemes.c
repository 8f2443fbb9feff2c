#include "schemes.h"

#include <stdio.h>
#include <string.h>

/* From draft-reddy-tls-slhdsa. */
enum { kFirstSlhDsaScheme = 0x0911, kSlhDsaSets = 12 };

/* From RFC 8446, section 4.2.3. */
static const struct {
  const char* type;
  const char* curve;
  hashgrove_schemes_t schemes;
} kClassical[] = {{"EC", "prime256v1", {0x0403, 0x0403}}, {"EC", "secp384r1", {0x0503, 0x0503}},
                  {"EC", "secp521r1", {0x0603, 0x0603}},  {"RSA", "", {0x0804, 0x0806}},
                  {"ED25519", "", {0x0807, 0x0807}},      {"ED448", "", {0x0808, 0x0808}},
                  {"RSA-PSS", "", {0x0809, 0x080b}}};

unsigned hashgrove_slh_dsa_scheme(const EVP_PKEY* key) {
  for (unsigned set = 0; key != NULL && set < kSlhDsaSets; ++set) {
    char name[32];
    snprintf(name, sizeof name, "SLH-DSA-%s-%u%c", set < 6 ? "SHA2" : "SHAKE",
             128 + 64 * (set % 6 / 2), "sf"[set % 2]);
    if (EVP_PKEY_is_a(key, name)) return kFirstSlhDsaScheme + set;
  }
  return 0;
}

hashgrove_schemes_t hashgrove_schemes_of(const EVP_PKEY* key) {
  char curve[64] = "";
  if (EVP_PKEY_is_a(key, "EC")) EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL);
  for (size_t i = 0; i < sizeof kClassical / sizeof *kClassical; ++i) {
    if (EVP_PKEY_is_a(key, kClassical[i].type) && strcmp(curve, kClassical[i].curve) == 0)
      return kClassical[i].schemes;
  }
  const unsigned scheme = hashgrove_slh_dsa_scheme(key);
  return (hashgrove_schemes_t){scheme, scheme};
}
