// Whether the CPU's hash units may still be used.
#pragma once

#include <atomic>
#include <cstdint>

namespace hashgrove::cpu {

// Mismatches in a row take out first the chosen instructions, and then the portable code too. A
// mismatch counts only if its work began after the last one, since one glitch may strike all cores.
class UnitHealth {
 public:
  static constexpr uint32_t kStrikes = 3;
  enum Stage : uint8_t { sound, portable, out };

  // How things stood when a piece of work began.
  struct Standing {
    uint32_t strikes;
    Stage stage() const { return static_cast<Stage>(strikes / kStrikes); }
  };
  Standing now() const { return {strikes_}; }

  // For checked work alone.
  void record(Standing at_start, bool agreed) {
    uint32_t seen = at_start.strikes;
    const uint32_t next = agreed ? seen - seen % kStrikes : seen + 1;
    if (next != seen && at_start.stage() != out) strikes_.compare_exchange_strong(seen, next);
  }

 private:
  std::atomic<uint32_t> strikes_{0};
};

}  // namespace hashgrove::cpu
