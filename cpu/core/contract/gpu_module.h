// What the CUDA module exports. It is private: the module and its loader ship together.
#pragma once

#include <algorithm>

#include "cpu/core/contract/job_queue.h"
#include "cpu/core/contract/threads.h"

namespace hashgrove {

inline constexpr const char* kGpuStopped = "the GPU back end has stopped";
inline constexpr const char* kGpuOutOfMemory = "the GPU is out of memory";
inline constexpr const char* kGpuTaken = "another process has the GPU to itself";
inline constexpr const char* kNoRoomForGpu = "no memory or no thread for the GPU back end";

// A shortage may pass, so whatever it stopped is tried again. Any other problem is final.
inline bool is_shortage(const char* problem) {
  const std::string_view text = problem != nullptr ? problem : "";
  return text == kGpuOutOfMemory || text == kGpuTaken || text == kNoRoomForGpu;
}

// When to try again after a shortage. A failed try can take a good part of a second.
class Backoff {
 public:
  bool is_over() const { return delay_ == Clock::duration{} || Clock::now() >= end_; }
  void reset() { delay_ = {}; }
  void lengthen() {
    delay_ = std::clamp<Clock::duration>(2 * delay_, kShortest, kLongest);
    end_ = Clock::now() + delay_;
  }

 private:
  static constexpr std::chrono::milliseconds kShortest{250}, kLongest{8000};
  Clock::duration delay_{};
  Clock::time_point end_;
};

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
  void (*on_card_lost)(const char* reason) noexcept;
};

// It serves for as long as one card does. A job is `unavailable` only once all are lost for good.
class GpuBackend : public Backend {
 public:
  // Why one of GpuOptions::devices is out of service, or null.
  virtual const char* card_problem(size_t index) const noexcept = 0;
};

// CUDA registers exit handlers as it starts. This is called after each step, so that the loader
// can put its own ahead of them. Returning false abandons the start.
using StartCheckpoint = bool (*)() noexcept;

// Failures come back as a reason in static storage; null means success.
struct GpuModule {
  static constexpr uint32_t kVersion = 3;
  static constexpr size_t kMaxDevices = 64;
  static constexpr const char* kSymbol = "hashgrove_gpu_module";

  uint32_t version;
  // It leaves out a card that does not answer.
  const char* (*list)(GpuInfo (&devices)[kMaxDevices], size_t& count, StartCheckpoint) noexcept;
  // Each card takes the known-answer tests. It fails if none is then in service.
  const char* (*open)(const GpuOptions& options, GpuBackend*& backend, StartCheckpoint) noexcept;
  // The card's rate for one hash function, in calls a second, with nothing else to do.
  const char* (*hash_rate)(const GpuInfo& device, Family family, bool sha512,
                           double& rate) noexcept;
};

}  // namespace hashgrove
