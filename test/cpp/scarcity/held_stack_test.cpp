// Held and tall keys on a host's small stack.

#include <openssl/pem.h>

#include <filesystem>

#include "test/cpp/support/evp_support.h"

namespace hashgrove::test {
namespace {

void use_held_keys() {
  const Library library;
  for (const auto& [algorithm, set] : {std::pair("XMSS", "XMSS-SHA2_10_256"),
                                       std::pair("HSS", "LMS_SHAKE_M32_H5/LMOTS_SHAKE_N32_W1")}) {
    OSSL_PARAM params[] = {OSSL_PARAM_construct_utf8_string("set", const_cast<char*>(set), 0),
                           OSSL_PARAM_END};
    const PKey made = library.generate(algorithm, params);
    ASSERT_TRUE(made) << openssl_errors();
    const Owned<BIO, BIO_free> pem(BIO_new(BIO_s_mem()));
    ASSERT_EQ(PEM_write_bio_PrivateKey_ex(pem.get(), made.get(), nullptr, nullptr, 0, nullptr,
                                          nullptr, library.get(), nullptr),
              1);
    const PKey read(
        PEM_read_bio_PrivateKey_ex(pem.get(), nullptr, nullptr, nullptr, library.get(), nullptr));
    EXPECT_EQ(library.verify(made, {}, library.sign(read, {})), 1) << openssl_errors();
  }
}

TEST(HeldKeys, FitASmallStack) {
  const std::string store = testing::TempDir() + "hashgrove-keys-" + std::to_string(getpid());
  setenv("HASHGROVE_KEYS", store.c_str(), 1);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 32 << 10);
  const auto body = [](void*) -> void* {
    use_held_keys();
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, body, nullptr), 0);
  pthread_join(thread, nullptr);
  std::filesystem::remove_all(store);
  unsetenv("HASHGROVE_KEYS");
}

}  // namespace
}  // namespace hashgrove::test
