#include "provider/openssl/bare_lms.h"

#include <openssl/core_names.h>
#include <openssl/provider.h>

#include <algorithm>
#include <atomic>

#include "provider/keys/public_forms.h"
#include "provider/openssl/key_object.h"
#include "provider/openssl/parameters.h"
#include "provider/openssl/signature_context.h"

namespace hashgrove::provider {
namespace {

// Only OpenSSL's own providers are asked, since another might be a second loading of this one.
int look_for_lms(OSSL_PROVIDER* other, void* found) {
  const std::string_view name = OSSL_PROVIDER_get0_name(other);
  if (name != "default" && name != "fips") return 1;
  int no_cache = 0;
  const OSSL_ALGORITHM* all = OSSL_PROVIDER_query_operation(other, OSSL_OP_KEYMGMT, &no_cache);
  if (all == nullptr) return 1;
  for (const OSSL_ALGORITHM* one = all; one->algorithm_names != nullptr; ++one) {
    if (std::string_view(one->algorithm_names).starts_with("LMS:"))
      *static_cast<bool*>(found) = true;
  }
  OSSL_PROVIDER_unquery_operation(other, OSSL_OP_KEYMGMT, all);
  return 1;
}

// Zero past the end, which is no type.
uint32_t type_at(Bytes bytes, size_t offset) {
  uint32_t type = 0;
  if (offset + 4 > bytes.size()) return type;
  for (const uint8_t byte : bytes.subspan(offset, 4)) type = type << 8 | byte;
  return type;
}

// RFC 8554, section 5.4: an index, the one-time signature with its type, the LMS type and a path.
bool is_bare_signature(Bytes signature) {
  const uint32_t ots_type = type_at(signature, 4);
  return std::ranges::any_of(tall_sets(), [&](const TallSet& set) {
    return set.scheme == Scheme::hss && set.ots_type() == ots_type &&
           kHssPrefixBytes + signature.size() == set.signature_bytes() &&
           type_at(signature, signature.size() - size_t{set.height} * set.n - 4) == set.type();
  });
}

std::optional<Bytes> bare_public_key(const KeyObject& key) {
  if (!key.contents) return std::nullopt;
  const Bytes whole = key.key().public_key();
  if (type_at(whole, 0) != 1) return std::nullopt;
  return whole.subspan(kHssPrefixBytes);
}

// The function that `Outer` stands in front of. It is the same for every loading of the provider.
template <auto Outer, class Function>
std::atomic<Function*> inner_of;

int import_lms(void* object, int selection, const OSSL_PARAM params[]) {
  if (object == nullptr) return 0;
  ProviderContext& provider = static_cast<KeyObject*>(object)->provider;
  return provider.guard([&] {
    const std::optional<Bytes> given = find_bytes(params, OSSL_PKEY_PARAM_PUB_KEY);
    const std::optional<Key> whole = given ? bare_lms_key(*given) : std::nullopt;
    if (!whole) return import_key(object, selection, params);
    const OSSL_PARAM* secret = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_PRIV_KEY);
    const OSSL_PARAM ours[] = {bytes_param(OSSL_PKEY_PARAM_PUB_KEY, whole->public_key()),
                               secret != nullptr ? *secret : OSSL_PARAM{}, OSSL_PARAM_END};
    return import_key(object, selection, ours);
  });
}

int export_lms(void* object, int selection, OSSL_CALLBACK* callback, void* argument) {
  const KeyObject& key = *static_cast<KeyObject*>(object);
  return key.provider.guard([&] {
    const bool public_alone =
        (selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY) != 0 &&
        ((selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) == 0 || !key.can_sign());
    const std::optional<Bytes> bare = public_alone ? bare_public_key(key) : std::nullopt;
    if (!bare) return export_key(object, selection, callback, argument);
    const OSSL_PARAM params[] = {bytes_param(OSSL_PKEY_PARAM_PUB_KEY, *bare), OSSL_PARAM_END};
    return callback(params, argument);
  });
}

int get_lms_params(void* object, OSSL_PARAM params[]) {
  const KeyObject& key = *static_cast<KeyObject*>(object);
  const auto get = inner_of<get_lms_params, OSSL_FUNC_keymgmt_get_params_fn>.load();
  return key.provider.guard([&] {
    OSSL_PARAM* wanted = OSSL_PARAM_locate(params, OSSL_PKEY_PARAM_PUB_KEY);
    const std::optional<Bytes> bare = wanted != nullptr ? bare_public_key(key) : std::nullopt;
    if (!bare) return get(object, params);
    // The caller's buffer may have no room for the whole key.
    for (OSSL_PARAM* param = params; param->key != nullptr; ++param) {
      OSSL_PARAM alone[] = {*param, OSSL_PARAM_END};
      if (param != wanted && get(object, alone) == 0) return 0;
      *param = alone[0];
    }
    answer(params, OSSL_PKEY_PARAM_PUB_KEY, *bare);
    return 1;
  });
}

template <int Number>
int verify_lms(void* context, const unsigned char* signature, size_t size,
               const unsigned char* message, size_t message_size) {
  const ProviderContext& provider = static_cast<SignatureContext*>(context)->provider();
  const auto verify = inner_of<verify_lms<Number>, OSSL_FUNC_signature_verify_fn>.load();
  return provider.guard(
      [&] {
        if (signature == nullptr || !is_bare_signature({signature, size}))
          return verify(context, signature, size, message, message_size);
        const std::vector<uint8_t> whole = hss_signature({signature, size});
        return verify(context, whole.data(), whole.size(), message, message_size);
      },
      -1);
}

template <class Function, Function* Outer>
void put_in_front(Dispatch& table, int number) {
  const auto row = std::ranges::find(table, number, &OSSL_DISPATCH::function_id);
  if (row == table.end()) return;
  inner_of<Outer, Function> = reinterpret_cast<Function*>(row->function);
  *row = entry<Function>(number, Outer);
}

}  // namespace

bool host_has_lms(const ProviderContext& provider) {
  bool found = false;
  if (provider.host() >= Release(4, 0) && provider.shares_libcrypto())
    OSSL_PROVIDER_do_all(provider.library(), look_for_lms, &found);
  return found;
}

Dispatch with_bare_lms(int operation, Dispatch table) {
  if (operation == OSSL_OP_KEYMGMT) {
    put_in_front<OSSL_FUNC_keymgmt_import_fn, import_lms>(table, OSSL_FUNC_KEYMGMT_IMPORT);
    put_in_front<OSSL_FUNC_keymgmt_export_fn, export_lms>(table, OSSL_FUNC_KEYMGMT_EXPORT);
    put_in_front<OSSL_FUNC_keymgmt_get_params_fn, get_lms_params>(table,
                                                                  OSSL_FUNC_KEYMGMT_GET_PARAMS);
  } else {
    put_in_front<OSSL_FUNC_signature_verify_fn, verify_lms<OSSL_FUNC_SIGNATURE_VERIFY>>(
        table, OSSL_FUNC_SIGNATURE_VERIFY);
    put_in_front<OSSL_FUNC_signature_digest_verify_fn,
                 verify_lms<OSSL_FUNC_SIGNATURE_DIGEST_VERIFY>>(table,
                                                                OSSL_FUNC_SIGNATURE_DIGEST_VERIFY);
  }
  return table;
}

}  // namespace hashgrove::provider
