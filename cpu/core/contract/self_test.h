// The known-answer tests that a back end passes before the first real job that needs their code.
#pragma once

#include <functional>

#include "cpu/core/contract/tree_cache.h"

namespace hashgrove {

inline constexpr const char* kSelfTestFailed =
    "it failed its known-answer test and is out of service";

// Hypertrees of two layers, each just large enough to take one way through the code.
enum class ToyShape : uint8_t {
  low,      // that of the `f` sets
  tall,     // that of the `s` sets on a CPU
  crowned,  // that of the `s` sets on a card, where a tree spans blocks and may keep only its crown
};
inline constexpr size_t kToyShapeCount = 3;

struct KnownAnswer {
  Params params;
  uint64_t body_checksum;

  // All but PK.root.
  JobInput input() const;
};
const KnownAnswer& known_answer(uint32_t suite, ToyShape shape);

// FNV-1a.
uint64_t checksum(std::span<const uint8_t> bytes);

// Makes a key, signs without a cached tree and with one, and verifies. `compute` does a job at once
// through `cache`, which is the test's own, and returns its status.
bool gives_known_answer(const KnownAnswer& answer, TreeCache& cache,
                        const std::function<Status(Job&)>& compute);

}  // namespace hashgrove
