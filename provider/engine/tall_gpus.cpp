#include "provider/engine/tall_gpus.h"

#include <dlfcn.h>

#include <algorithm>
#include <future>

#include "provider/engine/cuda_process.h"
#include "provider/engine/gpu_launcher.h"

namespace hashgrove {
namespace {

using namespace std::chrono_literals;

// While this lives, the process's exit abandons the job, and waits for it to leave CUDA.
class CudaUse final : public Backend {
 public:
  explicit CudaUse(tall::TreeJob& job) : job_(job) { CudaProcess::get().enrol(this); }
  ~CudaUse() override {
    ended_ = true;
    CudaProcess::get().withdraw(this);
  }

  void submit(Jobs /*jobs*/) noexcept override {}
  void stop() noexcept override {
    job_.abandon();
    while (!ended_) std::this_thread::sleep_for(1ms);
  }

 private:
  tall::TreeJob& job_;
  std::atomic<bool> ended_{false};
};

// Runs body(0) to body(count - 1) on threads of our own, and returns their problems. Any failure
// abandons the job, which ends them soon.
std::vector<const char*> on_cuda_threads(size_t count, tall::TreeJob& job,
                                         const std::function<void(double)>& report,
                                         const std::function<const char*(size_t)>& body) {
  std::vector<const char*> problems(count, kNoRoomForGpu);
  std::vector<std::promise<void>> ends(count);
  const auto run = [&](size_t i) {
    try {
      const CudaUse use(job);
      problems[i] = body(i);
    } catch (const std::exception&) {
      problems[i] = kNoRoomForGpu;
    }
    if (problems[i] != nullptr) job.abandon();
    ends[i].set_value();
  };
  std::vector<std::pair<std::future<void>, Thread>> threads;
  threads.reserve(count);
  try {
    for (size_t i = 0; i < count; ++i) {
      std::future<void> end = ends[i].get_future();
      threads.emplace_back(std::move(end), Thread("hashgrove-tall", [&run, i] { run(i); }));
    }
  } catch (const std::exception&) {
    job.abandon();
  }
  try {
    report(0);
    for (const auto& thread : threads) {
      while (thread.first.wait_for(100ms) != std::future_status::ready) report(job.share_done());
    }
  } catch (...) {
    job.abandon();
    throw;
  }
  threads.clear();
  return problems;
}

// From the library that has the other module.
const tall::TallGpuModule* tall_module_beside(const GpuModule* module) {
  Dl_info info{};
  void* library =
      dladdr(module, &info) == 0 ? nullptr : dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  const auto* found =
      static_cast<const tall::TallGpuModule*>(dlsym(library, tall::TallGpuModule::kSymbol));
  return found != nullptr && found->version == tall::TallGpuModule::kVersion ? found : nullptr;
}

}  // namespace

const char* TallGpus::build(const tall::Tree& tree, tall::NodeRange nodes, uint8_t* out,
                            const std::function<void(double)>& report) {
  if (!CudaProcess::claim()) problem_ = "CUDA was started before this process forked";
  if (lost()) return problem_;
  const char* problem = nullptr;
  if (!found_) {
    tall::TreeJob none(tree, nodes, out);
    problem = on_cuda_threads(1, none, report, [this](size_t) { return find(); })[0];
    if (problem != nullptr && !is_shortage(problem)) problem_ = problem;
    if (problem != nullptr) return problem;
  }

  std::vector<Card*> cards;
  cards.reserve(cards_.size());
  for (Card& card : cards_) cards.push_back(&card);
  while (true) {
    std::erase_if(cards,
                  [](const Card* card) { return card == nullptr || card->problem != nullptr; });
    if (cards.empty()) break;
    tall::TreeJob job(tree, nodes, out);
    const std::vector<const char*> problems = on_cuda_threads(
        cards.size(), job, report, [&](size_t i) { return build_on(*cards[i], job); });
    problem = nullptr;
    for (size_t i = 0; i < cards.size(); ++i) {
      if (problems[i] == nullptr) continue;
      problem = problems[i];
      if (!is_shortage(problem)) cards[i]->problem = problem;
      cards[i] = nullptr;
    }
    if (problem == nullptr) return job.complete() ? nullptr : kGpuStopped;
  }
  if (std::all_of(cards_.begin(), cards_.end(),
                  [](const Card& card) { return card.problem != nullptr; })) {
    problem_ = cards_[0].problem.load();
  }
  return problem != nullptr ? problem : problem_.load();
}

const char* TallGpus::find() {
  const std::lock_guard lock(finding_);
  if (found_) return nullptr;
  const GpuSurvey survey = survey_gpus(settings_);
  if (survey.problem != nullptr) return survey.problem;
  module_ = tall_module_beside(survey.module);
  if (module_ == nullptr) return "the CUDA module is from another release";
  cards_.clear();
  for (const GpuInfo& device : survey.devices) cards_.emplace_back(device);
  found_ = true;
  return nullptr;
}

const char* TallGpus::build_on(Card& card, tall::TreeJob& job) {
  const char* problem = nullptr;
  const bool passed = card.tests.pass(job.tree(), [&](tall::TreeJob& test) {
    problem = module_->build(card.device, test);
    if (!CudaProcess::checkpoint()) problem = kGpuStopped;
  });
  if (problem != nullptr) return problem;
  return passed ? module_->build(card.device, job) : tall::kSelfTestFailed;
}

}  // namespace hashgrove
