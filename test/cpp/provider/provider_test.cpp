// The provider's keys and signatures, through EVP.

#include <openssl/pem.h>

#include "test/cpp/support/evp_support.h"
#include "test/cpp/support/records.h"

namespace hashgrove::test {
namespace {

class Provider : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(key_) << openssl_errors(); }

  Library library_;
  PKey key_ = library_.generate(kFast);
  Blob message_ = Blob(100, 3);
};

TEST_F(Provider, GivesStockOpenSslsBytesForRandomInputs) {
  const Library stock(false);
  if (!stock.generate(kFast)) GTEST_SKIP() << "stock SLH-DSA needs OpenSSL 3.5";
  std::mt19937_64 random(1);
  for (const Params* params : sets_to_test()) {
    SCOPED_TRACE(params->name);
    const Blob seed = random_bytes(random, params->seed_bytes());
    const PKey ours = library_.generate(params->name, ParamList().bytes("seed", seed).get());
    const PKey theirs = stock.generate(params->name, ParamList().bytes("seed", seed).get());
    EXPECT_EQ(key_part(ours, "priv"), key_part(theirs, "priv"));
    EXPECT_EQ(EVP_PKEY_eq(ours.get(), theirs.get()), 1);
    for (const char* name : {"bits", "security-bits", "max-size", "security-category"}) {
      int mine = -1;
      int other = 0;
      EXPECT_EQ(EVP_PKEY_get_int_param(ours.get(), name, &mine), 1);
      EXPECT_TRUE(EVP_PKEY_get_int_param(theirs.get(), name, &other) == 0 || mine == other) << name;
    }
    for (int round = 0; round < (params->tree_height > 4 ? 1 : 4); ++round) {
      const Blob message = random_bytes(random, 1 + random() % 400);
      const Blob context = random_bytes(random, 1 + random() % 255);
      const Blob entropy = random_bytes(random, params->n);
      ParamList options;
      options.bytes("context-string", context)
          .number("deterministic", 1)
          .number("message-encoding", round < 2 ? 1 : 0);
      if (round % 2 == 0) options.bytes("test-entropy", entropy);
      // Each provider is given the other's key.
      const Blob signature = library_.sign(theirs, message, options.get());
      EXPECT_TRUE(signature == stock.sign(ours, message, options.get())) << openssl_errors();
      EXPECT_EQ(library_.verify(theirs, message, signature, options.get()), 1);
    }
  }
  EXPECT_GE(library_.signatures(), sets_to_test().size());
}

TEST_F(Provider, HoldsThePreHashRecordsThroughThePreHashAlgorithms) {
  const auto records = read_records(vectors_path("known-answers.jsonl"));
  if (records.empty()) GTEST_SKIP() << "the public vectors are not there";
  for (const nlohmann::json& record : records) {
    const Algorithm algorithm{kSetCount + set_index(set(record["set"].get<std::string>().c_str()))};
    if (!record.value("mode", "").starts_with("prehash") ||
        (quick() && algorithm.params().tree_height > 4))
      continue;
    const PKey key =
        library_.import(algorithm.name(), ParamList().bytes("priv", from_hex(record["sk"])).get());
    const Blob context = from_hex(record["context"]);
    const Blob entropy = from_hex(record["randomizer"].is_null() ? "" : record["randomizer"]);
    ParamList options;
    options.bytes("context-string", context).number("deterministic", 1);
    if (!entropy.empty()) options.bytes("test-entropy", entropy);
    EXPECT_EQ(sha256_hex(library_.sign(key, from_hex(record["message"]), options.get())),
              record["signature_sha256"].get<std::string>());
  }
  EXPECT_EQ(library_.signatures(), quick() ? 8U : 24U);
}

TEST_F(Provider, PureAndPreHashNeverPassForEachOther) {
  const PKey twin = library_.import("SLH-DSA-SHA2-128f-WITH-SHA256",
                                    ParamList().bytes("priv", key_part(key_, "priv")).get());
  EXPECT_EQ(library_.verify(twin, message_, library_.sign(twin, message_)), 1);
  EXPECT_EQ(library_.verify(twin, message_, library_.sign(key_, message_)), 0);
  EXPECT_EQ(library_.verify(key_, message_, library_.sign(twin, message_)), 0);
  EXPECT_NE(EVP_PKEY_eq(key_.get(), twin.get()), 1);
  EXPECT_TRUE(
      library_.sign(twin, message_, ParamList().number("message-encoding", 0).get()).empty());
  EXPECT_CONTAINS(openssl_errors(), "takes no raw message");
}

TEST_F(Provider, HedgesUnlessToldNotTo) {
  EXPECT_FALSE(library_.sign(key_, message_) == library_.sign(key_, message_));
  EXPECT_TRUE(library_.sign(key_, message_, ParamList().number("deterministic", 1).get()) ==
              library_.sign(key_, message_, ParamList().number("deterministic", 1).get()));
  EXPECT_EQ(library_.signatures(), 4U);
}

TEST_F(Provider, TakesEmptyMessagesAndContextsAsNull) {
  const Blob signature = library_.sign(key_, {}, ParamList().bytes("context-string", {}).get());
  EXPECT_EQ(library_.verify(key_, Bytes(message_).first(0), signature), 1);
  EXPECT_EQ(
      library_.verify(key_, {}, signature, ParamList().bytes("context-string", Blob(1)).get()), 0);
}

TEST_F(Provider, SignsPiecesAsTheWholeAndCopiesContexts) {
  const Blob body(3 << 20, 5);
  for (const char* algorithm : {kFast, "SLH-DSA-SHAKE-128f-WITH-SHAKE128"}) {
    const PKey key = library_.generate(algorithm);
    const DigestContext first(EVP_MD_CTX_new());
    const DigestContext second(EVP_MD_CTX_new());
    ASSERT_EQ(EVP_DigestSignInit_ex(first.get(), nullptr, nullptr, library_.get(), nullptr,
                                    key.get(), nullptr),
              1);
    for (size_t done = 0; done < body.size() - 4096; done += 4096)
      EVP_DigestSignUpdate(first.get(), &body[done], 4096);
    ASSERT_EQ(EVP_MD_CTX_copy_ex(second.get(), first.get()), 1);
    EVP_DigestSignUpdate(second.get(), body.data(), 4096);
    for (const auto& [context, length] :
         {std::pair(first.get(), body.size() - 4096), std::pair(second.get(), body.size())}) {
      Blob signature(EVP_PKEY_get_size(key.get()));
      size_t size = signature.size();
      ASSERT_EQ(EVP_DigestSignFinal(context, signature.data(), &size), 1);
      EXPECT_EQ(library_.verify(key, Bytes(body).first(length), signature), 1);
    }
  }
}

TEST_F(Provider, RefusesToBufferPastItsLimit) {
  const DigestContext context(EVP_MD_CTX_new());
  ASSERT_EQ(EVP_DigestSignInit_ex(context.get(), nullptr, nullptr, library_.get(), nullptr,
                                  key_.get(), nullptr),
            1);
  // It refuses by the length, before it reads a byte.
  EXPECT_LE(EVP_DigestSignUpdate(context.get(), message_.data(), (size_t{4} << 30) + 1), 0);
  EXPECT_CONTAINS(openssl_errors(), "at most 4 GiB");
  Blob signature(EVP_PKEY_get_size(key_.get()));
  size_t size = signature.size();
  EXPECT_LE(EVP_DigestSignFinal(context.get(), signature.data(), &size), 0);
  EXPECT_CONTAINS(openssl_errors(), "message too long");
}

TEST_F(Provider, NamesTheCauseOfBadInput) {
  const auto cause = [](bool failed) { return failed ? openssl_errors() : "it succeeded"; };
  Blob secret = key_part(key_, "priv");
  EXPECT_CONTAINS(
      cause(library_.sign(key_, message_, ParamList().bytes("context-string", Blob(256)).get())
                .empty()),
      "longer than 255");
  EXPECT_CONTAINS(
      cause(
          library_.sign(key_, message_, ParamList().bytes("test-entropy", Blob(15)).get()).empty()),
      "16 bytes");
  EXPECT_CONTAINS(cause(!library_.generate(kFast, ParamList().bytes("seed", Blob(47)).get())),
                  "48 bytes");
  EXPECT_CONTAINS(cause(!library_.import(kFast, ParamList().bytes("priv", Blob(63)).get())),
                  "64 bytes, not 63");
  EXPECT_CONTAINS(cause(!library_.import(
                      kFast, ParamList().bytes("priv", secret).bytes("pub", Blob(32)).get())),
                  "differs");
  const PKey open = library_.import(kFast, ParamList().bytes("pub", key_part(key_, "pub")).get());
  EXPECT_CONTAINS(cause(library_.sign(open, message_).empty()), "not a private key");

  const DigestContext context(EVP_MD_CTX_new());
  Blob signature(EVP_PKEY_get_size(key_.get()) - 1);
  size_t size = signature.size();
  EVP_DigestSignInit_ex(context.get(), nullptr, nullptr, library_.get(), nullptr, key_.get(),
                        nullptr);
  EXPECT_CONTAINS(cause(EVP_DigestSign(context.get(), signature.data(), &size, nullptr, 0) <= 0),
                  "buffer too small");

  secret[0] ^= 1;
  const PKey damaged = library_.import(kFast, ParamList().bytes("priv", secret).get());
  EXPECT_CONTAINS(cause(library_.sign(damaged, message_).empty()), "does not give its public root");
  const KeyContext checker(EVP_PKEY_CTX_new_from_pkey(library_.get(), damaged.get(), nullptr));
  EXPECT_CONTAINS(cause(EVP_PKEY_check(checker.get()) <= 0), "does not give its public root");
  EXPECT_EQ(library_.signatures(), 0U);
}

TEST_F(Provider, ASignatureOfTheWrongLengthSimplyFails) {
  Blob signature = library_.sign(key_, message_);
  signature.push_back(0);
  for (const size_t size : {size_t{0}, signature.size() - 2, signature.size()}) {
    EXPECT_EQ(library_.verify(key_, message_, Bytes(signature).first(size)), 0);
  }
  EXPECT_EQ(openssl_errors().find("hashgrove.so"), std::string::npos);
}

TEST_F(Provider, ImportsAPrivateKeyInHalves) {
  const Blob secret = key_part(key_, "priv");
  const PKey joined = library_.import(kFast, ParamList()
                                                 .bytes("priv", Bytes(secret).first(32))
                                                 .bytes("pub", Bytes(secret).last(32))
                                                 .get());
  EXPECT_EQ(key_part(joined, "priv"), secret);
  EXPECT_EQ(key_part(PKey(EVP_PKEY_dup(joined.get())), "priv"), secret);
}

TEST_F(Provider, DecodersLeaveOtherKeysAndTheErrorQueueAlone) {
  for (const PKey& key : {PKey(EVP_PKEY_Q_keygen(library_.get(), nullptr, "EC", "P-256")),
                          library_.generate("ED25519"),
                          PKey(EVP_PKEY_Q_keygen(library_.get(), nullptr, "RSA", size_t{1024})),
                          library_.generate(kFast)}) {
    const Owned<BIO, BIO_free> pem(BIO_new(BIO_s_mem()));
    ASSERT_EQ(PEM_write_bio_PrivateKey_ex(pem.get(), key.get(), nullptr, nullptr, 0, nullptr,
                                          nullptr, library_.get(), nullptr),
              1);
    const PKey loaded(
        PEM_read_bio_PrivateKey_ex(pem.get(), nullptr, nullptr, nullptr, library_.get(), nullptr));
    ASSERT_TRUE(loaded) << openssl_errors();
    EXPECT_EQ(EVP_PKEY_eq(key.get(), loaded.get()), 1);
    EXPECT_EQ(EVP_PKEY_get0_provider(key.get()), EVP_PKEY_get0_provider(loaded.get()));
    EXPECT_EQ(openssl_errors(), "");
  }
}

}  // namespace
}  // namespace hashgrove::test
