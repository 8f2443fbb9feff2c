// The cards' queues, caches and slots, on the stand-in for the device.

#include <sys/resource.h>
#include <sys/syscall.h>

#include <filesystem>
#include <fstream>

#include "cpu/core/contract/latch.h"
#include "test/cpp/support/stand_in.h"

namespace hashgrove::test {
namespace {

using namespace std::chrono_literals;

constexpr size_t kRoomForOneSlot = size_t{57} << 20;
constexpr uint64_t kBatchesAtOnce = 4;

size_t card_threads() {
  size_t count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    count += name == "hashgrove-gpu" ? 1 : 0;
  }
  return count;
}

// Key generations that go straight to the GPU, and are awaited when this ends.
class OpenJobs {
 public:
  OpenJobs(Runtime& runtime, size_t count, Priority priority) : jobs_(count), open_(count) {
    std::vector<Job*> list;
    for (Job& job : jobs_) {
      job = {.params = &set("SHA2-128f"), .operation = Operation::keygen, .priority = priority};
      job.cancelled = &cancelled;
      job.on_done = Latch::count_down_owner;
      job.owner = &open_;
      list.push_back(&job);
    }
    runtime.engine().gpu().submit(list);
  }
  ~OpenJobs() { open_.wait(); }

  void wait(size_t at_most) { open_.wait(at_most); }
  size_t count(Status status) {
    open_.wait();
    return std::ranges::count(jobs_, status, &Job::status);
  }

  std::atomic<bool> cancelled{false};

 private:
  std::vector<Job> jobs_;
  Latch open_;
};

class Cards : public SigningOnStandIn {
 protected:
  bool reach_gate(uint64_t batches) {
    return eventually([&] { return machine_.batches_at_gate == batches; });
  }

  static bool cache_fills(Runtime& runtime) {
    return eventually([&] { return counter(runtime, "cache-unfilled") == 0; });
  }

  void expect_a_start_after(const GpuProblem& problem, const std::function<void()>& its_end) {
    Runtime runtime(stand_in_settings("auto"), nullptr);
    GpuLauncher& gpu = runtime.engine().gpu();
    start_and_settle(runtime);
    EXPECT_STREQ(gpu.describe(), problem.text);
    its_end();
    EXPECT_TRUE(eventually([&] {
      gpu.start();
      return gpu.ready();
    }));
    expect_signs(runtime);
    EXPECT_EQ(counter(runtime, "cuda-sign"), cases_.size());
  }

  static inline const NamedValues kCached = {{"gpu_cache_mib", "1"}};
};

TEST_F(Cards, ServeManyThreadsWhileTheCacheComesAndGoes) {
  machine_.card_count = 2;
  Runtime runtime(stand_in_settings("cuda", kCached), nullptr);
  const auto cases = random_cases(cpu_, set("SHA2-128f"), 12, 3, 2);
  const auto expected = run_all(cpu_, cases, Operation::sign);
  const auto caller = [&] {
    for (int round = 0; round < (quick() ? 2 : 6); ++round) {
      expect_same(run_all(runtime, cases, Operation::sign), expected);
      expect_same(run_all(runtime, expected, Operation::verify), expected);
      expect_same(run_all(runtime, cases, Operation::keygen), cases);
      expect_same(sign_each(std::array{&runtime}, cases_), expected_);
    }
  };
  {
    const std::jthread callers[] = {std::jthread(caller), std::jthread(caller),
                                    std::jthread(caller)};
    for (int round = 0; round < 10; ++round) {
      std::this_thread::sleep_for(30ms);
      runtime.engine().gpu().clear_cache();
      runtime.engine().gpu().drop_cancelled();
    }
  }
  EXPECT_GT(machine_.cards[0].jobs, 0U);
  EXPECT_GT(machine_.cards[1].jobs, 0U);
  EXPECT_EQ(counter(runtime, "cache-faults"), 0U);
}

TEST_F(Cards, KeepFewGraphsHoweverManyShapesOfBatchThereAre) {
  machine_.cards[0].memory = kRoomForOneSlot;
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  const auto lone = random_cases(cpu_, set("SHA2-128f"), 1, 1, 0);
  expect_same(run_all(runtime, lone, Operation::keygen), lone);
  EXPECT_EQ(machine_.graphs, 1) << "the self-test leaves none";
  for (const char* name : {"SHA2-128f", "SHA2-192f", "SHAKE-128f", "SHAKE-192f"}) {
    for (size_t count = 1; count <= 8; ++count) {
      const auto cases = random_cases(cpu_, set(name), count, 1, count);
      expect_same(run_all(runtime, cases, Operation::keygen), cases);
    }
  }
  EXPECT_EQ(machine_.graphs, 16);
}

TEST_F(Cards, ThreadsRetireAndComeBack) {
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  for (int round = 0; round < 2; ++round) {
    expect_signs(runtime);
    EXPECT_TRUE(eventually([] { return card_threads() == 0; }));
  }
}

TEST_F(Cards, WithNoThreadTheCpuTakesOverAndNoHostThreadCallsCuda) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto in_child = [&] {
    {
      Runtime runtime(stand_in_settings("auto", kCached), nullptr);
      start_and_settle(runtime);
      expect_signs(runtime);
      EXPECT_TRUE(eventually([] { return card_threads() == 0; }));
      const rlimit none{0, 0};
      EXPECT_TRUE((getuid() != 0 || setuid(65534) == 0) && setrlimit(RLIMIT_NPROC, &none) == 0);
      expect_signs(runtime);
      EXPECT_EQ(counter(runtime, "cpu-sign"), cases_.size());
      EXPECT_TRUE(runtime.engine().gpu().ready());
      runtime.engine().report_fault();
      EXPECT_EQ(counter(runtime, "cache-bytes"), 0U);

      Runtime later(stand_in_settings("auto"), nullptr);
      start_and_settle(later);
      EXPECT_STREQ(later.engine().gpu().describe(), kNoRoomForGpu.text);
    }
    // Past the sanitizers' last checks, which need a thread and mind one that has retired.
    syscall(SYS_exit_group, HasFailure() || machine_.misplaced_calls != 0 ? 1 : 0);
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(0), "");
}

TEST_F(Cards, RunALentJobOnItsThread) {
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  start_and_settle(runtime);
  Thread("hashgrove-serve", [&] {
    Job job{.params = &set("SHA2-128f"), .operation = Operation::keygen, .may_run_here = true};
    job.status = Status::refused;
    job.on_done = [](Job&) noexcept {};
    runtime.engine().gpu().submit(std::array{&job});
    EXPECT_EQ(job.status, Status::ok);
    EXPECT_EQ(card_threads(), 0U);
  }).join();
}

TEST_F(Cards, ANormalJobOvertakesABulkFlood) {
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  start_and_settle(runtime);
  machine_.gate(Operation::keygen);
  OpenJobs flood(runtime, 10'000, Priority::bulk);
  EXPECT_TRUE(reach_gate(kBatchesAtOnce));
  const OpenJobs lone(runtime, 1, Priority::normal);
  EXPECT_TRUE(reach_gate(kBatchesAtOnce + 1));
  EXPECT_EQ(machine_.last_size_at_gate, 1U);
  flood.cancelled = true;
  machine_.open_gate();
  flood.wait(0);
  EXPECT_TRUE(eventually([&] { return machine_.cards[0].express_jobs == 1; }));
}

TEST_F(Cards, CancelledJobsNeverStart) {
  for (const bool told : {true, false}) {
    Runtime runtime(stand_in_settings("cuda"), nullptr);
    start_and_settle(runtime);
    machine_.batches_at_gate = machine_.cards[0].jobs = 0;
    machine_.gate(Operation::keygen);
    OpenJobs jobs(runtime, 10'000, Priority::normal);
    EXPECT_TRUE(reach_gate(kBatchesAtOnce));
    const size_t started = kBatchesAtOnce * machine_.last_size_at_gate;
    jobs.cancelled = true;
    if (told) {
      runtime.engine().gpu().drop_cancelled();
      jobs.wait(started);
    }
    machine_.open_gate();
    EXPECT_EQ(jobs.count(Status::cancelled), 10'000 - started);
    EXPECT_EQ(machine_.cards[0].jobs, started);
    expect_signs(runtime);
  }
}

// A slot has room for the bodies of 737 such signatures.
TEST_F(Cards, OnlyPinnedBodiesMakeALargerBatch) {
  machine_.multiprocessors = 132;
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  start_and_settle(runtime);
  machine_.gate(Operation::verify);
  std::vector<Case> cases(2000, expected_[0]);
  for (size_t i = 0; i < 1000; ++i) cases[i].task.pinned = true;
  const std::jthread caller(
      [&] { expect_same(run_all(runtime, cases, Operation::verify), cases); });
  EXPECT_TRUE(reach_gate(3));
  EXPECT_EQ(runtime.engine().gpu().stats().largest_batch, 1000U);
  machine_.open_gate();
}

TEST_F(Cards, StoppingFinishesEveryJob) {
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  start_and_settle(runtime);
  machine_.gate(Operation::keygen);
  OpenJobs jobs(runtime, 10'000, Priority::normal);
  EXPECT_TRUE(reach_gate(kBatchesAtOnce));
  const std::jthread stopper([&] { runtime.engine().gpu().stop(); });
  EXPECT_TRUE(eventually([&] { return !runtime.engine().gpu().ready(); }));
  machine_.open_gate();
  EXPECT_GT(jobs.count(Status::unavailable), 0U);
  EXPECT_EQ(jobs.count(Status::ok) + jobs.count(Status::unavailable), 10'000U);
}

TEST_F(Cards, OneThatIsUnusableLeavesTheOthersInService) {
  machine_.card_count = 3;
  machine_.cards[0].answers = false;
  machine_.cards[1].miscounts_from = 0;
  for (const char* devices : {"all", "0,1,2"}) {
    Runtime runtime(stand_in_settings("cuda", {{"devices", devices}}), nullptr);
    expect_signs(runtime);
    EXPECT_STREQ(runtime.engine().gpu().card_problem(0), kSelfTestFailed);
    EXPECT_EQ(runtime.engine().gpu().card_problem(1), nullptr);
  }
  EXPECT_EQ(machine_.cards[2].jobs, 2 * cases_.size());
}

TEST_F(Cards, OneThatFailsHandsItsJobsToTheOthers) {
  machine_.card_count = 2;
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  start_and_settle(runtime);
  machine_.cards[0].launches_fail = true;
  EXPECT_EQ(OpenJobs(runtime, 1500, Priority::normal).count(Status::ok), 1500U);
  EXPECT_CONTAINS(runtime.engine().gpu().card_problem(0), "launch failure");
  expect_signs(runtime);
  machine_.cards[1].launches_fail = true;
  EXPECT_EQ(OpenJobs(runtime, 1500, Priority::normal).count(Status::unavailable), 1500U);
}

TEST_F(Cards, OneThatMiscountsOnlyTallTreesReleasesNone) {
  machine_.cards[0].miscounts_from = 8;
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  expect_signs(runtime);
  const Case job =
      run_all(runtime, random_cases(cpu_, set("SHA2-128s"), 1, 1, 3), Operation::sign)[0];
  EXPECT_STREQ(job.task.reason, kSelfTestFailed);
  EXPECT_EQ(machine_.cards[0].jobs, cases_.size());
}

TEST_F(Cards, AFullOneStartsOnceItHasRoom) {
  machine_.cards[0].memory = 1 << 20;
  expect_a_start_after(kGpuOutOfMemory, [&] { machine_.cards[0].memory = kRoomForOneSlot; });
}

TEST_F(Cards, TheyAreTriedAgainAfterABoot) {
  machine_.booting = true;
  expect_a_start_after(kGpuNotReady, [&] { machine_.booting = false; });
}

TEST_F(Cards, OneThatAnotherProcessHasStartsOnceItIsFree) {
  machine_.cards[0].taken = true;
  expect_a_start_after(kGpuTaken, [&] { machine_.cards[0].taken = false; });
}

TEST_F(Cards, AFullOneJoinsTheOthersOnceItHasRoom) {
  machine_.card_count = 2;
  machine_.cards[0].memory = 1 << 20;
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  expect_signs(runtime);
  EXPECT_STREQ(runtime.engine().gpu().card_problem(0), kGpuOutOfMemory.text);
  machine_.cards[0].memory = kRoomForOneSlot;
  EXPECT_TRUE(eventually([&] {
    EXPECT_EQ(OpenJobs(runtime, 2, Priority::normal).count(Status::ok), 2U);
    return machine_.cards[0].jobs != 0;
  }));
}

TEST_F(Cards, MoreSlotsAreMadeOnceThereIsRoom) {
  stand_in::Card& card = machine_.cards[0];
  card.memory = kRoomForOneSlot;
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  const auto flood = [&] {
    EXPECT_EQ(OpenJobs(runtime, 500, Priority::normal).count(Status::ok), 500U);
  };
  flood();
  card.memory = 8 * kRoomForOneSlot;
  EXPECT_TRUE(eventually([&] {
    flood();
    return card.used > kRoomForOneSlot;
  }));
}

TEST_F(Cards, TheCacheGrowsOnceThereIsRoomAndGivesItBack) {
  stand_in::Card& card = machine_.cards[0];
  Runtime runtime(stand_in_settings("cuda", kCached), nullptr);
  start_and_settle(runtime);
  const size_t one_slot = card.memory = card.used.load();
  expect_signs(runtime);
  EXPECT_EQ(counter(runtime, "cache-bytes"), 0U);
  card.memory = kRoomForOneSlot;
  for (int round = 0; round < 3; ++round) expect_signs(runtime);
  EXPECT_GT(counter(runtime, "cache-hits"), 0U);
  runtime.engine().report_fault();
  EXPECT_TRUE(eventually([&] { return card.used == one_slot; }));
}

TEST_F(Cards, ADamagedCachedRootIsNeverSigned) {
  Runtime runtime(stand_in_settings("cuda", kCached), nullptr);
  for (uint64_t faults = 1; faults <= 2; ++faults) {
    expect_signs(runtime);
    EXPECT_TRUE(cache_fills(runtime));
    machine_.spoil_cached_root = true;
    expect_signs(runtime);
    EXPECT_EQ(counter(runtime, "cache-faults"), faults);
    EXPECT_EQ(counter(runtime, "cache-bytes"), 0U);
  }
}

TEST_F(Cards, AWrongTopTreeIsNotPublished) {
  Runtime runtime(stand_in_settings("cuda", kCached), nullptr);
  start_and_settle(runtime);
  machine_.spoil_top_root = true;
  EXPECT_EQ(run_all(runtime, cases_, Operation::sign)[0].task.status, Status::key_mismatch);
  expect_signs(runtime);
  expect_signs(runtime);
  EXPECT_GT(counter(runtime, "cache-hits"), 0U);
  EXPECT_EQ(counter(runtime, "cache-faults"), 0U);
}

// Without the seed the card cannot fill the key's layers, which shows that it has gone.
TEST_F(Cards, ABusyOneForgetsASeed) {
  Runtime runtime(stand_in_settings("cuda", kCached), nullptr);
  machine_.gate(Operation::verify);
  {
    const std::jthread busy([&] { run_all(runtime, {expected_[0]}, Operation::verify); });
    EXPECT_TRUE(reach_gate(1));
    expect_signs(runtime);
    std::this_thread::sleep_for(2500ms);
    machine_.open_gate();
  }
  std::this_thread::sleep_for(300ms);
  EXPECT_GT(counter(runtime, "cache-unfilled"), 0U);
  EXPECT_EQ(machine_.cards[0].jobs, 1 + cases_.size());
  expect_signs(runtime);
  EXPECT_TRUE(cache_fills(runtime));
}

}  // namespace
}  // namespace hashgrove::test
