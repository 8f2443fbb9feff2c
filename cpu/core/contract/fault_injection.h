// Bit flips on demand, to prove fault_check. Only test builds contain them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace hashgrove {

enum class FaultSite : uint8_t {
  none,
  fors,
  wots,
  tree,
  cache,
  key,
  position,
  root,
  body,
  message,
};

#ifdef HASHGROVE_TEST_HOOKS

inline constexpr bool kHasTestHooks = true;

// Flips one bit at the `countdown`-th passage of `site`, and at the next `repeats` too.
struct FaultPlan {
  std::atomic<FaultSite> site{FaultSite::none};
  std::atomic<int64_t> countdown{0};
  std::atomic<int64_t> repeats{0};
  std::atomic<uint64_t> bit{0};
  std::atomic<uint64_t> injected{0};

  bool strikes(FaultSite here) {
    if (site != here) return false;
    if (const int64_t left = countdown--; left > 0 || left < -repeats) return false;
    ++injected;
    return true;
  }
};
inline FaultPlan fault_plan;

inline void fault_point(FaultSite site, void* data, size_t size) {
  if (!fault_plan.strikes(site)) return;
  const uint64_t bit = fault_plan.bit % (8 * size);
  static_cast<uint8_t*>(data)[bit / 8] ^= static_cast<uint8_t>(1U << bit % 8);
}

#else

inline constexpr bool kHasTestHooks = false;

inline void fault_point(FaultSite, void*, size_t) {}

#endif

}  // namespace hashgrove
