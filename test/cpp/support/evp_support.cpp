#include "test/cpp/support/evp_support.h"

#include <filesystem>

#include "provider/config/installation.h"

namespace hashgrove::test {

std::string openssl_errors() {
  std::string text;
  ERR_print_errors_cb(
      [](const char* line, size_t size, void* out) {
        static_cast<std::string*>(out)->append(line, size);
        return 1;
      },
      &text);
  return text;
}

std::string& Library::module_path() {
  static std::string path = find_installed(kProviderModule);
  return path;
}

Library::Library(bool with_hashgrove) : default_(OSSL_PROVIDER_load(get(), "default")) {
  if (!with_hashgrove) return;
  hashgrove_.reset(OSSL_PROVIDER_load(get(), module_path().c_str()));
  EVP_set_default_properties(get(), "?provider=hashgrove");
}

uint64_t Library::counter(const std::string& name) const {
  uint64_t count = 0;
  OSSL_PARAM request[] = {OSSL_PARAM_construct_uint64(name.c_str(), &count), OSSL_PARAM_END};
  EXPECT_EQ(OSSL_PROVIDER_get_params(hashgrove_.get(), request), 1);
  EXPECT_TRUE(OSSL_PARAM_modified(request)) << name;
  return count;
}

PKey Library::generate(const std::string& algorithm, OSSL_PARAM* params) const {
  const KeyContext context(EVP_PKEY_CTX_new_from_name(get(), algorithm.c_str(), nullptr));
  EVP_PKEY* key = nullptr;
  if (context && EVP_PKEY_keygen_init(context.get()) > 0 &&
      (params == nullptr || EVP_PKEY_CTX_set_params(context.get(), params) > 0)) {
    EVP_PKEY_generate(context.get(), &key);
  }
  return PKey(key);
}

PKey Library::import(const std::string& algorithm, OSSL_PARAM* params) const {
  const KeyContext context(EVP_PKEY_CTX_new_from_name(get(), algorithm.c_str(), nullptr));
  EVP_PKEY* key = nullptr;
  const bool imported = context && EVP_PKEY_fromdata_init(context.get()) > 0 &&
                        EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_KEYPAIR, params) > 0;
  PKey owned(key);
  return imported ? std::move(owned) : nullptr;
}

Blob Library::sign(const PKey& key, Bytes message, OSSL_PARAM* params) const {
  const DigestContext context(EVP_MD_CTX_new());
  size_t size = 0;
  if (!context || !key ||
      EVP_DigestSignInit_ex(context.get(), nullptr, nullptr, get(), nullptr, key.get(), params) <=
          0 ||
      EVP_DigestSign(context.get(), nullptr, &size, message.data(), message.size()) <= 0) {
    return {};
  }
  Blob signature(size);
  return EVP_DigestSign(context.get(), signature.data(), &size, message.data(), message.size()) > 0
             ? signature
             : Blob();
}

int Library::verify(const PKey& key, Bytes message, Bytes signature, OSSL_PARAM* params) const {
  const DigestContext context(EVP_MD_CTX_new());
  if (!context || EVP_DigestVerifyInit_ex(context.get(), nullptr, nullptr, get(), nullptr,
                                          key.get(), params) <= 0)
    return -1;
  return EVP_DigestVerify(context.get(), signature.data(), signature.size(), message.data(),
                          message.size());
}

Blob key_part(const PKey& key, const char* name) {
  Blob bytes(4 * kMaxN);
  size_t size = 0;
  bytes.resize(
      EVP_PKEY_get_octet_string_param(key.get(), name, bytes.data(), bytes.size(), &size) > 0 ? size
                                                                                              : 0);
  return bytes;
}

size_t count_entries(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder),
                       std::filesystem::directory_iterator());
}

}  // namespace hashgrove::test
