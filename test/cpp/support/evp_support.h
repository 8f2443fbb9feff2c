// Driving the built provider through EVP, as an application does.
#pragma once

#include <openssl/core_names.h>
#include <openssl/provider.h>

#include <deque>

#include "test/cpp/support/support.h"

namespace hashgrove::test {

using PKey = Owned<EVP_PKEY, EVP_PKEY_free>;
using KeyContext = Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;
using DigestContext = Owned<EVP_MD_CTX, EVP_MD_CTX_free>;

inline constexpr const char* kFast = "SLH-DSA-SHA2-128f";

// Empties the error queue.
std::string openssl_errors();

class ParamList {
 public:
  ParamList& bytes(const char* name, Bytes value) {
    return add(
        OSSL_PARAM_construct_octet_string(name, const_cast<uint8_t*>(value.data()), value.size()));
  }
  ParamList& number(const char* name, int value) {
    return add(OSSL_PARAM_construct_int(name, &numbers_.emplace_back(value)));
  }
  OSSL_PARAM* get() { return params_.data(); }

 private:
  ParamList& add(OSSL_PARAM param) {
    params_.insert(params_.end() - 1, param);
    return *this;
  }
  std::deque<int> numbers_;
  std::vector<OSSL_PARAM> params_{OSSL_PARAM_construct_end()};
};

// Operations return null or nothing on failure, and leave the cause on the error queue.
class Library {
 public:
  explicit Library(bool with_hashgrove = true);

  // The module that is loaded.
  static std::string& module_path();

  OSSL_LIB_CTX* get() const { return library_.get(); }
  bool loaded() const { return hashgrove_ != nullptr; }
  uint64_t counter(const std::string& name) const;
  // Over all back ends.
  uint64_t signatures() const {
    return counter("cpu-sign") + counter("cuda-sign") + counter("service-sign");
  }

  PKey generate(const std::string& algorithm, OSSL_PARAM* params = nullptr) const;
  PKey import(const std::string& algorithm, OSSL_PARAM* params) const;
  Blob sign(const PKey& key, Bytes message, OSSL_PARAM* params = nullptr) const;
  int verify(const PKey& key, Bytes message, Bytes signature, OSSL_PARAM* params = nullptr) const;

 private:
  Owned<OSSL_LIB_CTX, OSSL_LIB_CTX_free> library_{OSSL_LIB_CTX_new()};
  Owned<OSSL_PROVIDER, OSSL_PROVIDER_unload> default_;
  Owned<OSSL_PROVIDER, OSSL_PROVIDER_unload> hashgrove_;
};

Blob key_part(const PKey& key, const char* name);
size_t count_entries(const char* folder);

}  // namespace hashgrove::test
