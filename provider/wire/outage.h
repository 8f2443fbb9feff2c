// How long the service has been away, for all of a process's requests together.
#pragma once

#include <mutex>
#include <optional>

#include "cpu/core/contract/threads.h"

namespace hashgrove::protocol {

// A held key cannot sign elsewhere, so its requests outlast a restart that takes this long.
inline constexpr std::chrono::seconds kRestartLimit{5};

class Outage {
 public:
  // Returns whether it may still be a restart. A failure long after the last starts another outage.
  bool note_failure(Clock::time_point now) {
    const std::lock_guard lock(mutex_);
    if (!is_current(now)) start_ = now;
    last_failure_ = now;
    begun_ = true;
    return now - start_ < kRestartLimit;
  }

  // A handshake has waited for it in vain. Later ones do not wait, until it has answered again.
  void give_up() { given_up_ = true; }
  bool given_up() const { return given_up_.load(std::memory_order_relaxed); }

  void end() {
    if (begun()) begun_ = false;
    if (given_up()) given_up_ = false;
  }
  bool begun() const { return begun_.load(std::memory_order_relaxed); }
  bool outlasts_a_restart(Clock::time_point now) const {
    const std::lock_guard lock(mutex_);
    return is_current(now) && now - start_ >= kRestartLimit;
  }

 private:
  bool is_current(Clock::time_point now) const {
    return begun_ && now - last_failure_ <= kRestartLimit;
  }

  mutable std::mutex mutex_;
  std::atomic<bool> begun_{false};
  std::atomic<bool> given_up_{false};
  Clock::time_point start_;
  Clock::time_point last_failure_;
};

}  // namespace hashgrove::protocol
