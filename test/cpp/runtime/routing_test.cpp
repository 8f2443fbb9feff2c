// Routing between the CPU and a GPU, and the GPU's start.

#include <sys/wait.h>

#include "cpu/core/contract/latch.h"
#include "test/cpp/support/stand_in.h"

namespace hashgrove::test {
namespace {

using namespace std::chrono_literals;

class Routing : public SigningOnStandIn {
 protected:
  // Each way for a card to be of no use, with its reason.
  void for_each_defect(const std::function<void(const char*)>& check) {
    stand_in::Card& card = machine_.cards[0];
    const std::pair<std::function<void()>, const char*> defects[] = {
        {[&] { card.launches_fail = true; }, "launch failure"},
        {[&] { card.memory = 1 << 20; }, kGpuOutOfMemory.text},
        {[&] { card.miscounts_from = 0; }, kSelfTestFailed},
        {[&] { card.answers = false; }, "unknown error"}};
    for (const auto& [cause, reason] : defects) {
      SCOPED_TRACE(reason);
      cause();
      check(reason);
      TearDown();
      SetUp();
    }
  }
};

TEST_F(Routing, LittleWorkNeverStartsTheGpu) {
  Runtime runtime(stand_in_settings("auto"), nullptr);
  expect_signs(runtime);
  EXPECT_STREQ(runtime.engine().gpu().describe(), "idle");
}

TEST_F(Routing, MuchWorkMovesToTheGpuWhileTheCpuServes) {
  machine_.driver_hangs = true;
  Runtime runtime(stand_in_settings("auto"), nullptr);
  const GpuLauncher& gpu = runtime.engine().gpu();
  const auto heavy = random_cases(cpu_, set("SHAKE-128f"), 4, 1, 1);
  for (int round = 0; round < 5000 && std::string(gpu.describe()) == "idle"; ++round)
    run_all(runtime, heavy, Operation::sign);
  expect_signs(runtime);
  EXPECT_STREQ(gpu.describe(), "starting");

  machine_.driver_hangs = false;
  ASSERT_TRUE(eventually([&] { return gpu.ready(); }));
  expect_signs(runtime);
  EXPECT_EQ(counter(runtime, "cuda-sign"), cases_.size());
}

TEST_F(Routing, ALoneVerificationStaysOnTheCpu) {
  Runtime runtime(stand_in_settings("auto"), nullptr);
  start_and_settle(runtime);
  run_all(runtime, {expected_[0]}, Operation::verify);
  EXPECT_EQ(counter(runtime, "cpu-verify"), 1U);
  const size_t many = runtime.engine().gpu().profile().crossover[set_index(set("SHA2-128f"))][2];
  run_all(runtime, std::vector(many, expected_[0]), Operation::verify);
  EXPECT_EQ(counter(runtime, "cuda-verify"), many);
}

TEST_F(Routing, TheCpuFinishesWhatAFailingGpuDrops) {
  for_each_defect([&](const char* reason) {
    Runtime runtime(stand_in_settings("auto"), nullptr);
    start_and_settle(runtime);
    expect_signs(runtime);
    EXPECT_EQ(counter(runtime, "cpu-sign"), cases_.size());
    EXPECT_CONTAINS(runtime.engine().gpu().describe(), reason);
  });
}

TEST_F(Routing, AForcedGpuFailsWithTheReason) {
  for_each_defect([&](const char* reason) {
    Runtime runtime(stand_in_settings("cuda"), nullptr);
    EXPECT_CONTAINS(error_of([&] { generate(runtime, set("SHA2-128f"), Blob(48)); }), reason);
    EXPECT_EQ(counter(runtime, "cpu-keygen"), 0U);
  });
}

TEST_F(Routing, AForcedGpuHoldsJobsUntilItHasStarted) {
  machine_.driver_hangs = true;
  Runtime runtime(stand_in_settings("cuda"), nullptr);
  const std::jthread driver([&] {
    EXPECT_TRUE(eventually([&] { return runtime.engine().in_flight() != 0; }));
    machine_.driver_hangs = false;
  });
  expect_signs(runtime);
  EXPECT_EQ(counter(runtime, "cuda-sign"), cases_.size());
}

TEST_F(Routing, WithoutADriverTheStartEndsAtOnce) {
  Runtime runtime(settings_with({{"backend", "auto"}}), nullptr);
  GpuLauncher& gpu = runtime.engine().gpu();
  if (gpu.may_exist()) {
    EXPECT_STREQ(gpu.describe(), "idle");
  } else {
    gpu.start();
    EXPECT_STREQ(gpu.describe(), "no NVIDIA driver");
  }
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
  Runtime runtime(stand_in_settings("cuda"), nullptr);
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

TEST_F(Routing, NeitherCancellingNorStoppingWaitsForTheStart) {
  machine_.driver_hangs = true;
  {
    const Settings settings = stand_in_settings("cuda");
    GpuLauncher gpu(settings, 1);
    const std::atomic<bool> cancelled{true};
    Latch open(2);
    Job jobs[2];
    for (Job& job : jobs) {
      job = {.params = &set("SHA2-128f"), .operation = Operation::keygen};
      job.on_done = Latch::count_down_owner;
      job.owner = &open;
    }
    jobs[0].cancelled = &cancelled;
    gpu.submit(std::array{&jobs[0], &jobs[1]});
    gpu.drop_cancelled();
    EXPECT_EQ(jobs[0].status, Status::cancelled);
    gpu.stop();
    EXPECT_EQ(jobs[1].status, Status::unavailable);
  }
  // The abandoned start frees what it made, before the next one begins.
  machine_.driver_hangs = false;
  Runtime next(stand_in_settings("cuda"), nullptr);
  expect_signs(next);
}

TEST_F(Routing, AProcessExitsWhileTheDriverHangs) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  cpu_.engine().cpu().stop();
  for (const bool hangs : {true, false}) {
    Runtime runtime(stand_in_settings("auto"), nullptr);
    machine_.driver_hangs = hangs;
    const auto start_and_exit = [&] {
      machine_.driver_was_asked = false;
      runtime.engine().gpu().start();
      std::exit(eventually([&] { return machine_.driver_was_asked.load(); }) ? 7 : 1);
    };
    EXPECT_EXIT(start_and_exit(), testing::ExitedWithCode(7), "");
  }
}

}  // namespace
}  // namespace hashgrove::test
