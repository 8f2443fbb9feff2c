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
Dispatch generation_dispatch(Algorithm algorithm);
Dispatch signature_dispatch(Algorithm algorithm, Release host);
Dispatch encoder_dispatch(Algorithm algorithm, Structure structure, bool pem);
Dispatch decoder_dispatch(Algorithm algorithm, Structure structure);
Dispatch screening_dispatch(bool pem);

// Key management's import and export, through which keys also cross between providers.
OSSL_FUNC_keymgmt_import_fn import_key;
OSSL_FUNC_keymgmt_export_fn export_key;

int describe_tls_schemes(const Settings& settings, OSSL_CALLBACK* callback, void* argument);

// `Type` is the OSSL_FUNC_*_fn that goes with the number, so that the compiler checks the function.
template <class Type>
OSSL_DISPATCH entry(int number, std::type_identity_t<Type>* function) noexcept {
  return {number, reinterpret_cast<void (*)()>(function)};
}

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
  const NoCancellation no_cancellation;
  delete static_cast<Object*>(object);
}

}  // namespace hashgrove::provider
