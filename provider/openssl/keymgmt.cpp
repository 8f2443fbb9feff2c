// Key management: importing, exporting, comparing and checking keys.

#include <openssl/core_names.h>

#include <algorithm>

#include "provider/openssl/async_wait.h"
#include "provider/openssl/key_object.h"
#include "provider/openssl/operations.h"
#include "provider/openssl/parameters.h"

namespace hashgrove::provider {
namespace {

constexpr const char* kSecurityCategory = "security-category";

bool wants_private(int selection) { return (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0; }
bool wants_public(int selection) { return (selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY) != 0; }
bool wants_key(int selection) { return (selection & OSSL_KEYMGMT_SELECT_KEYPAIR) != 0; }

const KeyObject& as_key(const void* key) { return *static_cast<const KeyObject*>(key); }

template <size_t Index>
struct EmptyKey {
  static void* call(void* provctx) {
    ProviderContext& provider = ProviderContext::from(provctx);
    return provider.guard([&] { return new KeyObject{provider, {Index}}; });
  }
};

void* duplicate_key(const void* original, int selection) {
  const KeyObject& key = as_key(original);
  return key.provider.guard([&] {
    std::optional<Key> contents;
    if (key.contents && wants_key(selection))
      contents = wants_private(selection) ? key.contents : key.contents->public_half();
    return new KeyObject{key.provider, key.algorithm, std::move(contents)};
  });
}

// Takes over the key that a decoder made.
void* load(const void* reference, size_t size) {
  if (size != sizeof(KeyObject*)) return nullptr;
  return std::exchange(*static_cast<KeyObject**>(const_cast<void*>(reference)), nullptr);
}

int has(const void* key, int selection) {
  return key != nullptr && (!wants_public(selection) || as_key(key).contents) &&
         (!wants_private(selection) || as_key(key).can_sign());
}

int match(const void* first, const void* second, int selection) {
  const KeyObject& a = as_key(first);
  const KeyObject& b = as_key(second);
  if (a.algorithm != b.algorithm) return 0;
  if (!wants_key(selection)) return 1;
  if (!wants_public(selection)) {
    if (!a.can_sign() || !b.can_sign()) return 0;
    if (a.has_secret() && b.has_secret()) {
      const Bytes secret = a.key().private_key();
      return CRYPTO_memcmp(secret.data(), b.key().private_key().data(), secret.size()) == 0;
    }
  }
  return a.contents && b.contents && std::ranges::equal(a.key().public_key(), b.key().public_key());
}

int validate(const void* object, int selection, int) {
  const KeyObject& key = as_key(object);
  return key.provider.guard([&] {
    if (wants_key(selection)) key.key();
    if (wants_private(selection)) key.key().check_can_sign();
    if (wants_public(selection) && wants_private(selection))
      key.provider.runtime().keyring().check_pair(key.key(), task_runner(key.provider));
    return 1;
  });
}

const OSSL_PARAM kKeyParams[] = {
    OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, nullptr),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, nullptr),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_MAX_SIZE, nullptr),
    OSSL_PARAM_int(kSecurityCategory, nullptr),
    OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_MANDATORY_DIGEST, nullptr, 0),
    OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_DEFAULT_DIGEST, nullptr, 0),
    OSSL_PARAM_utf8_string(kSet, nullptr, 0),
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, nullptr, 0),
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, nullptr, 0),
    OSSL_PARAM_END};

const OSSL_PARAM* key_material_params(int selection) {
  return wants_key(selection) ? OSSL_PARAM_locate_const(kKeyParams, OSSL_PKEY_PARAM_PUB_KEY)
                              : nullptr;
}

const OSSL_PARAM* gettable_key_params(void*) { return kKeyParams; }

// From 3.5, pkeyutl and dgst take a key whose mandatory digest is empty for one that must have the
// whole message. Before that, an empty one spares the user from naming a digest.
void answer_digest(const KeyObject& key, OSSL_PARAM params[]) {
  if (key.algorithm.prehash() && key.provider.host() >= Release(3, 5)) {
    answer(params, OSSL_PKEY_PARAM_DEFAULT_DIGEST, hash_name(key.algorithm.prehash_function()));
  } else {
    answer(params, OSSL_PKEY_PARAM_MANDATORY_DIGEST, "");
  }
}

int get_key_params(void* object, OSSL_PARAM params[]) {
  const KeyObject& key = as_key(object);
  return key.provider.guard([&] {
    answer_digest(key, params);
    answer_handshake_problem(key, params);
    answer_user_problem(key, params);
    if (key.algorithm.tall() && !key.contents) return 1;
    const uint64_t n = key.contents ? key.key().n() : key.algorithm.params().n;
    answer(params, OSSL_PKEY_PARAM_BITS, 16 * n);
    answer(params, OSSL_PKEY_PARAM_SECURITY_BITS, 8 * n);
    answer(params, OSSL_PKEY_PARAM_MAX_SIZE,
           key.contents ? key.key().signature_bytes() : key.algorithm.params().signature_bytes());
    answer(params, kSecurityCategory, n / 4 - 3);
    OSSL_PARAM* set = OSSL_PARAM_locate(params, kSet);
    if (set != nullptr && key.algorithm.tall()) {
      const std::string name = key.key().set_name();
      check_type(OSSL_PARAM_set_utf8_string(set, name.c_str()), kSet);
    }
    if (key.contents) answer(params, OSSL_PKEY_PARAM_PUB_KEY, key.key().public_key());
    if (key.has_secret()) answer(params, OSSL_PKEY_PARAM_PRIV_KEY, key.key().private_key());
    return 1;
  });
}

// From the whole key, or from its first half where the object has the other.
Key with_secret(const KeyObject& object, Bytes given) {
  const Algorithm algorithm = object.algorithm;
  const Bytes known = object.contents ? object.key().public_key() : Bytes();
  SecureBytes secret(given.begin(), given.end());
  if (given.size() == known.size()) secret.insert(secret.end(), known.begin(), known.end());
  if (!algorithm.tall() && secret.size() != algorithm.params().private_key_bytes()) {
    throw Error(Reason::invalid_key, "priv must have " +
                                         std::to_string(algorithm.params().private_key_bytes()) +
                                         " bytes, not " + std::to_string(given.size()));
  }
  Key key = Key::of_private(algorithm, secret);
  if (object.contents && !std::ranges::equal(key.public_key(), known))
    throw Error(Reason::invalid_key, "the public key differs from the one in the private key");
  return key;
}

}  // namespace

int import_key(void* object, int selection, const OSSL_PARAM params[]) {
  if (object == nullptr || !wants_key(selection)) return 0;
  KeyObject& key = *static_cast<KeyObject*>(object);
  return key.provider.guard([&] {
    const std::optional<Bytes> public_key = find_bytes(params, OSSL_PKEY_PARAM_PUB_KEY);
    const std::optional<Bytes> private_key =
        wants_private(selection) ? find_bytes(params, OSSL_PKEY_PARAM_PRIV_KEY) : std::nullopt;
    if (!public_key && !private_key)
      throw Error(Reason::invalid_key, "neither pub nor priv was given");
    if (public_key) key.contents = Key::of_public(key.algorithm, *public_key);
    if (private_key) key.contents = with_secret(key, *private_key);
    return 1;
  });
}

int export_key(void* object, int selection, OSSL_CALLBACK* callback, void* argument) {
  const KeyObject& key = as_key(object);
  if (!wants_key(selection) || !key.contents) return 0;
  return key.provider.guard([&] {
    OSSL_PARAM params[] = {OSSL_PARAM_END, OSSL_PARAM_END, OSSL_PARAM_END};
    OSSL_PARAM* next = params;
    // This throws for a held key. If its public half went instead, OpenSSL would ask the provider
    // that took it for the signatures.
    if (wants_private(selection) && key.can_sign())
      *next++ = bytes_param(OSSL_PKEY_PARAM_PRIV_KEY, key.key().private_key());
    if (wants_public(selection))
      *next = bytes_param(OSSL_PKEY_PARAM_PUB_KEY, key.key().public_key());
    return callback(params, argument);
  });
}

Dispatch keymgmt_dispatch(Algorithm algorithm) {
  Dispatch table = generation_dispatch(algorithm);
  table.insert(
      table.end(),
      {entry<OSSL_FUNC_keymgmt_new_fn>(OSSL_FUNC_KEYMGMT_NEW, bound_to<EmptyKey>(algorithm)),
       entry<OSSL_FUNC_keymgmt_free_fn>(OSSL_FUNC_KEYMGMT_FREE, destroy<KeyObject>),
       entry<OSSL_FUNC_keymgmt_dup_fn>(OSSL_FUNC_KEYMGMT_DUP, duplicate_key),
       entry<OSSL_FUNC_keymgmt_load_fn>(OSSL_FUNC_KEYMGMT_LOAD, load),
       entry<OSSL_FUNC_keymgmt_has_fn>(OSSL_FUNC_KEYMGMT_HAS, has),
       entry<OSSL_FUNC_keymgmt_match_fn>(OSSL_FUNC_KEYMGMT_MATCH, match),
       entry<OSSL_FUNC_keymgmt_validate_fn>(OSSL_FUNC_KEYMGMT_VALIDATE, validate),
       entry<OSSL_FUNC_keymgmt_import_fn>(OSSL_FUNC_KEYMGMT_IMPORT, import_key),
       entry<OSSL_FUNC_keymgmt_import_types_fn>(OSSL_FUNC_KEYMGMT_IMPORT_TYPES,
                                                key_material_params),
       entry<OSSL_FUNC_keymgmt_export_fn>(OSSL_FUNC_KEYMGMT_EXPORT, export_key),
       entry<OSSL_FUNC_keymgmt_export_types_fn>(OSSL_FUNC_KEYMGMT_EXPORT_TYPES,
                                                key_material_params),
       entry<OSSL_FUNC_keymgmt_get_params_fn>(OSSL_FUNC_KEYMGMT_GET_PARAMS, get_key_params),
       entry<OSSL_FUNC_keymgmt_gettable_params_fn>(OSSL_FUNC_KEYMGMT_GETTABLE_PARAMS,
                                                   gettable_key_params)});
  return table;
}

}  // namespace hashgrove::provider
