#include "provider/api/hashgrove.h"
#include "test/cpp/support/records.h"

namespace hashgrove::test {
namespace {

constexpr hashgrove_set kSet = HASHGROVE_SHA2_128F;

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    const char* settings[] = {"threads", "3", nullptr};
    ASSERT_EQ(hashgrove_open(settings, &engine_), HASHGROVE_OK) << hashgrove_last_error();
    hashgrove_keygen_item item{nullptr, key_.data(), HASHGROVE_INTERNAL_ERROR};
    ASSERT_EQ(hashgrove_keygen(engine_, kSet, &item, 1), HASHGROVE_OK) << hashgrove_last_error();
  }
  void TearDown() override { hashgrove_close(engine_); }

  hashgrove_engine* engine_ = nullptr;
  Blob key_ = Blob(hashgrove_private_key_size(kSet));
};

TEST_F(CApi, GivesAResultForEachItem) {
  constexpr size_t kCount = 40;
  const size_t size = hashgrove_signature_size(kSet);
  const Blob text(300, 1);
  Blob damaged = key_;
  damaged[0] ^= 1;
  Blob signatures(kCount * size, 0xff);
  std::vector<hashgrove_sign_item> items(kCount);
  for (size_t i = 0; i < kCount; ++i) {
    items[i] = {
        key_.data(), i == 0 ? nullptr : text.data(), i,           i == 0 ? nullptr : text.data(),
        i,           &signatures[i * size],          HASHGROVE_OK};
  }
  items[3].private_key = damaged.data();
  items[5].context_size = 256;
  items[7].message = nullptr;
  EXPECT_EQ(hashgrove_sign(engine_, kSet, 0, items.data(), kCount), HASHGROVE_KEY_MISMATCH);
  EXPECT_CONTAINS(hashgrove_last_error(), "does not give its public root");

  std::vector<hashgrove_verify_item> claims(kCount);
  for (size_t i = 0; i < kCount; ++i) {
    const bool failed = i == 3 || i == 5 || i == 7;
    EXPECT_EQ(items[i].result, !failed  ? HASHGROVE_OK
                               : i == 3 ? HASHGROVE_KEY_MISMATCH
                                        : HASHGROVE_INVALID_ARGUMENT);
    EXPECT_EQ(Blob(&signatures[i * size], &signatures[i * size] + size) == Blob(size), failed);
    claims[i] = {&key_[32],
                 text.data(),
                 i,
                 text.data(),
                 i,
                 &signatures[i * size],
                 i == 9 ? size - 1 : size,
                 HASHGROVE_OK};
  }
  EXPECT_EQ(hashgrove_verify(engine_, kSet, 0, claims.data(), kCount), HASHGROVE_BAD_SIGNATURE);
  for (size_t i = 0; i < kCount; ++i) {
    EXPECT_EQ(claims[i].result,
              i == 3 || i == 5 || i == 7 || i == 9 ? HASHGROVE_BAD_SIGNATURE : HASHGROVE_OK)
        << i;
  }
}

TEST_F(CApi, MatchesTheProjectsKnownAnswers) {
  for (const nlohmann::json& record : read_records(source_path("test/data/answers.jsonl"))) {
    if (record["set"] != hashgrove_set_name(kSet)) continue;
    const Blob key = from_hex(record["sk"]);
    if (record["op"] == "keygen") {
      hashgrove_keygen_item item{key.data(), key_.data(), HASHGROVE_OK};
      EXPECT_EQ(hashgrove_keygen(engine_, kSet, &item, 1), HASHGROVE_OK);
      EXPECT_EQ(key_, key);
      continue;
    }
    const Blob message = from_hex(record["message"]);
    const Blob context = from_hex(record["context"]);
    Blob signature(hashgrove_signature_size(kSet));
    hashgrove_sign_item item{key.data(),     message.data(),   message.size(), context.data(),
                             context.size(), signature.data(), HASHGROVE_OK};
    EXPECT_EQ(hashgrove_sign(engine_, kSet, HASHGROVE_DETERMINISTIC, &item, 1), HASHGROVE_OK);
    EXPECT_EQ(sha256_hex(signature), record["signature_sha256"].get<std::string>());
  }
}

TEST_F(CApi, MakesDistinctRandomKeysPastItsWindow) {
  constexpr size_t kCount = 500;
  std::vector<Blob> keys(kCount, Blob(key_.size()));
  std::vector<hashgrove_keygen_item> items(kCount);
  for (size_t i = 0; i < kCount; ++i) items[i].private_key = keys[i].data();
  EXPECT_EQ(hashgrove_keygen(engine_, kSet, items.data(), kCount), HASHGROVE_OK);
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), kCount);
  uint64_t on_cpu = 0;
  uint64_t on_gpu = 0;
  EXPECT_EQ(hashgrove_counter(engine_, "cpu-keygen", &on_cpu), HASHGROVE_OK);
  EXPECT_EQ(hashgrove_counter(engine_, "cuda-keygen", &on_gpu), HASHGROVE_OK);
  EXPECT_EQ(on_cpu + on_gpu, kCount + 1);
}

TEST_F(CApi, NamesBadArguments) {
  hashgrove_keygen_item item{nullptr, key_.data(), HASHGROVE_OK};
  EXPECT_EQ(hashgrove_keygen(engine_, static_cast<hashgrove_set>(12), &item, 1),
            HASHGROVE_INVALID_ARGUMENT);
  EXPECT_EQ(item.result, HASHGROVE_INVALID_ARGUMENT);
  EXPECT_EQ(hashgrove_keygen(nullptr, kSet, &item, 1), HASHGROVE_INVALID_ARGUMENT);
  EXPECT_EQ(hashgrove_sign(engine_, kSet, 0, nullptr, 0), HASHGROVE_OK);
  EXPECT_EQ(hashgrove_signature_size(static_cast<hashgrove_set>(12)), 0U);
  const char* settings[] = {"backend", "abacus", nullptr};
  hashgrove_engine* other = nullptr;
  EXPECT_EQ(hashgrove_open(settings, &other), HASHGROVE_INVALID_SETTING);
  EXPECT_CONTAINS(hashgrove_last_error(), "auto, cpu, cuda, service");
}

}  // namespace
}  // namespace hashgrove::test
