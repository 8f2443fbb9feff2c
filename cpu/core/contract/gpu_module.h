// What the CUDA module exports. It is private: the module and its loader ship together.
#pragma once

#include "cpu/core/contract/gpu_health.h"
#include "cpu/core/contract/job_queue.h"

namespace hashgrove {

namespace tall {
class TreeJob;
}

inline void hand_over(JobList& jobs, Backend& backend) noexcept {
  while (!jobs.empty()) {
    Job* run[256];
    size_t count = 0;
    while (count < std::size(run) && !jobs.empty()) run[count++] = &jobs.pop();
    backend.submit(std::span(run).first(count));
  }
}

struct GpuInfo {
  int number;
  char name[96];
  int major, minor;
  int multiprocessors;
  size_t memory_bytes;
};

// Relative to the card's size, so that one default suits every card.
struct LaunchShape {
  uint32_t batch_work = 256;   // of a full batch, in thousands of hashes a multiprocessor
  uint32_t verify_spread = 4;  // a verification batch starts a block for this many multiprocessors
};

struct GpuOptions {
  std::span<const GpuInfo> devices;  // one queue each; a card may appear more than once
  size_t cache_bytes;                // for all of them together
  LaunchShape shape;
  GpuHealth& health;  // it must outlive the back end
  void (*on_card_lost)(const char* reason) noexcept;
};

// It serves for as long as one card does. A job is `unavailable` only once all are lost for good.
class GpuBackend : public Backend {
 public:
  // Why one of GpuOptions::devices is out of service.
  virtual GpuProblem card_problem(size_t index) const noexcept = 0;
  // Why they all are. It is a shortage if any of them may yet come back.
  virtual GpuProblem problem() const noexcept = 0;
};

// CUDA registers exit handlers as it starts. This is called after each step, so that the loader
// can put its own ahead of them. Returning false abandons the start.
using StartCheckpoint = bool (*)() noexcept;

// Each function calls CUDA on the calling thread.
struct GpuModule {
  static constexpr uint32_t kVersion = 4;
  static constexpr size_t kMaxDevices = kMaxGpus;
  static constexpr const char* kSymbol = "hashgrove_gpu_module";

  uint32_t version;
  // It leaves out a card that does not answer.
  GpuProblem (*list)(GpuInfo (&devices)[kMaxDevices], size_t& count, StartCheckpoint) noexcept;
  // Each card takes the known-answer tests. It fails if none is then in service.
  GpuProblem (*open)(const GpuOptions& options, GpuBackend*& backend, StartCheckpoint) noexcept;
  // The card's rate for one hash function, in calls a second, with nothing else to do.
  GpuProblem (*hash_rate)(const GpuInfo& device, Family family, bool sha512, double& rate) noexcept;
  // Takes pieces of a tall tree until there are none. Jobs on one card take turns.
  GpuProblem (*build_tall)(const GpuInfo& device, tall::TreeJob& job) noexcept;
};

}  // namespace hashgrove
