// Choosing, for each hash function, the instructions that this processor runs best.
#pragma once

#include <chrono>
#include <optional>
#include <string_view>
#include <vector>

#include "cpu/lanes/lanes.h"

namespace hashgrove::cpu {

struct UnitPair {
  const HashUnit* bulk;
  const HashUnit* serial;  // for a lone hash

  const HashUnit& for_lanes(uint32_t lanes) const { return lanes == 1 ? *serial : *bulk; }
};

struct Isa {
  UnitPair sha256, sha512, keccak;
};

// The values of the `isa` setting, on any processor.
inline constexpr std::string_view kIsaNames[] = {"auto",   "portable", "avx2",     "sha-ni",
                                                 "avx512", "neon",     "arm-sha2", "arm-sha3"};

// Empty if the processor or the operating system lacks it.
std::optional<Isa> find_isa(std::string_view name);
std::vector<std::string_view> supported_isas();

// Calls a second on this thread, with nothing else to do: chain steps, or H for SHA-512.
double hash_rate(const HashUnit& unit, std::chrono::duration<double> duration);

}  // namespace hashgrove::cpu
