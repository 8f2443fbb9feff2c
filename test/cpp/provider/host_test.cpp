// Life in someone else's process.

#include <sys/wait.h>

#include <csignal>

#include "test/cpp/support/evp_support.h"

namespace hashgrove::test {
namespace {

bool signs_and_verifies(const Library& library, const PKey& key) {
  const Blob message(10, 1);
  return library.verify(key, message, library.sign(key, message)) == 1;
}

TEST(Host, LoadingAndReadingKeysStartsNoThread) {
  const Blob secret = key_part(Library().generate(kFast), "priv");
  const size_t threads = count_entries("/proc/self/task");
  const Library library;
  EXPECT_TRUE(library.import(kFast, ParamList().bytes("priv", secret).get()));
  EXPECT_LE(count_entries("/proc/self/task"), threads);
}

TEST(Host, LoadsSignsAndUnloadsAThousandTimes) {
  // So that every cycle starts a thread, however busy the machine is. ThreadSanitizer starts one of
  // its own with the first, which must come before the count.
  setenv("HASHGROVE_THREADS", "2", 1);
  const auto cycle = [] {
    const Library library;
    return !library.sign(library.generate(kFast), {}).empty();
  };
  ASSERT_TRUE(cycle());
  const size_t threads = count_entries("/proc/self/task");
  const size_t descriptors = count_entries("/proc/self/fd");
  for (int round = 0; round < (quick() ? 30 : 1000); ++round)
    ASSERT_TRUE(cycle()) << openssl_errors();
  EXPECT_TRUE(eventually([&] { return count_entries("/proc/self/task") <= threads; }));
  EXPECT_EQ(count_entries("/proc/self/fd"), descriptors);
}

TEST(Host, TwoLibraryContextsAreIndependent) {
  auto first = std::make_unique<Library>();
  const Library second;
  const PKey key = second.generate(kFast);
  EXPECT_TRUE(signs_and_verifies(*first, first->generate(kFast)));
  EXPECT_EQ(second.signatures(), 0U);
  first.reset();
  EXPECT_TRUE(signs_and_verifies(second, key));
}

TEST(Host, SixtyFourThreadsShareOneKey) {
  const Library library;
  const PKey key = library.generate(kFast);
  std::atomic<int> good = 0;
  {
    std::vector<std::jthread> threads(64);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < 2; ++round) good += signs_and_verifies(library, key) ? 1 : 0;
      });
    }
  }
  EXPECT_EQ(good, 128);
  EXPECT_EQ(library.signatures(), 128U);
  EXPECT_GT(library.counter("batched-jobs"), 0U);
}

TEST(Host, ForksBeforeSigningAndWhileOthersSign) {
  const Library library;
  const PKey key = library.import(
      kFast, ParamList().bytes("priv", key_part(Library().generate(kFast), "priv")).get());
  // OpenSSL's own locks do not survive a fork, so the other threads stay out of its lookups.
  const auto signer = [&](const std::stop_token& stop, DigestContext context) {
    Blob signature(EVP_PKEY_get_size(key.get()));
    while (!stop.stop_requested()) {
      size_t size = signature.size();
      EVP_DigestSignInit_ex(context.get(), nullptr, nullptr, nullptr, nullptr, nullptr,
                            ParamList().number("deterministic", 1).get());
      EXPECT_EQ(EVP_DigestSign(context.get(), signature.data(), &size, nullptr, 0), 1);
    }
  };
  std::vector<std::jthread> others;
  for (int round = 0; round < 20; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(30);
      _exit(signs_and_verifies(library, key) && library.signatures() == 1 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
    if (round != 0) continue;
    ASSERT_TRUE(signs_and_verifies(library, key));
    for (int i = 0; i < 4; ++i) {
      DigestContext context(EVP_MD_CTX_new());
      EVP_DigestSignInit_ex(context.get(), nullptr, nullptr, library.get(), nullptr, key.get(),
                            nullptr);
      others.emplace_back(signer, std::move(context));
    }
    ASSERT_TRUE(eventually([&] { return library.signatures() > 20; }));
  }
}

TEST(Host, WithoutEntropyNothingRandomIsMade) {
  const Blob secret = key_part(Library().generate(kFast), "priv");
  const Library library;
  // The provider's generator is fetched with these properties.
  ASSERT_EQ(EVP_set_default_properties(library.get(), "provider=hashgrove"), 1);
  const PKey key = library.import(kFast, ParamList().bytes("priv", secret).get());
  EXPECT_TRUE(library.sign(key, {}).empty());
  EXPECT_CONTAINS(openssl_errors(), "random generator failed");
  EXPECT_FALSE(library.generate(kFast));
  EXPECT_CONTAINS(openssl_errors(), "random generator failed");
}

TEST(Host, KeysLiveInTheSecureHeap) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto measure = [] {
    CRYPTO_secure_malloc_init(1 << 16, 16);
    const Library library;
    library.generate(kFast);
    const size_t before = CRYPTO_secure_used();
    PKey key = library.generate(kFast);
    const bool held = CRYPTO_secure_used() >= before + 64;
    key.reset();
    _exit(held && CRYPTO_secure_used() == before ? 0 : 1);
  };
  EXPECT_EXIT(measure(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace hashgrove::test
