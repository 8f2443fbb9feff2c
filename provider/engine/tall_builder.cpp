#include "provider/engine/tall_builder.h"

#include "cpu/tall/cpu_trees.h"
#include "provider/base/error.h"
#include "provider/engine/tall_gpus.h"

namespace hashgrove {
namespace {

// Under `auto`, CUDA starts once the CPU's work, this job included, takes as long as that does.
constexpr double kCoreCostPerSecond = 40e6;
constexpr double kCudaStartSeconds = 0.4;
// A GPU takes this long for each hash of one leaf, however few leaves there are.
constexpr double kGpuSecondsPerCost = 1.5e-6;
constexpr double kGpuLaunchSeconds = 1e-3;

}  // namespace

struct TallBuilder::State {
  State(const Settings& settings, GpuHealth& health) : gpus(settings, health) {}

  TallGpus gpus;
  tall::SelfTests cpu_tests;
  std::atomic<uint64_t> cost_so_far{0};
};

TallBuilder::TallBuilder(const Settings& settings, cpu::CpuBackend& cpu, const GpuLauncher& gpu,
                         Counters& counters)
    : settings_(settings),
      cpu_(cpu),
      gpu_(gpu),
      counters_(counters),
      state_(std::make_unique<State>(settings, gpu.health())) {}

TallBuilder::~TallBuilder() = default;

tall::CpuTree TallBuilder::on_cpu(const tall::Tree& tree) {
  const bool passed = state_->cpu_tests.pass(tree, [this](tall::TreeJob& job) {
    tall::CpuTree(job.tree(), cpu_.isa(), cpu_.pool()).build(job, [] {});
  });
  if (!passed) throw Error(Reason::backend_unavailable, tall::kSelfTestFailed);
  return {tree, cpu_.isa(), cpu_.pool()};
}

Place TallBuilder::build(const tall::Tree& tree, tall::NodeRange nodes, uint8_t* out,
                         const Report& report, bool second_pass) {
  if (wants_gpu(tree, nodes)) {
    const GpuProblem problem = state_->gpus.build(tree, nodes, out, report, second_pass);
    if (!problem) return Place::cuda;
    if (settings_.backend) throw Error(Reason::backend_unavailable, problem.text);
    if (state_->gpus.found()) ++counters_.fallbacks;
    // After a shortage, the next try waits until it is worth a start again.
    state_->cost_so_far = 0;
  }
  tall::TreeJob job(tree, nodes, out);
  on_cpu(tree).build(job, [&] { report(job.share_done()); });
  return Place::cpu;
}

void TallBuilder::count_gpu_mismatch() { state_->gpus.count_mismatch(); }

bool TallBuilder::wants_gpu(const tall::Tree& tree, tall::NodeRange nodes) {
  if (settings_.backend) return settings_.backend == Place::cuda;
  if (!settings_.service.empty() || !gpu_.may_exist() || state_->gpus.lost()) return false;
  const double cpu_rate = kCoreCostPerSecond * cpu_.pool().threads();
  const double leaf_cost = tall::tree_work(tree, 1).cost();
  const uint64_t cost = static_cast<uint64_t>(leaf_cost) * nodes.count << nodes.level;
  if (static_cast<double>(cost) / cpu_rate < kGpuLaunchSeconds + kGpuSecondsPerCost * leaf_cost) {
    return false;
  }
  const auto so_far = static_cast<double>(state_->cost_so_far += cost);
  return gpu_.ready() || so_far / cpu_rate > kCudaStartSeconds;
}

}  // namespace hashgrove
