// Signing inside OpenSSL's async jobs.

#include <openssl/async.h>
#include <poll.h>

#include "test/cpp/support/evp_support.h"

namespace hashgrove::test {
namespace {

class PausedSigning {
 public:
  PausedSigning(const Library& library, const PKey& key, uint8_t number)
      : message(1, number), signature(EVP_PKEY_get_size(key.get())) {
    EVP_DigestSignInit_ex(context_.get(), nullptr, nullptr, library.get(), nullptr, key.get(),
                          nullptr);
  }

  int step() {
    const auto body = [](void* argument) {
      PausedSigning& self = **static_cast<PausedSigning**>(argument);
      size_t size = self.signature.size();
      return EVP_DigestSign(self.context_.get(), self.signature.data(), &size, self.message.data(),
                            1);
    };
    PausedSigning* self = this;
    return ASYNC_start_job(&job_, wait.get(), &result, body, static_cast<void*>(&self),
                           sizeof(PausedSigning*));
  }

  bool readable(int milliseconds) const {
    pollfd event{-1, POLLIN, 0};
    size_t count = 0;
    ASYNC_WAIT_CTX_get_all_fds(wait.get(), &event.fd, &count);
    return poll(&event, 1, milliseconds) == 1;
  }

  Owned<ASYNC_WAIT_CTX, ASYNC_WAIT_CTX_free> wait{ASYNC_WAIT_CTX_new()};
  Blob message;
  Blob signature;
  int result = 0;

 private:
  DigestContext context_{EVP_MD_CTX_new()};
  ASYNC_JOB* job_ = nullptr;
};

class Async : public testing::Test {
 protected:
  ~Async() override { ASYNC_cleanup_thread(); }

  Library library_;
  PKey keys_[2] = {library_.generate(kFast), library_.generate("SLH-DSA-SHAKE-128f")};
};

TEST_F(Async, ManyJobsPauseAndWakeThroughTheirDescriptors) {
  std::deque<PausedSigning> jobs;
  for (uint8_t i = 0; i < 40; ++i)
    ASSERT_EQ(jobs.emplace_back(library_, keys_[i % 2], i).step(), ASYNC_PAUSE);
  for (PausedSigning& job : jobs) {
    ASSERT_TRUE(job.readable(60'000));
    ASSERT_EQ(job.step(), ASYNC_FINISH);
    EXPECT_FALSE(job.readable(0));
    EXPECT_EQ(library_.verify(keys_[job.message[0] % 2], job.message, job.signature), 1);
  }
  EXPECT_EQ(library_.signatures(), 40U);
}

TEST_F(Async, TheCallbackRunsOnceAndEarlyResumptionsPauseAgain) {
  PausedSigning job(library_, keys_[1], 0);
  std::atomic<int> calls = 0;
  ASYNC_WAIT_CTX_set_callback(
      job.wait.get(), [](void* count) { return ++*static_cast<std::atomic<int>*>(count); }, &calls);
  ASSERT_EQ(job.step(), ASYNC_PAUSE);
  EXPECT_EQ(ASYNC_WAIT_CTX_get_status(job.wait.get()), ASYNC_STATUS_OK);
  while (job.step() == ASYNC_PAUSE) std::this_thread::yield();
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(library_.verify(keys_[1], job.message, job.signature), 1);
}

TEST_F(Async, AFailureReachesTheJob) {
  Blob secret = key_part(keys_[0], "priv");
  secret[0] ^= 1;
  PausedSigning job(library_, library_.import(kFast, ParamList().bytes("priv", secret).get()), 0);
  while (job.step() == ASYNC_PAUSE) job.readable(1000);
  EXPECT_LE(job.result, 0);
  EXPECT_CONTAINS(openssl_errors(), "does not give its public root");
  EXPECT_EQ(job.signature, Blob(job.signature.size()));
}

// OpenSSL itself leaks a job that is never resumed, so these two run in processes that skip the
// leak check.
TEST_F(Async, AbandonedJobsLeaveNoDescriptorAndTouchNoFreedMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto abandon_some = [&] {
    library_.sign(keys_[0], {});
    const size_t descriptors = count_entries("/proc/self/fd");
    for (uint8_t i = 0; i < 20; ++i) PausedSigning(library_, keys_[0], i).step();
    _exit(eventually([&] {
      return library_.signatures() == 21 && count_entries("/proc/self/fd") <= descriptors;
    })
              ? 0
              : 1);
  };
  EXPECT_EXIT(abandon_some(), testing::ExitedWithCode(0), "");
}

TEST_F(Async, ExitingWithJobsPendingIsSafe) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave = [&] {
    std::deque<PausedSigning> jobs;
    for (uint8_t i = 0; i < 100; ++i) jobs.emplace_back(library_, keys_[1], i).step();
    std::exit(7);
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace hashgrove::test
