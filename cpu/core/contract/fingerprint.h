// The tree cache's name for a job's key.
#pragma once

#include "cpu/core/contract/tree_cache.h"
#include "cpu/core/hash/keccak.h"

namespace hashgrove {
namespace {

// SHAKE256 of the three key fields, the shape, and whether the job is checked, so that a checked
// job meets only trees that were computed twice. `Ops` may be a masked word type.
template <class Ops = PlainOps<uint64_t>, class Share, class Reveal>
KeyFingerprint fingerprint(const Job& job, Share share, Reveal reveal) {
  constexpr size_t kKeyLanes = 3 * kMaxN / 8;
  Wiped<std::array<uint64_t, 25>> block{};
  std::memcpy(block.data(), &job.input, 8 * kKeyLanes);
  const Params& params = *job.params;
  for (const uint32_t byte : {params.suite(), params.layers, params.tree_height})
    block[kKeyLanes] = (block[kKeyLanes] | byte) << 8;
  block[kKeyLanes] |= job.checked ? 1 : 0;
  block[kKeyLanes + 1] = kShakeFirstPad;
  block[kShake256RateLanes - 1] = kShakeLastPad;
  typename Ops::Word state[25];
  for (size_t i = 0; i < block.size(); ++i) state[i] = share(block[i]);
  Keccak<Ops>::permute(state);
  KeyFingerprint result{};
  for (size_t i = 0; i < result.size(); ++i) result[i] = reveal(state[i]);
  wipe(state, sizeof state);
  declassify(&result, sizeof result);
  return result;
}

inline KeyFingerprint fingerprint(const Job& job) {
  return fingerprint(job, std::identity{}, std::identity{});
}

}  // namespace
}  // namespace hashgrove
