// Key management: making, importing, exporting, comparing and checking keys.

#include <openssl/core_names.h>

#include "provider/openssl/key.h"
#include "provider/openssl/operations.h"
#include "provider/openssl/parameters.h"

namespace hashgrove::provider {
namespace {

constexpr const char* kSeed = "seed";
constexpr const char* kSecurityCategory = "security-category";

bool wants_private(int selection) { return (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0; }
bool wants_public(int selection) { return (selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY) != 0; }
bool wants_key(int selection) { return (selection & OSSL_KEYMGMT_SELECT_KEYPAIR) != 0; }

const Key& as_key(const void* key) { return *static_cast<const Key*>(key); }

template <size_t Index>
struct NewKey {
  static void* call(void* provctx) {
    ProviderContext& provider = ProviderContext::from(provctx);
    return provider.guard([&] { return new Key(provider, {Index}); });
  }
};

void* duplicate(const void* original, int selection) {
  const Key& key = as_key(original);
  return key.provider().guard([&] {
    auto* copy = wants_key(selection) ? new Key(key) : new Key(key.provider(), key.algorithm());
    if (!wants_private(selection)) copy->drop_private();
    return copy;
  });
}

// Takes over the key that a decoder made.
void* load(const void* reference, size_t size) {
  if (size != sizeof(Key*)) return nullptr;
  return std::exchange(*static_cast<Key**>(const_cast<void*>(reference)), nullptr);
}

int has(const void* key, int selection) {
  return key != nullptr && (!wants_public(selection) || as_key(key).has_public()) &&
         (!wants_private(selection) || as_key(key).has_private());
}

int match(const void* first, const void* second, int selection) {
  const Key& a = as_key(first);
  const Key& b = as_key(second);
  if (a.algorithm() != b.algorithm()) return 0;
  if (!wants_key(selection)) return 1;
  if (wants_public(selection)) {
    return a.has_public() && b.has_public() && std::ranges::equal(a.public_key(), b.public_key());
  }
  return a.has_private() && b.has_private() &&
         CRYPTO_memcmp(a.private_key().data(), b.private_key().data(), a.private_key().size()) == 0;
}

int validate(const void* object, int selection, int) {
  const Key& key = as_key(object);
  return key.provider().guard([&] {
    if (wants_public(selection)) key.public_key();
    if (wants_private(selection)) key.private_key();
    if (wants_public(selection) && wants_private(selection)) key.check_pair();
    return 1;
  });
}

const OSSL_PARAM kKeyParams[] = {
    OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, nullptr),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, nullptr),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_MAX_SIZE, nullptr),
    OSSL_PARAM_int(kSecurityCategory, nullptr),
    OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_MANDATORY_DIGEST, nullptr, 0),
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, nullptr, 0),
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, nullptr, 0),
    OSSL_PARAM_END};

const OSSL_PARAM* key_material_params(int selection) {
  return wants_key(selection) ? OSSL_PARAM_locate_const(kKeyParams, OSSL_PKEY_PARAM_PUB_KEY)
                              : nullptr;
}

const OSSL_PARAM* gettable_params(void*) { return kKeyParams; }

int get_params(void* object, OSSL_PARAM params[]) {
  const Key& key = as_key(object);
  return key.provider().guard([&] {
    const uint64_t n = key.params().n;
    answer(params, OSSL_PKEY_PARAM_BITS, 16 * n);
    answer(params, OSSL_PKEY_PARAM_SECURITY_BITS, 8 * n);
    answer(params, OSSL_PKEY_PARAM_MAX_SIZE, key.params().signature_bytes());
    answer(params, kSecurityCategory, n / 4 - 3);
    answer(params, OSSL_PKEY_PARAM_MANDATORY_DIGEST, "");
    if (key.has_public()) answer(params, OSSL_PKEY_PARAM_PUB_KEY, key.public_key());
    if (key.has_private()) answer(params, OSSL_PKEY_PARAM_PRIV_KEY, key.private_key());
    return 1;
  });
}

struct Generation : InSecureHeap {
  Generation(ProviderContext& owner, Algorithm chosen) : provider(owner), algorithm(chosen) {}

  ProviderContext& provider;
  Algorithm algorithm;
  bool seed_given = false;
  uint8_t seed[3 * kMaxN] = {};
};

int set_generation_params(void* object, const OSSL_PARAM params[]) {
  auto& generation = *static_cast<Generation*>(object);
  return generation.provider.guard([&] {
    // Accepted for stock OpenSSL's sake: the trees' hashes are not fetched from a provider.
    find_text(params, OSSL_PKEY_PARAM_PROPERTIES);
    if (const std::optional<Bytes> seed = find_bytes(params, kSeed)) {
      const size_t expected = generation.algorithm.params().seed_bytes();
      if (!seed->empty() && seed->size() != expected) {
        throw Error(Reason::invalid_parameter,
                    "seed must have " + std::to_string(expected) + " bytes");
      }
      std::ranges::copy(*seed, generation.seed);
      generation.seed_given = !seed->empty();
    }
    return 1;
  });
}

const OSSL_PARAM* settable_generation_params(void*, void*) {
  static const OSSL_PARAM kParams[] = {
      OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_PROPERTIES, nullptr, 0),
      OSSL_PARAM_octet_string(kSeed, nullptr, 0), OSSL_PARAM_END};
  return kParams;
}

void* start_generation(ProviderContext& provider, Algorithm algorithm, const OSSL_PARAM params[]) {
  return provider.guard([&]() -> void* {
    auto generation = std::make_unique<Generation>(provider, algorithm);
    return set_generation_params(generation.get(), params) != 0 ? generation.release() : nullptr;
  });
}

template <size_t Index>
struct StartGeneration {
  static void* call(void* provctx, int, const OSSL_PARAM params[]) {
    return start_generation(ProviderContext::from(provctx), {Index}, params);
  }
};

void* generate(void* object, OSSL_CALLBACK*, void*) {
  auto& generation = *static_cast<Generation*>(object);
  return generation.provider.guard([&] {
    const std::span seed(generation.seed, generation.algorithm.params().seed_bytes());
    if (!generation.seed_given) generation.provider.runtime().primitives().random(seed);
    auto key = std::make_unique<Key>(generation.provider, generation.algorithm);
    key->generate(seed);
    return key.release();
  });
}

}  // namespace

int import_key(void* object, int selection, const OSSL_PARAM params[]) {
  if (object == nullptr || !wants_key(selection)) return 0;
  Key& key = *static_cast<Key*>(object);
  return key.provider().guard([&] {
    const std::optional<Bytes> public_key = find_bytes(params, OSSL_PKEY_PARAM_PUB_KEY);
    const std::optional<Bytes> private_key =
        wants_private(selection) ? find_bytes(params, OSSL_PKEY_PARAM_PRIV_KEY) : std::nullopt;
    if (!public_key && !private_key)
      throw Error(Reason::invalid_key, "neither pub nor priv was given");
    if (public_key) key.set_public(*public_key);
    if (private_key) key.set_private(*private_key);
    return 1;
  });
}

int export_key(void* object, int selection, OSSL_CALLBACK* callback, void* argument) {
  const Key& key = as_key(object);
  if (!wants_key(selection) || !key.has_public()) return 0;
  OSSL_PARAM params[] = {OSSL_PARAM_END, OSSL_PARAM_END, OSSL_PARAM_END};
  OSSL_PARAM* next = params;
  if (wants_private(selection) && key.has_private())
    *next++ = bytes_param(OSSL_PKEY_PARAM_PRIV_KEY, key.private_key());
  if (wants_public(selection)) *next = bytes_param(OSSL_PKEY_PARAM_PUB_KEY, key.public_key());
  return callback(params, argument);
}

Dispatch keymgmt_dispatch(Algorithm algorithm) {
  return {entry(OSSL_FUNC_KEYMGMT_NEW, bound_to<NewKey>(algorithm)),
          entry(OSSL_FUNC_KEYMGMT_FREE, destroy<Key>),
          entry(OSSL_FUNC_KEYMGMT_DUP, duplicate),
          entry(OSSL_FUNC_KEYMGMT_LOAD, load),
          entry(OSSL_FUNC_KEYMGMT_HAS, has),
          entry(OSSL_FUNC_KEYMGMT_MATCH, match),
          entry(OSSL_FUNC_KEYMGMT_VALIDATE, validate),
          entry(OSSL_FUNC_KEYMGMT_IMPORT, import_key),
          entry(OSSL_FUNC_KEYMGMT_IMPORT_TYPES, key_material_params),
          entry(OSSL_FUNC_KEYMGMT_EXPORT, export_key),
          entry(OSSL_FUNC_KEYMGMT_EXPORT_TYPES, key_material_params),
          entry(OSSL_FUNC_KEYMGMT_GET_PARAMS, get_params),
          entry(OSSL_FUNC_KEYMGMT_GETTABLE_PARAMS, gettable_params),
          entry(OSSL_FUNC_KEYMGMT_GEN_INIT, bound_to<StartGeneration>(algorithm)),
          entry(OSSL_FUNC_KEYMGMT_GEN_SET_PARAMS, set_generation_params),
          entry(OSSL_FUNC_KEYMGMT_GEN_SETTABLE_PARAMS, settable_generation_params),
          entry(OSSL_FUNC_KEYMGMT_GEN, generate),
          entry(OSSL_FUNC_KEYMGMT_GEN_CLEANUP, destroy<Generation>)};
}

}  // namespace hashgrove::provider
