// Routing between the CPU and a mock GPU.

#include <dlfcn.h>
#include <sys/wait.h>

#include "cpu/core/contract/latch.h"
#include "cpu/core/contract/self_test.h"
#include "test/cpp/support/support.h"

namespace hashgrove::test {
namespace {

class Routing : public testing::Test {
 protected:
  static Settings with_mock(const char* mode, const char* backend) {
    setenv("HG_MOCK_GPU", mode, 1);
    return settings_with({{"backend", backend}, {"cuda_module", built_path("test/mock-gpu.so")}});
  }

  static void start_and_settle(Runtime& runtime) {
    runtime.engine().gpu().start();
    ASSERT_TRUE(
        eventually([&] { return std::string(runtime.engine().gpu().describe()) != "starting"; }));
  }

  void expect_signs(Runtime& runtime) {
    expect_same(run_all(runtime, cases_, Operation::sign), expected_);
  }

  Runtime cpu_{settings_with({}), nullptr};
  std::vector<Case> cases_ = random_cases(cpu_, set("SHAKE-128f"), 4, 1, 1);
  std::vector<Case> expected_ = run_all(cpu_, cases_, Operation::sign);
};

TEST_F(Routing, LittleWorkNeverStartsTheGpu) {
  Runtime runtime(with_mock("", "auto"), nullptr);
  expect_signs(runtime);
  EXPECT_STREQ(runtime.engine().gpu().describe(), "idle");
}

TEST_F(Routing, MuchWorkMovesToTheGpuWhileTheCpuServes) {
  void* mock = dlopen(built_path("test/mock-gpu.so").c_str(), RTLD_NOW);
  ASSERT_NE(mock, nullptr);
  Runtime runtime(with_mock("held-start", "auto"), nullptr);
  const GpuLauncher& gpu = runtime.engine().gpu();
  for (int round = 0; round < 5000 && std::string(gpu.describe()) == "idle"; ++round)
    expect_signs(runtime);
  expect_signs(runtime);
  EXPECT_STREQ(gpu.describe(), "starting");

  *static_cast<std::atomic<bool>*>(dlsym(mock, "mock_gpu_may_start")) = true;
  ASSERT_TRUE(eventually([&] { return gpu.ready(); }));
  expect_signs(runtime);
  EXPECT_EQ(counter(runtime, "cuda-sign"), cases_.size());
}

TEST_F(Routing, ALoneVerificationStaysOnTheCpu) {
  Runtime runtime(with_mock("", "auto"), nullptr);
  start_and_settle(runtime);
  run_all(runtime, {expected_[0]}, Operation::verify);
  EXPECT_EQ(counter(runtime, "cpu-verify"), 1U);
  const size_t many = runtime.engine().gpu().profile().crossover[set_index(set("SHAKE-128f"))][2];
  run_all(runtime, std::vector(many, expected_[0]), Operation::verify);
  EXPECT_EQ(counter(runtime, "cuda-verify"), many);
}

TEST_F(Routing, TheCpuFinishesWhatAFailingGpuDrops) {
  for (const char* mode : {"failed-launch", "no-memory", "wrong-answers"}) {
    Runtime runtime(with_mock(mode, "auto"), nullptr);
    start_and_settle(runtime);
    expect_signs(runtime);
    EXPECT_EQ(counter(runtime, "cpu-sign"), cases_.size()) << mode;
    EXPECT_FALSE(runtime.engine().gpu().ready()) << mode;
  }
}

TEST_F(Routing, AForcedGpuFailsWithTheReason) {
  for (const auto& [mode, reason] :
       {std::pair("failed-launch", "launch failure"), std::pair("no-memory", "out of memory"),
        std::pair("wrong-answers", kSelfTestFailed)}) {
    Runtime runtime(with_mock(mode, "cuda"), nullptr);
    EXPECT_CONTAINS(error_of([&] { generate(runtime, set("SHA2-128f"), Blob(48)); }), reason);
    EXPECT_EQ(counter(runtime, "cpu-keygen"), 0U);
  }
}

TEST_F(Routing, AForcedGpuHoldsJobsUntilItHasStarted) {
  Runtime runtime(with_mock("slow-start", "cuda"), nullptr);
  expect_signs(runtime);
  EXPECT_EQ(counter(runtime, "cuda-sign"), cases_.size());
}

TEST_F(Routing, ACpuThatFailsItsSelfTestIsOutOfService) {
  cpu::Isa isa = cpu::find_isa("portable").value();
  cpu::HashUnit broken = *isa.keccak.bulk;
  broken.chain[0] = isa.sha256.bulk->chain[0];
  isa.keccak = {&broken, &broken};
  cpu::CpuBackend backend({isa});
  for (const char* name : {"SHAKE-128f", "SHA2-128f"}) {
    Job job{.params = &set(name), .operation = Operation::keygen};
    EXPECT_EQ(run_and_wait(job, [&](Jobs jobs) { backend.run(jobs); }), Status::unavailable);
    EXPECT_STREQ(job.reason, kSelfTestFailed);
  }
}

TEST_F(Routing, ForkedChildLeavesTheParentsGpuAlone) {
  Runtime runtime(with_mock("", "cuda"), nullptr);
  expect_signs(runtime);
  const pid_t child = fork();
  if (child == 0) {
    const std::string error = error_of([&] { generate(runtime, set("SHA2-128f"), Blob(48)); });
    _exit(error.find("before this process forked") != std::string::npos ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  expect_signs(runtime);
}

TEST_F(Routing, ExitingDuringTheStartIsSafe) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Runtime runtime(with_mock("slow-start", "auto"), nullptr);
  EXPECT_EXIT((runtime.engine().gpu().start(), std::exit(7)), testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace hashgrove::test
