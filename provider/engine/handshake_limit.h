// Bounds how long a TLS handshake waits for its signature. A server that queued every one would,
// under overload, sign only for clients that have given up. Those past the bound fail at once.
#pragma once

#include <algorithm>
#include <mutex>

#include "cpu/core/contract/threads.h"

namespace hashgrove {

class HandshakeLimit {
 public:
  using Seconds = std::chrono::duration<double>;

  // `always_admitted` handshakes may wait however slow signing seems.
  HandshakeLimit(Seconds longest_wait, size_t always_admitted)
      : longest_wait_(longest_wait), always_admitted_(always_admitted) {}

  // `guess` stands for the time between two signatures until that has been measured.
  bool admit(Seconds guess, Clock::time_point now) {
    const std::lock_guard lock(mutex_);
    if (is_full(guess)) return false;
    if (open_++ == 0) busy_since_ = now;
    return true;
  }

  bool would_admit(Seconds guess) {
    const std::lock_guard lock(mutex_);
    return !is_full(guess);
  }

  // Once for each that was admitted.
  void leave(bool with_signature, Clock::time_point now) {
    const std::lock_guard lock(mutex_);
    --open_;
    busy_ += std::clamp<Seconds>(now - std::exchange(busy_since_, now), {}, kLongestGap);
    if (with_signature) ++signatures_;
    if (busy_ > kMemory && signatures_ > kFewestSamples) {
      busy_ /= 2;
      signatures_ /= 2;
    }
  }

 private:
  bool is_full(Seconds guess) const {
    const Seconds interval = signatures_ == 0 ? guess : busy_ / signatures_;
    return open_ >= always_admitted_ && static_cast<double>(open_) * interval > longest_wait_;
  }

  // A longer one is a restart or a stall, and says nothing of the rate.
  static constexpr Seconds kLongestGap{0.25};
  static constexpr Seconds kMemory{0.5};
  static constexpr double kFewestSamples = 32;

  const Seconds longest_wait_;
  const size_t always_admitted_;
  std::mutex mutex_;
  size_t open_ = 0;
  Clock::time_point busy_since_;
  Seconds busy_{};  // of late, with a handshake open
  double signatures_ = 0;
};

}  // namespace hashgrove
