// The known-answer test of message hashing, against a libcrypto whose SHA-256 is wrong.

#include <openssl/core_dispatch.h>

#include "test/cpp/support/evp_support.h"

namespace hashgrove::test {
namespace {

template <class Function>
OSSL_DISPATCH entry(int number, Function* function) {
  return {number, reinterpret_cast<void (*)()>(function)};
}

const OSSL_ALGORITHM* constant_sha256(void*, int operation, int* no_cache) {
  static int state = 0;
  static const OSSL_DISPATCH kFunctions[] = {
      entry(
          OSSL_FUNC_DIGEST_NEWCTX, +[](void*) -> void* { return &state; }),
      entry(
          OSSL_FUNC_DIGEST_FREECTX, +[](void*) {}),
      entry(
          OSSL_FUNC_DIGEST_INIT, +[](void*, const OSSL_PARAM*) { return 1; }),
      entry(
          OSSL_FUNC_DIGEST_UPDATE, +[](void*, const uint8_t*, size_t) { return 1; }),
      entry(
          OSSL_FUNC_DIGEST_FINAL,
          +[](void*, uint8_t* out, size_t* size, size_t) {
            std::fill_n(out, *size = 32, 0);
            return 1;
          }),
      entry(
          OSSL_FUNC_DIGEST_GET_PARAMS,
          +[](OSSL_PARAM* params) {
            return OSSL_PARAM_set_size_t(OSSL_PARAM_locate(params, OSSL_DIGEST_PARAM_SIZE), 32);
          }),
      {}};
  static const OSSL_ALGORITHM kDigests[] = {
      {"SHA2-256:SHA256", "provider=faulty", kFunctions, nullptr}, {}};
  *no_cache = 0;
  return operation == OSSL_OP_DIGEST ? kDigests : nullptr;
}

int start_faulty(const OSSL_CORE_HANDLE*, const OSSL_DISPATCH*, const OSSL_DISPATCH** out, void**) {
  static const OSSL_DISPATCH kFunctions[] = {
      entry(OSSL_FUNC_PROVIDER_QUERY_OPERATION, constant_sha256), {}};
  *out = kFunctions;
  return 1;
}

TEST(MessageHashing, AWrongHashNeitherSignsNorVerifies) {
  const Blob secret = key_part(Library().generate(kFast), "priv");
  const Library library;
  ASSERT_EQ(OSSL_PROVIDER_add_builtin(library.get(), "faulty", start_faulty), 1);
  const Owned<OSSL_PROVIDER, OSSL_PROVIDER_unload> faulty(
      OSSL_PROVIDER_load(library.get(), "faulty"));
  ASSERT_EQ(EVP_set_default_properties(library.get(), "?provider=faulty,?hashgrove.preferred=yes"),
            1);
  const PKey key = library.import(kFast, ParamList().bytes("priv", secret).get());
  EXPECT_TRUE(library.sign(key, {}, ParamList().number("deterministic", 1).get()).empty());
  EXPECT_CONTAINS(openssl_errors(), "message hashing: it failed its known-answer test");
  EXPECT_LT(library.verify(key, {}, Blob(set(kFast).signature_bytes())), 0);
  EXPECT_EQ(library.signatures(), 0U);
}

}  // namespace
}  // namespace hashgrove::test
