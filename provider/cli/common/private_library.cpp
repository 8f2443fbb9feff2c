#include "provider/cli/common/private_library.h"

#include <openssl/params.h>

#include "provider/base/error.h"
#include "provider/config/installation.h"

namespace hashgrove::cli {

std::string provider_module_path() {
  std::string path = find_installed(kProviderModule);
  if (path.empty()) {
    throw Error(
        Reason::backend_unavailable,
        std::string(kProviderModule) + " is missing from this installation's library folder");
  }
  return path;
}

std::string openssl_errors() {
  std::string text;
  const char* data = nullptr;
  while (const unsigned long code = ERR_get_error_all(nullptr, nullptr, nullptr, &data, nullptr)) {
    const char* reason = ERR_reason_error_string(code);
    text += (text.empty() ? "" : "; ") + std::string(reason != nullptr ? reason : "error");
    if (data != nullptr && *data != '\0') text += std::string(": ") + data;
  }
  return text;
}

uint64_t provider_counter(const OSSL_PROVIDER* provider, const char* name) {
  uint64_t count = 0;
  OSSL_PARAM request[] = {OSSL_PARAM_construct_uint64(name, &count), OSSL_PARAM_END};
  if (provider != nullptr) OSSL_PROVIDER_get_params(provider, request);
  return count;
}

PrivateLibrary::PrivateLibrary(bool with_hashgrove)
    : library_(require(OSSL_LIB_CTX_new(), "creating a library context")),
      default_(require(OSSL_PROVIDER_load(get(), "default"), "loading the default provider")) {
  if (!with_hashgrove) return;
  hashgrove_.reset(OSSL_PROVIDER_load(get(), provider_module_path().c_str()));
  if (!hashgrove_)
    throw Error(Reason::libcrypto_failed, "loading the provider: " + openssl_errors());
  require(EVP_set_default_properties(get(), "?provider=hashgrove"), "choosing the provider");
}

}  // namespace hashgrove::cli
