// The C API's key objects and watches, and the hosts that it must suit.

#include <filesystem>
#include <set>
#include <thread>

#include "provider/api/hashgrove.h"
#include "test/cpp/support/records.h"

namespace hashgrove::test {
namespace {

constexpr const char* kPure = "SLH-DSA-SHA2-128f";
constexpr const char* kLms = "LMS_SHA256_M32_H5/LMOTS_SHA256_N32_W2";
constexpr uint8_t kText[] = {'t', 'e', 'x', 't'};

using ApiKey = Owned<hashgrove_key, hashgrove_key_free>;

#define EXPECT_OK(call) EXPECT_EQ(call, HASHGROVE_OK) << hashgrove_last_error()

class CApiKeys : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    open();
  }
  void TearDown() override {
    hashgrove_close(engine_);
    std::filesystem::remove_all(folder_);
  }

  void open() {
    const char* settings[] = {"backend", "cpu", "threads", "2", "keys", folder_.c_str(), nullptr};
    EXPECT_OK(hashgrove_open(settings, &engine_));
  }

  ApiKey generate(const char* algorithm, unsigned flags = 0) {
    hashgrove_key* key = nullptr;
    EXPECT_OK(hashgrove_key_generate(engine_, algorithm, flags, nullptr, &key));
    return ApiKey(key);
  }

  static Blob save(const ApiKey& key, hashgrove_part part, hashgrove_format format,
                   const char* password = nullptr) {
    Blob out(HASHGROVE_MAX_SAVED_KEY);
    size_t size = out.size();
    EXPECT_OK(hashgrove_key_save(key.get(), part, format, password,
                                 password != nullptr ? strlen(password) : 0, out.data(), &size));
    out.resize(size);
    return out;
  }

  static ApiKey load(hashgrove_part part, const Blob& file, const char* password = nullptr,
                     hashgrove_result expected = HASHGROVE_OK) {
    hashgrove_key* key = nullptr;
    EXPECT_EQ(hashgrove_key_load(part, file.data(), file.size(), password,
                                 password != nullptr ? strlen(password) : 0, &key),
              expected)
        << hashgrove_last_error();
    return ApiKey(key);
  }

  Blob sign(const ApiKey& key, hashgrove_result expected = HASHGROVE_OK, unsigned flags = 0) {
    Blob signature(hashgrove_key_signature_size(key.get()), 0xff);
    hashgrove_sign_item item{nullptr, kText, sizeof kText, nullptr, 0, signature.data(), {}};
    EXPECT_EQ(hashgrove_key_sign(engine_, key.get(), flags, &item, 1, nullptr), expected)
        << hashgrove_last_error();
    EXPECT_EQ(item.result, expected);
    EXPECT_EQ(signature == Blob(signature.size()), expected != HASHGROVE_OK);
    return signature;
  }

  hashgrove_result verify(const ApiKey& key, const Blob& signature, Bytes message = kText) {
    hashgrove_verify_item item{nullptr, message.data(),   message.size(),   nullptr,
                               0,       signature.data(), signature.size(), {}};
    return hashgrove_key_verify(engine_, key.get(), 0, &item, 1, nullptr);
  }

  void use_each_kind_of_key() {
    for (const auto& [algorithm, flags] : {std::pair{kPure, 0U},
                                           {"SLH-DSA-SHAKE-128f-WITH-SHAKE128", 0U},
                                           {kPure, HASHGROVE_HELD},
                                           {kLms, HASHGROVE_HELD},
                                           {kLms, 0U}}) {
      const ApiKey made = generate(algorithm, flags);
      const char* word = flags == HASHGROVE_HELD ? nullptr : "word";
      const ApiKey key =
          load(HASHGROVE_PRIVATE, save(made, HASHGROVE_PRIVATE, HASHGROVE_PEM, word), word);
      ASSERT_STREQ(hashgrove_key_algorithm(key.get()), algorithm);
      EXPECT_EQ(hashgrove_key_is_held(key.get()) != 0, flags != 0);
      const ApiKey verifier = load(HASHGROVE_PUBLIC, save(made, HASHGROVE_PUBLIC, HASHGROVE_DER));
      const Blob signature = sign(key);
      EXPECT_OK(verify(verifier, signature));
      EXPECT_EQ(verify(verifier, signature, {}), HASHGROVE_BAD_SIGNATURE);
      sign(verifier, HASHGROVE_INVALID_KEY);
    }
  }

  template <class Body>
  static void on_a_small_stack(Body body) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
#ifndef HASHGROVE_INSTRUMENTED
    pthread_attr_setstacksize(&attributes, 32 << 10);
#endif
    pthread_t thread{};
    const auto start = [](void* known) -> void* {
      (*static_cast<Body*>(known))();
      return nullptr;
    };
    ASSERT_EQ(pthread_create(&thread, &attributes, start, &body), 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
  }

  std::string folder_ = testing::TempDir() + "hashgrove-XXXXXX";
  hashgrove_engine* engine_ = nullptr;
};

// The cancellation is pending throughout, so any unguarded system call would act on it.
TEST_F(CApiKeys, EachKindWorksOnASmallStackUnderCancellation) {
  bool finished = false;
  on_a_small_stack([&] {
    pthread_cancel(pthread_self());
    hashgrove_close(engine_);
    open();
    use_each_kind_of_key();
    hashgrove_close(std::exchange(engine_, nullptr));
    finished = true;
    int before = PTHREAD_CANCEL_DISABLE;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
    EXPECT_EQ(before, PTHREAD_CANCEL_ENABLE);
  });
  EXPECT_TRUE(finished);
}

TEST_F(CApiKeys, SignsAsItsBytesDo) {
  const ApiKey key = generate("sha2-128F");
  const Blob raw = save(key, HASHGROVE_PRIVATE, HASHGROVE_RAW);
  Blob signature(hashgrove_signature_size(HASHGROVE_SHA2_128F));
  hashgrove_sign_item item{raw.data(), kText, sizeof kText, nullptr, 0, signature.data(), {}};
  EXPECT_OK(hashgrove_sign(engine_, HASHGROVE_SHA2_128F, HASHGROVE_DETERMINISTIC, &item, 1));
  EXPECT_EQ(sign(key, HASHGROVE_OK, HASHGROVE_DETERMINISTIC), signature);
  EXPECT_EQ(hashgrove_key_sign(engine_, key.get(), 0, &item, 1, nullptr),
            HASHGROVE_INVALID_ARGUMENT);
  EXPECT_CONTAINS(hashgrove_last_error(), "a key of its own");
}

TEST_F(CApiKeys, CallsEachFailureByItsName) {
  const ApiKey key = generate(kPure);
  const Blob sealed = save(key, HASHGROVE_PRIVATE, HASHGROVE_DER, "word");
  load(HASHGROVE_PRIVATE, sealed, nullptr, HASHGROVE_WRONG_PASSWORD);
  // Some wrong passwords give valid padding.
  for (int i = 0; i < (quick() ? 3 : 300); ++i)
    load(HASHGROVE_PRIVATE, sealed, std::to_string(i).c_str(), HASHGROVE_WRONG_PASSWORD);
  EXPECT_EQ(ERR_peek_error(), 0U);
  const Blob plain = save(key, HASHGROVE_PRIVATE, HASHGROVE_DER);
  for (size_t size = 0; size < plain.size(); ++size)
    load(HASHGROVE_PRIVATE, Blob(plain.data(), &plain[size]), nullptr, HASHGROVE_INVALID_KEY);
  sign(key, HASHGROVE_INVALID_ARGUMENT, HASHGROVE_DIGEST);
  sign(key, HASHGROVE_INVALID_ARGUMENT, 1U << 20);

  uint8_t little[8];
  size_t size = sizeof little;
  EXPECT_EQ(
      hashgrove_key_save(key.get(), HASHGROVE_PUBLIC, HASHGROVE_DER, nullptr, 0, little, &size),
      HASHGROVE_INVALID_ARGUMENT);
  EXPECT_CONTAINS(hashgrove_last_error(), "takes 50 bytes");

  const ApiKey stateful = generate(kLms);
  for (int i = 0; i < 32; ++i) sign(stateful);
  EXPECT_STREQ(hashgrove_last_error(), "");
  sign(stateful, HASHGROVE_KEY_SPENT);
  const ApiKey held = generate(kPure, HASHGROVE_HELD);
  std::filesystem::remove_all(folder_);
  sign(held, HASHGROVE_UNKNOWN_KEY);

  std::set<std::string> texts;
  for (int result = 0; result <= HASHGROVE_SYSTEM_FAILED + 1; ++result)
    EXPECT_TRUE(texts.insert(hashgrove_result_text(static_cast<hashgrove_result>(result))).second);
}

TEST_F(CApiKeys, VerifiesTheStatefulKnownAnswers) {
  const std::string path = vectors_path("stateful-answers.jsonl");
  if (!std::filesystem::exists(path)) GTEST_SKIP() << path << " is not there";
  size_t checked = 0;
  for (const nlohmann::json& record : read_records(path)) {
    if (record["op"] != "verify" || (quick() && checked == 4)) continue;
    const Blob raw = from_hex(record["pk"]);
    hashgrove_key* key = nullptr;
    EXPECT_OK(hashgrove_key_import(record["scheme"].get<std::string>().c_str(), HASHGROVE_PUBLIC,
                                   raw.data(), raw.size(), &key));
    EXPECT_EQ(verify(ApiKey(key), from_hex(record["signature"]), from_hex(record["message"])),
              record["valid"] ? HASHGROVE_OK : HASHGROVE_BAD_SIGNATURE)
        << record["set"];
    ++checked;
  }
  EXPECT_GT(checked, 0U);
}

TEST_F(CApiKeys, AWatchFollowsAndStopsABatch) {
  constexpr size_t kCount = 2000;
  const ApiKey key = generate(kPure);
  const size_t size = hashgrove_key_signature_size(key.get());
  Blob signatures(kCount * size, 0xff);
  std::vector<hashgrove_sign_item> items(kCount);
  for (size_t i = 0; i < kCount; ++i) items[i].signature = &signatures[i * size];

  hashgrove_watch watch{};
  std::thread watcher([&] {
    double done = 0;
    while (done == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      __atomic_load(&watch.done, &done, __ATOMIC_RELAXED);
    }
    __atomic_store_n(&watch.stop, 1, __ATOMIC_RELAXED);
  });
  EXPECT_EQ(hashgrove_key_sign(engine_, key.get(), 0, items.data(), kCount, &watch),
            HASHGROVE_CANCELLED);
  watcher.join();
  size_t made = 0;
  for (const hashgrove_sign_item& item : items) {
    const Blob signature(item.signature, item.signature + size);
    if (item.result == HASHGROVE_OK) {
      EXPECT_OK(verify(key, signature, {}));
      ++made;
    } else {
      ASSERT_EQ(item.result, HASHGROVE_CANCELLED);
      ASSERT_EQ(signature, Blob(size));
    }
  }
  EXPECT_GT(made, 0U);

  hashgrove_key* none = nullptr;
  EXPECT_EQ(hashgrove_key_generate(engine_, kLms, 0, &watch, &none), HASHGROVE_CANCELLED);
  EXPECT_EQ(none, nullptr);
}

}  // namespace
}  // namespace hashgrove::test
