// One loading of the provider. Two OpenSSL cores may load it into one process, so nothing about
// the core is global.
#pragma once

#include <openssl/core_dispatch.h>

#include "provider/base/no_cancellation.h"
#include "provider/signing/runtime.h"

namespace hashgrove::provider {

struct Origin {
  const char* file;
  int line;
};

// OpenSSL's major and minor version.
using Release = std::pair<unsigned, unsigned>;

class ProviderContext {
 public:
  ProviderContext(const OSSL_CORE_HANDLE* handle, const OSSL_DISPATCH* core);

  static ProviderContext& from(void* provctx) { return *static_cast<ProviderContext*>(provctx); }

  // Throws if the settings are wrong. Failing the load instead would be silent, and from OpenSSL
  // 3.5 on the default provider would then sign in our place.
  Runtime& runtime();
  // The defaults, if the real ones are wrong.
  const Settings& settings() const { return runtime_->settings(); }
  const std::string& settings_problem() const { return settings_problem_; }
  Primitives& primitives() { return runtime_->primitives(); }
  OSSL_LIB_CTX* library() const { return library_; }
  // False if the core is another copy of libcrypto than the one this module is linked to.
  bool shares_libcrypto() const { return !own_library_; }
  // The core's, which need not be that of the libcrypto that this module is linked to.
  Release host() const { return host_; }

  // Runs the body of a call from the core. An exception becomes an OpenSSL error and `failure`.
  template <class Body, class Result = std::invoke_result_t<Body>>
  Result guard(const Body& body, std::type_identity_t<Result> failure = {},
               Origin where = {__builtin_FILE(), __builtin_LINE()}) const noexcept {
    const NoCancellation no_cancellation;
    try {
      return body();
    } catch (const std::exception& exception) {
      report(exception, where);
    }
    return failure;
  }
  // Puts it on the core's error queue.
  void report(const std::exception& exception,
              Origin where = {__builtin_FILE(), __builtin_LINE()}) const noexcept;

  // Returns the bytes read, which are fewer than asked for only at the end.
  size_t read(OSSL_CORE_BIO* bio, std::span<uint8_t> out) const;
  // With its line end, and empty at the end.
  std::string_view read_line(OSSL_CORE_BIO* bio, std::span<char> buffer) const;
  void write(OSSL_CORE_BIO* bio, Bytes bytes) const;

  void register_object(Algorithm algorithm) const;

 private:
  void raise(Reason reason, Origin where, const char* format, ...) const noexcept;
  const char* core_parameter(const char* name) const;
  Settings read_settings() const;

  template <class Function>
  Function* upcall(int id) const {
    for (const OSSL_DISPATCH* entry = core_; entry->function_id != 0; ++entry) {
      if (entry->function_id == id) return reinterpret_cast<Function*>(entry->function);
    }
    return nullptr;
  }

  const OSSL_CORE_HANDLE* handle_;
  const OSSL_DISPATCH* core_;
  OSSL_FUNC_BIO_gets_fn* gets_;  // called for every line of every PEM file
  Release host_;
  Owned<OSSL_LIB_CTX, OSSL_LIB_CTX_free> own_library_;
  OSSL_LIB_CTX* library_ = nullptr;
  std::string settings_problem_;
  std::optional<Runtime> runtime_;
};

}  // namespace hashgrove::provider
