// An OpenSSL library context of the command's own, which works whatever openssl.cnf says.
#pragma once

#include <openssl/evp.h>
#include <openssl/provider.h>

#include <string>

#include "provider/base/handles.h"

namespace hashgrove::cli {

using PKey = Owned<EVP_PKEY, EVP_PKEY_free>;
using DigestContext = Owned<EVP_MD_CTX, EVP_MD_CTX_free>;

// Throws if this installation lacks it.
std::string provider_module_path();

// Empties OpenSSL's error queue into a line of text.
std::string openssl_errors();

// One of the provider's counters, or 0.
uint64_t provider_counter(const OSSL_PROVIDER* provider, const char* name);

class PrivateLibrary {
 public:
  explicit PrivateLibrary(bool with_hashgrove);

  OSSL_LIB_CTX* get() const { return library_.get(); }
  const OSSL_PROVIDER* hashgrove() const { return hashgrove_.get(); }

 private:
  using Provider = Owned<OSSL_PROVIDER, OSSL_PROVIDER_unload>;
  Owned<OSSL_LIB_CTX, OSSL_LIB_CTX_free> library_;
  Provider default_;
  Provider hashgrove_;
};

// Makes a library context this thread's default, for the parts of OpenSSL that use no other.
class AsDefault {
 public:
  explicit AsDefault(const PrivateLibrary& library)
      : previous_(OSSL_LIB_CTX_set0_default(library.get())) {}
  AsDefault(const AsDefault&) = delete;
  AsDefault& operator=(const AsDefault&) = delete;
  ~AsDefault() { OSSL_LIB_CTX_set0_default(previous_); }

 private:
  OSSL_LIB_CTX* previous_;
};

}  // namespace hashgrove::cli
