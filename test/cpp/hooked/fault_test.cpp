// fault_check and the tree cache against injected bit flips. This is linked with the test hooks.

#include <dlfcn.h>

#include "cpu/core/contract/fault_injection.h"
#include "test/cpp/support/service_fixture.h"

namespace hashgrove::test {
namespace {

struct Tally {
  int injected = 0, failed = 0, released_wrong = 0;
};

Tally inject(Runtime& runtime, FaultPlan& plan, int flips) {
  Runtime reference(settings_with({{"cache_mib", "0"}, {"fault_check", "off"}}), nullptr);
  const auto cases = random_cases(reference, set("SHA2-128f"), 4, 1, 1);
  const auto expected = run_all(reference, cases, Operation::sign);
  run_all(runtime, cases, Operation::sign);  // or a flip would fail the self-test
  std::mt19937_64 random(2);
  Tally tally;
  for (int attempt = 0; tally.injected < flips && attempt < 8 * flips; ++attempt) {
    const size_t index = random() % cases.size();
    const auto site = static_cast<FaultSite>(1 + tally.injected % 4);
    for (int warm = 0; warm < (site == FaultSite::cache ? 3 : 0); ++warm)
      run_all(runtime, {cases[index]}, Operation::sign);
    const uint64_t before = plan.injected;
    plan.bit = random();
    plan.countdown = static_cast<int64_t>(random() % (attempt % 2 == 0 ? 2 : 6));
    plan.site = site;
    const Case result = run_all(runtime, {cases[index]}, Operation::sign)[0];
    plan.site = FaultSite::none;
    tally.injected += static_cast<int>(plan.injected - before);
    if (result.task.status == Status::ok) {
      tally.released_wrong += result.body != expected[index].body ? 1 : 0;
    } else {
      ++tally.failed;
      EXPECT_EQ(std::ranges::count(result.body, result.body[0]), std::ssize(result.body))
          << "part of it was released";
    }
  }
  return tally;
}

void expect_protected(Runtime& runtime, FaultPlan& plan, int flips) {
  const Tally tally = inject(runtime, plan, flips);
  EXPECT_EQ(tally.injected, flips);
  EXPECT_EQ(tally.released_wrong, 0);
  EXPECT_EQ(tally.failed, 0);
}

TEST(FaultCheck, WithoutItFlipsReleaseWrongSignatures) {
  Runtime runtime(settings_with({{"fault_check", "off"}}), nullptr);
  EXPECT_GT(inject(runtime, fault_plan, 40).released_wrong, 10);
}

TEST(FaultCheck, ReleasesNoWrongSignatureOnTheCpu) {
  Runtime runtime(settings_with({}), nullptr);
  expect_protected(runtime, fault_plan, 1000);
  // The other flips hit values that the signature does not depend on.
  EXPECT_GT(counter(runtime, "faults"), 200U);
}

TEST(FaultCheck, HoldsWhenEitherEndOfTheServiceAsksForIt) {
  for (const bool in_client : {true, false}) {
    const RunningService service(NamedValues{{"fault_check", in_client ? "off" : "on"}});
    Runtime client(service.client_settings(
                       {{"backend", "service"}, {"fault_check", in_client ? "on" : "off"}}),
                   nullptr);
    expect_protected(client, fault_plan, 200);
    EXPECT_GT(service.status()["faults"], 40);
  }
}

// The CUDA module that has the hooks, and its own plan.
std::string hooked_module() { return built_path("test/hooked-cuda.so"); }
FaultPlan& gpu_plan() {
  return **static_cast<FaultPlan**>(
      dlsym(dlopen(hooked_module().c_str(), RTLD_NOW), "hashgrove_fault_plan"));
}

// With fault_check off.
class FaultyCache : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (on_gpu() && gpu_problem() != nullptr) GTEST_SKIP() << "no GPU: " << gpu_problem();
  }

  bool on_gpu() const { return GetParam() == "cuda"; }

  // The card has room for only the crowns of an `s` set's second layer.
  Settings settings() const {
    if (!on_gpu()) return settings_with({{"fault_check", "off"}});
    return settings_with({{"backend", "cuda"},
                          {"fault_check", "off"},
                          {"cuda_module", hooked_module()},
                          {"gpu_cache_mib", "1"}});
  }

  // Signs while one bit flips at the given passage of the site.
  std::vector<Case> sign_with_flip(const std::vector<Case>& job, FaultSite site, size_t passage,
                                   uint64_t bit) {
    FaultPlan& plan = on_gpu() ? gpu_plan() : fault_plan;
    const uint64_t before = plan.injected;
    plan.bit = bit;
    plan.countdown = static_cast<int64_t>(passage);
    plan.site = site;
    std::vector<Case> result = run_all(runtime_, job, Operation::sign);
    plan.site = FaultSite::none;
    EXPECT_EQ(plan.injected, before + 1);
    return result;
  }

  void warm_until(const std::vector<Case>& job, uint64_t hits) {
    for (int round = 0; round < 80; ++round) {
      const uint64_t before = counter(runtime_, "cache-hits");
      run_all(runtime_, job, Operation::sign);
      if (counter(runtime_, "cache-hits") - before >= hits) return;
    }
    FAIL() << "the cache does not fill";
  }

  Runtime reference_{settings_with({{"cache_mib", "0"}}), nullptr};
  Runtime runtime_{settings(), nullptr};
};

// A flip is seen if it lies on the path or beside it, which 7 of these trees' 15 nodes do.
TEST_P(FaultyCache, AFlipInAnyNodeChangesNoByte) {
  for (const char* name : {"SHA2-128f", "SHA2-192f", "SHAKE-128f"}) {
    const Params& params = set(name);
    const auto job = random_cases(reference_, params, 1, 1, 3);
    const auto expected = run_all(reference_, job, Operation::sign);
    const uint64_t faults = counter(runtime_, "cache-faults");
    std::mt19937_64 random(4);
    for (uint32_t node = 0; node < 2 * params.tree_nodes(); ++node) {
      runtime_.engine().report_fault();
      warm_until(job, 2);
      const uint64_t bit = 8 * params.n * node + random() % (8 * params.n);
      expect_same(sign_with_flip(job, FaultSite::cache, node / params.tree_nodes(), bit), expected);
      expect_same(run_all(runtime_, job, Operation::sign), expected);
    }
    EXPECT_EQ(counter(runtime_, "cache-faults") - faults, 2U * 7) << name;
  }
}

TEST_P(FaultyCache, AFlipInTheRootOfATallTreeOrCrownIsNeverSigned) {
  const Params& params = set("SHA2-128s");
  const auto job = random_cases(reference_, params, 1, 1, 5);
  const auto expected = run_all(reference_, job, Operation::sign);
  // The last bit of a whole tree and of a crown alike.
  const uint64_t bit = uint64_t{8} * params.n * params.tree_nodes() * params.nodes_from(5) - 1;
  for (size_t passage = 0; passage < 2; ++passage) {
    warm_until(job, 2);
    expect_same(sign_with_flip(job, FaultSite::cache, passage, bit), expected);
    EXPECT_EQ(counter(runtime_, "cache-faults"), passage + 1);
    EXPECT_EQ(counter(runtime_, "cache-bytes"), 0U);
  }
}

TEST_P(FaultyCache, AMiscomputedTopTreeCostsOneSignatureAndNotTheKey) {
  const Params& params = set("SHA2-128f");
  const auto job = random_cases(reference_, params, 1, 1, 6);
  const auto expected = run_all(runtime_, job, Operation::sign);
  // The second signature would fill the cache. The CPU passes the site once for each level.
  const uint64_t top_root = uint64_t{8} * params.n * params.tree_nodes() * params.layers - 1;
  const auto spoilt =
      sign_with_flip(job, FaultSite::tree, on_gpu() ? 0 : params.tree_height - 1, top_root);
  EXPECT_EQ(spoilt[0].task.status, Status::key_mismatch);
  for (int round = 0; round < 3; ++round)
    expect_same(run_all(runtime_, job, Operation::sign), expected);
  EXPECT_GT(counter(runtime_, "cache-hits"), 0U);
  EXPECT_EQ(counter(runtime_, "cache-faults"), 0U);
}

INSTANTIATE_TEST_SUITE_P(Faults, FaultyCache, testing::Values("cpu", "cuda"), OnEachBackend::label);

}  // namespace
}  // namespace hashgrove::test
