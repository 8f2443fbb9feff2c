// What only a real card can show.

#include <dlfcn.h>

#include <deque>

#include "test/cpp/support/service_fixture.h"

namespace hashgrove::test {
namespace {

std::vector<Case> with_other_digests(std::vector<Case> cases) {
  for (auto& [task, body] : cases)
    std::reverse(task.input.digest, task.input.digest + task.params->digest_bytes());
  return cases;
}

// It waits for as long as there is progress, since other tests may share the card.
bool cache_fills(Runtime& gpu) {
  while (const uint64_t unfilled = counter(gpu, "cache-unfilled")) {
    if (!eventually([&] { return counter(gpu, "cache-unfilled") < unfilled; })) return false;
  }
  return true;
}

// With fault_check off and on.
class Gpu : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (gpu_problem() != nullptr) GTEST_SKIP() << "no GPU: " << gpu_problem();
  }

  static Settings settings(NamedValues values) {
    values.emplace_back("fault_check", GetParam());
    return settings_with(values);
  }

  void expect_cpu_bytes(Runtime& runtime, const std::vector<Case>& cases) {
    const auto signatures = run_all(runtime, cases, Operation::sign);
    expect_same(signatures, run_all(cpu_, cases, Operation::sign));
    expect_same(run_all(runtime, signatures, Operation::verify), signatures);
  }

  Runtime cpu_{settings_with({{"cache_mib", "0"}, {"fault_check", "off"}}), nullptr};
};

TEST_P(Gpu, GivesTheCpusBytesAtAwkwardBatchSizes) {
  Runtime gpu(settings({{"backend", "cuda"}, {"gpu_cache_mib", "0"}}), nullptr);
  for (const Params& params : kSets) {
    const bool tall = params.tree_height > 4;
    for (const size_t count : {1, 2, 7, 33, 129, 601}) {
      if (count > (quick() ? 2 : tall ? 33 : 601)) continue;
      const auto cases = random_cases(cpu_, params, count, count, count);
      expect_same(run_all(gpu, cases, Operation::keygen), cases);
      expect_cpu_bytes(gpu, cases);
    }
  }
  EXPECT_EQ(counter(gpu, "cpu-sign"), 0U);
}

TEST_P(Gpu, TakesAHundredThousandJobs) {
  Runtime gpu(settings({{"backend", "cuda"}}), nullptr);
  const auto keys = random_cases(cpu_, set("SHA2-128f"), 100'003, 100'003, 1);
  expect_same(run_all(gpu, keys, Operation::keygen), keys);
  expect_cpu_bytes(gpu, random_cases(cpu_, set("SHA2-128f"), 20'011, 3, 2));
}

// In the larger sets several blocks make a job's FORS roots, and only verification would see a root
// that was hashed too early.
TEST_P(Gpu, WaitsForEveryForsRootOnABusyCard) {
  Runtime gpu(settings({{"backend", "cuda"}}), nullptr);
  for (const Params& params : kSets) {
    const size_t count = quick() ? 3 : params.tree_height > 4 ? 1500 : 6000;
    const auto signatures = run_all(gpu, random_cases(cpu_, params, count, 1, 4), Operation::sign);
    expect_same(run_all(cpu_, signatures, Operation::verify), signatures);
  }
}

// Under a sanitizer the card would forget the seed before it had filled a large cache.
TEST_P(Gpu, CacheChangesNoByteColdWarmOrFilledAhead) {
  Runtime gpu(settings({{"backend", "cuda"}, {"gpu_cache_mib", quick() ? "4" : "256"}}), nullptr);
  for (const Params& params : kSets) {
    const auto cases = random_cases(cpu_, params, quick() ? 3 : 40, quick() ? 1 : 2, 3);
    const auto expected = run_all(cpu_, cases, Operation::sign);
    const uint64_t hits = counter(gpu, "cache-hits");
    for (int pass = 0; pass < 2; ++pass)
      expect_same(run_all(gpu, cases, Operation::sign), expected);
    EXPECT_GT(counter(gpu, "cache-hits"), hits);
    if (quick() && params.n != 16) continue;
    EXPECT_TRUE(cache_fills(gpu)) << params.name;
    expect_cpu_bytes(gpu, with_other_digests(cases));
    EXPECT_LE(counter(gpu, "cache-bytes"), 256U << 20);
  }
}

TEST_P(Gpu, CrownsChangeNoByteStoredBySigningOrFilledAhead) {
  for (const Params& params : kSets) {
    if (params.tree_height <= 4 || (quick() && set_index(params) != 0)) continue;
    // Room for the top tree, and for the crowns alone of the layer below.
    Runtime gpu(settings({{"backend", "cuda"}, {"gpu_cache_mib", "1"}}), nullptr);
    auto cases = random_cases(cpu_, params, quick() ? 9 : 40, 1, 9);
    const auto expected = run_all(cpu_, cases, Operation::sign);
    expect_same(run_all(gpu, cases, Operation::sign), expected);
    EXPECT_TRUE(cache_fills(gpu)) << params.name;
    const uint64_t hits = counter(gpu, "cache-hits");
    expect_same(run_all(gpu, cases, Operation::sign), expected);
    expect_cpu_bytes(gpu, with_other_digests(cases));
    EXPECT_EQ(counter(gpu, "cache-hits") - hits, 2 * 2 * cases.size()) << params.name;
    // Beside a new key's jobs, which build every layer.
    cases.insert(cases.begin() + 1, random_cases(cpu_, params, 1, 1, 10)[0]);
    expect_cpu_bytes(gpu, cases);
  }
}

TEST_P(Gpu, KeepsAThirdLayerOf128sInTheDefaultCache) {
  Runtime gpu(settings({{"backend", "cuda"}}), nullptr);
  const auto cases = random_cases(cpu_, set("SHA2-128s"), 400, 1, 11);
  const auto expected = run_all(cpu_, cases, Operation::sign);
  for (int pass = 0; pass < 12; ++pass) expect_same(run_all(gpu, cases, Operation::sign), expected);
  EXPECT_TRUE(cache_fills(gpu));
  const uint64_t hits = counter(gpu, "cache-hits");
  expect_cpu_bytes(gpu, with_other_digests(cases));
  EXPECT_EQ(counter(gpu, "cache-hits") - hits, 3 * cases.size());
}

TEST_P(Gpu, SchedulesOverTwoQueues) {
  Runtime gpu(settings({{"backend", "cuda"}, {"devices", "0,0"}}), nullptr);
  const auto cases = random_cases(cpu_, set("SHA2-128s"), 12, 1, 4);
  expect_same(run_all(gpu, cases, Operation::sign), run_all(cpu_, cases, Operation::sign));
  // One queue would have run them as a single batch.
  EXPECT_GE(counter(gpu, "batches"), 2U);
  EXPECT_LT(gpu.engine().stats().largest_batch, counter(gpu, "batched-jobs"));
  expect_cpu_bytes(gpu, random_cases(cpu_, set("SHA2-128f"), 700, 2, 4));
}

TEST_P(Gpu, TakesOverFromTheCpuUnderAuto) {
  Runtime runtime(settings({{"backend", "auto"}}), nullptr);
  const auto cases = random_cases(cpu_, set("SHA2-128s"), 8, 1, 5);
  const auto expected = run_all(cpu_, cases, Operation::sign);
  EXPECT_TRUE(eventually([&] {
    expect_same(run_all(runtime, cases, Operation::sign), expected);
    return counter(runtime, "cuda-sign") != 0;
  }));
  EXPECT_GE(counter(runtime, "cpu-sign"), cases.size());
}

TEST_P(Gpu, ServesBlockingClientsOnTheirSessionsThreads) {
  const RunningService service(
      {{"backend", "cuda"}, {"gpu_cache_mib", "64"}, {"fault_check", GetParam()}});
  // More clients than slots, so that some of their jobs gather.
  std::deque<Runtime> clients;
  std::vector<Runtime*> callers;
  while (callers.size() < 20) {
    callers.push_back(&clients.emplace_back(
        RunningService::client_settings({{"backend", "service"}, {"fault_check", "off"}}),
        nullptr));
  }
  size_t total = 0;
  for (const Params* params : sets_to_test()) {
    const auto cases = random_cases(cpu_, *params,
                                    quick()                   ? 3
                                    : params->tree_height > 4 ? 24
                                                              : 300,
                                    2, 6);
    expect_same(sign_each(callers, cases), run_all(cpu_, cases, Operation::sign));
    total += cases.size();
  }
  EXPECT_EQ(RunningService::status()["signatures_cuda"], total);
}

TEST_P(Gpu, FinishesALentJobOnItsThreadAndStillFillsTheCache) {
  Runtime gpu(settings({{"backend", "cuda"}, {"gpu_cache_mib", "16"}}), nullptr);
  auto cases = random_cases(cpu_, set("SHA2-128s"), 16, 1, 7);
  const auto expected = run_all(cpu_, cases, Operation::sign);
  run_all(gpu, {cases[0]}, Operation::keygen);
  for (Case& job : cases) job.task.may_run_here = true;
  const std::array caller = {&gpu};
  expect_same(sign_each(caller, cases), expected);
  EXPECT_GT(counter(gpu, "cache-bytes"), 1U << 20);
  EXPECT_TRUE(cache_fills(gpu));

  EXPECT_TRUE(eventually([&] {
    std::atomic<std::thread::id> finisher;
    Task task = cases[0].task;
    task.operation = Operation::keygen;
    task.owner = &finisher;
    task.on_done = [](Job& done) noexcept {
      *static_cast<decltype(finisher)*>(done.owner) = std::this_thread::get_id();
    };
    Job* const one[] = {&task};
    gpu.engine().submit(one);
    while (finisher.load() == std::thread::id()) std::this_thread::yield();
    return finisher.load() == std::this_thread::get_id();
  }));
}

TEST_P(Gpu, LeavesTheCallersThreadWithoutACudaContext) {
  Runtime gpu(settings({{"backend", "cuda"}}), nullptr);
  const auto current_context =
      reinterpret_cast<int (*)(void**)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetCurrent"));
  ASSERT_NE(current_context, nullptr);
  std::jthread([&] {
    run_all(gpu, random_cases(cpu_, set("SHA2-128f"), 8, 1, 8), Operation::sign);
    EXPECT_TRUE(cache_fills(gpu));
    EXPECT_GT(counter(gpu, "cache-bytes"), 0U);
    gpu.engine().report_fault();
    EXPECT_EQ(counter(gpu, "cache-bytes"), 0U);
    void* context = &gpu;
    EXPECT_EQ(current_context(&context), 0);
    EXPECT_EQ(context, nullptr);
  }).join();
}

TEST_P(Gpu, NamesADeviceThatIsNotThere) {
  Runtime gpu(settings({{"backend", "cuda"}, {"devices", "63"}}), nullptr);
  EXPECT_CONTAINS(error_of([&] { generate(gpu, set("SHA2-128f"), Blob(48)); }),
                  "names a GPU that is not there");
}

INSTANTIATE_TEST_SUITE_P(Check, Gpu, testing::Values("off", "on"), OnEachBackend::label);

}  // namespace
}  // namespace hashgrove::test
