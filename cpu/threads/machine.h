// How many processors this process may use, and how many are idle.
#pragma once

#include <string>

namespace hashgrove::cpu {

// The fewer of what affinity and the control groups allow. `root` prefixes /proc and /sys.
unsigned allowed_cpus(const std::string& root = "");

// Over the whole machine, at this instant. Very many if that cannot be told.
unsigned idle_cpus() noexcept;

}  // namespace hashgrove::cpu
