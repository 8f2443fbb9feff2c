// Bit flips on demand, to prove fault_check. Only test builds contain them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace hashgrove {

enum class FaultSite : uint8_t { none, fors, wots, tree, cache };

#ifdef HASHGROVE_TEST_HOOKS

inline constexpr bool kHasTestHooks = true;

// Flips one bit, once, at the `countdown`-th passage of `site`.
struct FaultPlan {
  std::atomic<FaultSite> site{FaultSite::none};
  std::atomic<int64_t> countdown{0};
  std::atomic<uint64_t> bit{0};
  std::atomic<uint64_t> injected{0};

  bool strikes(FaultSite here) {
    if (site != here || countdown-- != 0) return false;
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
