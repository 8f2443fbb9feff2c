// The card's own check against bits that flip between its kernels. The jobs go straight to the back
// end, so nothing tries them again.

#include <dlfcn.h>

#include "cpu/core/contract/fault_injection.h"
#include "test/cpp/support/support.h"

namespace hashgrove::test {
namespace {

class FaultyCard : public testing::Test {
 protected:
  struct Outcome {
    int flips = 0, detected = 0, released_wrong = 0;
  };

  void SetUp() override {
    if (gpu_problem() != nullptr) GTEST_SKIP() << "no GPU: " << gpu_problem();
    plan_ =
        *static_cast<FaultPlan**>(dlsym(dlopen(module_.c_str(), RTLD_NOW), "hashgrove_fault_plan"));
  }

  // A lone job and a bulk batch take different shapes on the card.
  void choose_jobs(const char* name, Operation operation, bool checked) {
    operation_ = operation;
    jobs_ = random_cases(cpu_, set(name), 3, 1, 1);
    right_ = run_all(cpu_, jobs_, operation);
    for (Case& job : jobs_) job.task.checked = checked;
    run(jobs_.size());  // or a flip would fail a self-test
  }

  std::vector<Case> run(size_t count) {
    std::vector<Case> cases(jobs_.begin(), jobs_.begin() + static_cast<ptrdiff_t>(count));
    for (Case& job : cases) job.task.priority = count == 1 ? Priority::normal : Priority::bulk;
    std::construct_at(gpu_.health().data());  // or the third fault would lose the card
    run_cases(cases, operation_, [&](Jobs jobs) { gpu_.submit(jobs); });
    return cases;
  }

  Outcome flip(FaultSite site, int flips) {
    Outcome outcome;
    for (int attempt = 0; outcome.flips < flips && attempt < 20 * flips; ++attempt) {
      if (site == FaultSite::cache || attempt % 3 == 0) run(jobs_.size());  // for hits
      const uint64_t before = plan_->injected;
      plan_->bit = random_();
      plan_->countdown = static_cast<int64_t>(random_() % 4);
      plan_->site = site;
      std::vector<Case> results = run(attempt % 2 == 0 ? 1 : jobs_.size());
      plan_->site = FaultSite::none;
      outcome.flips += plan_->injected != before ? 1 : 0;
      for (size_t i = 0; i < results.size(); ++i) judge(results[i].task, right_[i], outcome);
    }
    EXPECT_EQ(outcome.flips, flips);
    return outcome;
  }

  static void judge(Task& task, const Case& right, Outcome& outcome) {
    const std::span<uint8_t> made = task.output();
    if (task.status == Status::ok) {
      const uint8_t* wanted =
          task.operation == Operation::sign ? right.body.data() : right.task.input.pk_root;
      outcome.released_wrong += std::equal(made.begin(), made.end(), wanted) ? 0 : 1;
      return;
    }
    EXPECT_EQ(task.status, task.checked ? Status::fault_detected : Status::key_mismatch);
    EXPECT_EQ(std::ranges::count(made, made[0]), std::ssize(made)) << "part of it was released";
    ++outcome.detected;
  }

  static constexpr FaultSite kSites[] = {FaultSite::key,  FaultSite::position, FaultSite::fors,
                                         FaultSite::wots, FaultSite::tree,     FaultSite::root,
                                         FaultSite::body};

  const std::string module_ = built_path("test/hooked-cuda.so");
  FaultPlan* plan_ = nullptr;
  std::mt19937_64 random_{2};
  Runtime cpu_{settings_with({{"cache_mib", "0"}, {"fault_check", "off"}}), nullptr};
  // With room for only the crowns of an `s` set's second layer.
  Runtime runtime_{
      settings_with({{"backend", "cuda"}, {"cuda_module", module_}, {"gpu_cache_mib", "1"}}),
      nullptr};
  GpuLauncher& gpu_ = runtime_.engine().gpu();
  Operation operation_ = Operation::sign;
  std::vector<Case> jobs_, right_;
};

TEST_F(FaultyCard, UncheckedEverySiteReleasesWrongSignatures) {
  choose_jobs("SHA2-128f", Operation::sign, false);
  for (const FaultSite site : kSites)
    EXPECT_GT(flip(site, 40).released_wrong, 0) << static_cast<int>(site);
}

TEST_F(FaultyCard, ReleasesNoWrongSignature) {
  for (const char* name : {"SHA2-128f", "SHA2-128s", "SHA2-192f", "SHAKE-256f"}) {
    choose_jobs(name, Operation::sign, true);
    for (const FaultSite site : kSites) {
      const Outcome outcome = flip(site, 40);
      EXPECT_EQ(outcome.released_wrong, 0) << name << ", site " << static_cast<int>(site);
      // The other flips hit values that the signature does not depend on, as most of a tall tree.
      if (site != FaultSite::tree || set(name).tree_height <= 4) {
        EXPECT_GT(outcome.detected, 0) << name << ", site " << static_cast<int>(site);
      }
    }
    EXPECT_EQ(flip(FaultSite::cache, 40).released_wrong, 0) << name;
  }
}

TEST_F(FaultyCard, ReleasesNoWrongKey) {
  for (const char* name : {"SHA2-128f", "SHA2-256s", "SHAKE-192f"}) {
    choose_jobs(name, Operation::keygen, true);
    for (const FaultSite site : {FaultSite::key, FaultSite::position, FaultSite::wots}) {
      const Outcome outcome = flip(site, 30);
      EXPECT_EQ(outcome.released_wrong, 0) << name << ", site " << static_cast<int>(site);
      EXPECT_GT(outcome.detected, 0) << name << ", site " << static_cast<int>(site);
    }
  }
}

}  // namespace
}  // namespace hashgrove::test
