// Checked jobs on the stand-in for the device. Most go straight to the back end, so that nothing
// tries them again.

#include "test/cpp/support/stand_in.h"
#include "test/cpp/support/tall_support.h"

namespace hashgrove::test {
namespace {

using namespace std::chrono_literals;
using stand_in::Fault;

class CheckedCards : public SigningOnStandIn {
 protected:
  std::vector<Case> run(Operation operation, bool checked = true) {
    std::vector<Case> cases = cases_;
    for (Case& job : cases) job.task.checked = checked;
    run_cases(cases, operation, [&](Jobs jobs) { gpu_.submit(jobs); });
    return cases;
  }

  void fill_cache(bool checked) {
    expect_same(run(Operation::sign, checked), expected_);
    EXPECT_TRUE(eventually([&] { return gpu_.stats().cache_unfilled == 0; }));
  }

  void SetUp() override {
    SigningOnStandIn::SetUp();
    machine_.multiprocessors = 16;
    start_and_settle(runtime_);
  }
  void TearDown() override {
    gpu_.stop();
    SigningOnStandIn::TearDown();
  }

  Runtime runtime_{stand_in_settings("cuda", {{"gpu_cache_mib", "1"}, {"fault_check", "on"}}),
                   nullptr};
  GpuLauncher& gpu_ = runtime_.engine().gpu();
  stand_in::Card& card_ = machine_.cards[0];
};

TEST_F(CheckedCards, AFaultFailsOnlyItsOwnJobAndReleasesNothing) {
  const std::pair<Operation, Fault> faults[] = {
      {Operation::sign, Fault::seed},   {Operation::sign, Fault::digest},
      {Operation::sign, Fault::body},   {Operation::sign, Fault::reported_root},
      {Operation::keygen, Fault::seed}, {Operation::keygen, Fault::reported_root}};
  for (const auto& [operation, fault] : faults) {
    SCOPED_TRACE(static_cast<int>(fault));
    std::construct_at(gpu_.health().data());
    card_.plan(fault, operation);
    std::vector<Case> results = run(operation);
    std::vector<Case> right = operation == Operation::sign ? expected_ : cases_;
    const size_t struck = fault == Fault::digest ? results.size() - 1 : 0;
    Task& task = results[struck].task;
    EXPECT_EQ(task.status, Status::fault_detected);
    EXPECT_STREQ(task.reason, "two computations on a GPU differ");
    EXPECT_EQ(std::ranges::count(task.output(), task.output()[0]), std::ssize(task.output()));
    results.erase(results.begin() + static_cast<ptrdiff_t>(struck));
    right.erase(right.begin() + static_cast<ptrdiff_t>(struck));
    expect_same(results, right);
  }
}

TEST_F(CheckedCards, UncheckedTheSameFaultReleasesAWrongSignature) {
  card_.plan(Fault::body, Operation::sign);
  const Case result = run(Operation::sign, false)[0];
  EXPECT_EQ(result.task.status, Status::ok);
  EXPECT_NE(result.body, expected_[0].body);
}

TEST_F(CheckedCards, ADamagedKeyIsNoFault) {
  for (Case& job : cases_) job.task.input.sk_seed[3] ^= 1;
  for (const Case& job : run(Operation::sign)) EXPECT_EQ(job.task.status, Status::key_mismatch);
}

TEST_F(CheckedCards, TrustOnlyTreesThatWereBuiltTwice) {
  fill_cache(false);
  EXPECT_EQ(card_.checked_jobs, 0U);
  const uint64_t unchecked = card_.jobs;
  fill_cache(true);
  EXPECT_EQ(gpu_.stats().cache_hits, 0U);
  EXPECT_EQ(card_.checked_jobs, card_.jobs - unchecked);
  EXPECT_GT(card_.checked_jobs, cases_.size()) << "nothing was built ahead";
  expect_same(run(Operation::sign), expected_);
  EXPECT_GE(gpu_.stats().cache_hits, 3 * cases_.size());
}

TEST_F(CheckedCards, NeverShareABatchWithUncheckedJobs) {
  std::vector<Case> cases = cases_;
  cases[1].task.checked = cases[2].task.checked = true;
  cases[0].task.checked = cases[3].task.checked = false;
  run_cases(cases, Operation::keygen, [&](Jobs jobs) { gpu_.submit(jobs); });
  expect_same(cases, cases_);
  EXPECT_EQ(card_.checked_jobs, 2U);
}

TEST_F(CheckedCards, NoTreeEntersFromABatchWhoseRootsDiffer) {
  machine_.gate(Operation::keygen);  // so none is built ahead
  card_.plan(Fault::seed, Operation::sign);
  EXPECT_EQ(run(Operation::sign)[0].task.status, Status::fault_detected);
  expect_same(run(Operation::sign), expected_);
  EXPECT_EQ(gpu_.stats().cache_hits, 0U);
  machine_.open_gate();
}

TEST_F(CheckedCards, AWrongTreeThatWasBuiltAheadNeverEnters) {
  card_.plan(Fault::seed, Operation::keygen);
  fill_cache(true);
  EXPECT_EQ(gpu_.stats().cache_faults, 1U);
  cases_ = random_cases(cpu_, set("SHA2-128f"), 40, 1, 1);  // which read nearly every tree
  expect_same(run(Operation::sign), run_all(cpu_, cases_, Operation::sign));
}

TEST_F(CheckedCards, ADamagedCachedRootIsNeverSigned) {
  fill_cache(true);
  machine_.spoil_cached_root = true;
  expect_same(run(Operation::sign), expected_);
  EXPECT_EQ(gpu_.stats().cache_faults, 1U);
}

TEST_F(CheckedCards, OneThatKeepsMismatchingDoesNoMoreWork) {
  card_.plan(Fault::seed, Operation::keygen, 3);
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(gpu_.ready());
    EXPECT_EQ(run(Operation::keygen)[0].task.status, Status::fault_detected);
  }
  EXPECT_STREQ(gpu_.describe(), kKeepsMismatching.text);
  EXPECT_EQ(run(Operation::sign, false)[0].task.status, Status::unavailable);
  const tall::Tree tree = tall::key_tree(kDraftSets[0], Blob(48));
  EXPECT_CONTAINS(error_of([&] {
                    build_nodes(runtime_, tree, {0, 0, 1});
                  }),
                  kKeepsMismatching.text);
}

TEST_F(CheckedCards, TheEngineMendsAPassingFaultAndCountsIt) {
  card_.plan(Fault::digest, Operation::sign);
  expect_signs(runtime_);
  EXPECT_EQ(counter(runtime_, "faults"), 1U);
  EXPECT_EQ(counter(runtime_, "cuda-sign"), cases_.size());
}

TEST_F(CheckedCards, TheCpuTakesOverFromOneThatAlwaysMismatches) {
  Runtime runtime(stand_in_settings("auto", {{"fault_check", "on"}}), nullptr);
  start_and_settle(runtime);
  card_.plan(Fault::body, Operation::sign, 1000);
  expect_signs(runtime);
  EXPECT_EQ(counter(runtime, "cpu-sign"), cases_.size());
  EXPECT_STREQ(runtime.engine().gpu().describe(), kKeepsMismatching.text);
}

TEST_F(CheckedCards, MismatchesInTallTreesCountToo) {
  const TallSet lms = *find_tall_set("LMS_SHA256_M24_H5/LMOTS_SHA256_N24_W2");
  const Blob seed(lms.seed_bytes(), 1);
  card_.tall_faults_left = 1;
  EXPECT_EQ(KeyInMemory(runtime_, lms, seed).made.public_key,
            KeyInMemory(cpu_, lms, seed).made.public_key);
  EXPECT_TRUE(gpu_.ready());
  card_.tall_faults_left = 1000;
  EXPECT_CONTAINS(error_of([&] { generate_tall_key(runtime_, lms, seed); }),
                  kKeepsMismatching.text);
  EXPECT_FALSE(gpu_.ready());
}

TEST(CardHealth, ForgivesMismatchesAfterAQuietHour) {
  CardHealth health;
  const Clock::time_point start = Clock::now();
  for (const auto time : {0min, 59min, 120min, 179min})
    EXPECT_FALSE(health.count_mismatch(start + time));
  EXPECT_TRUE(health.count_mismatch(start + 238min));
}

}  // namespace
}  // namespace hashgrove::test
