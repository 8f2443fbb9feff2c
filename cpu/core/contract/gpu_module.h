// What the CUDA module exports. It is private: the module and its loader ship together.
#pragma once

#include "cpu/core/contract/job.h"

namespace hashgrove {

inline constexpr const char* kGpuStopped = "the GPU back end has stopped";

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
};

// CUDA registers exit handlers as it starts. This is called after each step, so that the loader
// can put its own ahead of them. Returning false abandons the start.
using StartCheckpoint = bool (*)() noexcept;

// Failures come back as a reason in static storage; null means success.
struct GpuModule {
  static constexpr uint32_t kVersion = 2;
  static constexpr size_t kMaxDevices = 64;
  static constexpr const char* kSymbol = "hashgrove_gpu_module";

  uint32_t version;
  const char* (*list)(GpuInfo (&devices)[kMaxDevices], size_t& count, StartCheckpoint) noexcept;
  const char* (*open)(const GpuOptions& options, Backend*& backend, StartCheckpoint) noexcept;
  // The card's rate for one hash function, in calls a second, with nothing else to do.
  const char* (*hash_rate)(const GpuInfo& device, Family family, bool sha512,
                           double& rate) noexcept;
};

}  // namespace hashgrove
