// Signing inside OpenSSL's async jobs.

#include "test/cpp/support/paused_signing.h"

namespace hashgrove::test {
namespace {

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

TEST_F(Async, AJobWhoseCallbackIsTakenAwayUnwindsAtOnce) {
  const PKey slow_key = library_.generate("SLH-DSA-SHAKE-256f");
  std::deque<PausedSigning> jobs;
  for (uint8_t i = 0; i < 200; ++i) {
    PausedSigning& job = jobs.emplace_back(library_, slow_key, i);
    ASYNC_WAIT_CTX_set_callback(
        job.wait.get(), [](void*) { return 1; }, nullptr);
    ASSERT_EQ(job.step(), ASYNC_PAUSE);
  }
  for (; jobs.size() > 150; jobs.pop_back()) {
    ASYNC_WAIT_CTX_set_callback(jobs.back().wait.get(), nullptr, nullptr);
    ASSERT_EQ(jobs.back().step(), ASYNC_FINISH);
    EXPECT_LE(jobs.back().result, 0);
    EXPECT_CONTAINS(openssl_errors(), "cancelled");
  }
  for (PausedSigning& job : jobs) {
    ASYNC_WAIT_CTX_set_callback(job.wait.get(), nullptr, nullptr);
    ASSERT_EQ(job.step(), ASYNC_FINISH);
  }
  ERR_clear_error();
}

TEST_F(Async, AJobThatMayNotPauseSleeps) {
  struct Trial {
    const Library& library;
    PKey key;
    size_t signature_bytes = 0;
  } trial{library_, library_.generate(quick() ? "SLH-DSA-SHAKE-256f" : "SLH-DSA-SHAKE-192s")};
  const auto body = [](void* argument) {
    Trial& own = **static_cast<Trial**>(argument);
    ASYNC_block_pause();
    own.signature_bytes = own.library.sign(own.key, {}).size();
    ASYNC_unblock_pause();
    return 1;
  };
  const auto seconds = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  };
  const Owned<ASYNC_WAIT_CTX, ASYNC_WAIT_CTX_free> wait(ASYNC_WAIT_CTX_new());
  const auto run_job = [&] {
    ASYNC_JOB* job = nullptr;
    int result = 0;
    Trial* argument = &trial;
    return ASYNC_start_job(&job, wait.get(), &result, body, static_cast<void*>(&argument),
                           sizeof(Trial*));
  };
  // The first one also pays for the self-test, the fibre and the threads.
  ASSERT_EQ(run_job(), ASYNC_FINISH);
  const double thread = seconds(CLOCK_THREAD_CPUTIME_ID);
  const double process = seconds(CLOCK_PROCESS_CPUTIME_ID);
  ASSERT_EQ(run_job(), ASYNC_FINISH);
  EXPECT_NE(trial.signature_bytes, 0U);
  EXPECT_LT(seconds(CLOCK_THREAD_CPUTIME_ID) - thread,
            0.15 * (seconds(CLOCK_PROCESS_CPUTIME_ID) - process));
}

// OpenSSL itself leaks a job that is never resumed, so these two run in processes that skip the
// leak check.
TEST_F(Async, AbandonedJobsAreDroppedAndLeaveNoDescriptor) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto abandon_some = [&] {
    const PKey slow_key = library_.generate("SLH-DSA-SHAKE-256f");
    const size_t descriptors = count_entries("/proc/self/fd");
    {
      std::deque<PausedSigning> jobs;
      for (uint8_t i = 0; i < 250; ++i) jobs.emplace_back(library_, slow_key, i).step();
    }
    // Had they stayed in the queue, this one would come after them.
    PausedSigning last(library_, slow_key, 0);
    while (last.step() == ASYNC_PAUSE) last.readable(1000);
    last.wait.reset();
    const bool dropped = last.result == 1 && library_.signatures() < 125;
    _exit(dropped && count_entries("/proc/self/fd") == descriptors ? 0 : 1);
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
