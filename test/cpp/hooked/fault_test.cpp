// fault_check against injected bit flips. This is linked with the test hooks.

#include <dlfcn.h>

#include "cpu/core/contract/fault_injection.h"
#include "test/cpp/support/service_fixture.h"

namespace hashgrove::test {
namespace {

struct Tally {
  int injected = 0, detected = 0, released_wrong = 0;
};

Tally inject(Runtime& runtime, FaultPlan& plan, int flips) {
  Runtime reference(settings_with({{"cache_mib", "0"}}), nullptr);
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
      tally.detected += result.task.status == Status::fault_detected ? 1 : 0;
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
  // The other flips hit values that the signature does not depend on.
  EXPECT_GT(tally.detected, flips / 5);
  testing::Test::RecordProperty("detected", tally.detected);
}

TEST(FaultCheck, WithoutItFlipsReleaseWrongSignatures) {
  Runtime runtime(settings_with({}), nullptr);
  EXPECT_GT(inject(runtime, fault_plan, 40).released_wrong, 10);
}

TEST(FaultCheck, ReleasesNoWrongSignatureOnTheCpu) {
  Runtime runtime(settings_with({{"fault_check", "on"}}), nullptr);
  expect_protected(runtime, fault_plan, 1000);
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

TEST(FaultCheck, ReleasesNoWrongSignatureOnTheGpu) {
  if (gpu_problem() != nullptr) GTEST_SKIP() << "no GPU: " << gpu_problem();
  const std::string module = built_path("test/hooked-cuda.so");
  Runtime runtime(
      settings_with({{"backend", "cuda"}, {"cuda_module", module}, {"fault_check", "on"}}),
      nullptr);
  void* library = dlopen(module.c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr);
  generate(runtime, set("SHA2-128f"), Blob(48));
  expect_protected(runtime, **static_cast<FaultPlan**>(dlsym(library, "hashgrove_fault_plan")),
                   1000);
}

}  // namespace
}  // namespace hashgrove::test
