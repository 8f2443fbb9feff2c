// The dispatch tables of each algorithm. Only the function that makes a context knows its
// algorithm.
#pragma once

#include <utility>
#include <vector>

#include "provider/openssl/provider_context.h"

namespace hashgrove::provider {

using Dispatch = std::vector<OSSL_DISPATCH>;

enum class Structure : uint8_t { private_key, encrypted_private_key, public_key, text };

// Without the closing entry.
Dispatch keymgmt_dispatch(Algorithm algorithm);
Dispatch signature_dispatch(Algorithm algorithm);
Dispatch encoder_dispatch(Algorithm algorithm, Structure structure, bool pem);
Dispatch screening_dispatch(bool pem);
Dispatch decoder_dispatch(Algorithm algorithm, Structure structure);

// Key management's import and export, through which keys also cross between providers.
int import_key(void* key, int selection, const OSSL_PARAM params[]);
int export_key(void* key, int selection, OSSL_CALLBACK* callback, void* argument);

int describe_tls_schemes(const Settings& settings, OSSL_CALLBACK* callback, void* argument);

// `Function<i>::call` for the algorithm's index i.
template <template <size_t> class Function>
auto bound_to(Algorithm algorithm) {
  return [algorithm]<size_t... Index>(std::index_sequence<Index...>) {
    return std::array{&Function<Index>::call...}[algorithm.index];
  }
  (std::make_index_sequence<Algorithm::kCount>{});
}

template <class Object>
void destroy(void* object) {
  delete static_cast<Object*>(object);
}

}  // namespace hashgrove::provider
