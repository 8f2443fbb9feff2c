// How many processors this process may use, and how many are idle.
#pragma once

#include <string>

#include "cpu/core/contract/kept_descriptor.h"

namespace hashgrove::cpu {

// The fewer of what affinity and the control groups allow. `root` prefixes /proc and /sys.
unsigned allowed_cpus(const std::string& root = "");

// Keeps its file open, so that asking works after a chroot and opens nothing.
class LoadGauge {
 public:
  LoadGauge();
  // Over the whole machine, at this instant. Very many if that cannot be told.
  unsigned idle_cpus() const noexcept;

 private:
  KeptDescriptor file_;
  long online_;
};

}  // namespace hashgrove::cpu
