// The tuning profile: launch shapes, and the batch sizes from which the GPU beats the CPU.
#pragma once

#include <string>

#include "cpu/core/contract/gpu_module.h"
#include "provider/config/settings.h"

namespace hashgrove {

struct Profile {
  static constexpr size_t kMaxFileBytes = 64 << 10;
  static constexpr uint32_t kNever = 1 << 20;

  std::string machine;  // what it was measured on
  LaunchShape shape;
  uint32_t crossover[kSetCount][kOperationCount] = {};

  // From the hardware's properties alone. `gpus` must not be empty.
  static Profile defaults(std::span<const GpuInfo> gpus, unsigned threads);

  // Throws an Error that says what is wrong with the text.
  static Profile parse(std::string_view text);
  std::string to_text() const;
};

// Empty if there is no setting and no home folder.
std::string profile_path(const Settings& settings);

// Replaces `profile` with the saved one if that is sound and was measured on the same machine.
// Returns what it found, for `hashgrove info`.
std::string load_profile(const std::string& path, Profile& profile);

}  // namespace hashgrove
