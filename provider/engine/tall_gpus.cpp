#include "provider/engine/tall_gpus.h"

#include <algorithm>
#include <future>

#include "provider/base/events.h"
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
std::vector<GpuProblem> on_cuda_threads(size_t count, tall::TreeJob& job,
                                        const std::function<void(double)>& report,
                                        const std::function<GpuProblem(size_t)>& body) {
  std::vector<GpuProblem> problems(count, kNoRoomForGpu);
  std::vector<std::promise<void>> ends(count);
  const auto run = [&](size_t i) {
    try {
      const CudaUse use(job);
      problems[i] = body(i);
    } catch (const std::exception&) {
      problems[i] = kNoRoomForGpu;
    }
    if (problems[i]) job.abandon();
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

}  // namespace

GpuProblem TallGpus::lost() const {
  if (!found_ || never_found_ != nullptr) return GpuProblem::lasting(never_found_);
  const auto is_lost = [](const Card& card) { return card.health.problem().is_lasting(); };
  return std::ranges::all_of(cards_, is_lost) ? cards_[0].health.problem() : GpuProblem{};
}

GpuProblem TallGpus::build(const tall::Tree& tree, tall::NodeRange nodes, uint8_t* out,
                           const std::function<void(double)>& report, bool second_pass) {
  if (!CudaProcess::claim()) never_found_ = CudaProcess::kForked.text;
  if (const GpuProblem problem = lost()) return problem;
  if (!found_) {
    tall::TreeJob none(tree, nodes, out);
    const GpuProblem problem =
        on_cuda_threads(1, none, report, [this](size_t) { return find(); })[0];
    if (problem.is_lasting()) never_found_ = problem.text;
    if (problem) return problem;
  }

  std::vector<Card*> cards;
  cards.reserve(cards_.size());
  for (Card& card : cards_) cards.push_back(&card);
  GpuProblem problem;
  while (true) {
    std::erase_if(cards,
                  [](const Card* card) { return card == nullptr || card->health.problem(); });
    if (cards.empty()) return problem ? problem : lost();
    tall::TreeJob job(tree, nodes, out, second_pass);
    const std::vector<GpuProblem> problems = on_cuda_threads(
        cards.size(), job, report, [&](size_t i) { return build_on(*cards[i], job); });
    problem = {};
    for (size_t i = 0; i < cards.size(); ++i) {
      if (!problems[i]) continue;
      problem = problems[i];
      if (problem.is_lasting() && cards[i]->health.lose(problem.text))
        report_event(Event::gpu_lost, problem.text);
      cards[i] = nullptr;
    }
    if (!problem) return job.complete() ? GpuProblem{} : kGpuStopped;
  }
}

void TallGpus::count_mismatch() {
  for (Card& card : cards_) {
    if (card.health.count_mismatch() && card.health.lose(kKeepsMismatching.text))
      report_event(Event::gpu_lost, kKeepsMismatching.text);
  }
}

GpuProblem TallGpus::find() {
  const std::lock_guard lock(finding_);
  if (found_) return {};
  const GpuSurvey survey = survey_gpus(settings_);
  if (survey.problem) return survey.problem;
  module_ = survey.module;
  cards_.clear();
  for (const GpuInfo& device : survey.devices) cards_.emplace_back(device, health_[device.number]);
  found_ = true;
  return {};
}

GpuProblem TallGpus::build_on(Card& card, tall::TreeJob& job) {
  GpuProblem problem;
  const bool passed = card.tests.pass(job.tree(), [&](tall::TreeJob& test) {
    problem = module_->build_tall(card.device, test);
    if (!CudaProcess::checkpoint()) problem = kGpuStopped;
  });
  if (problem) return problem;
  if (!passed) return GpuProblem::lasting(tall::kSelfTestFailed);
  problem = module_->build_tall(card.device, job);
  // Other work may have shown meanwhile that the card is not to be trusted.
  return problem ? problem : card.health.problem();
}

}  // namespace hashgrove
