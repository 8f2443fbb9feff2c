// What each user has of the service. A user may take as much of a thing as is then still free, so
// one user alone gets half, and there is always some for the next.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "cpu/core/contract/threads.h"

namespace hashgrove::service {

struct Share {
  std::atomic<size_t> connections{0};
  std::atomic<size_t> memory{0};       // see MemoryAccount
  std::atomic<size_t> prompt_jobs{0};  // in the engine, ahead of bulk work
  std::atomic<Clock::time_point> last_beside_another{Clock::time_point::min()};
};

constexpr bool is_within_share(size_t own, size_t all, size_t limit) { return own + all < limit; }

class Shares {
 public:
  // For a user who is admitted. It stays for good.
  Share& of(const std::string& user) {
    const std::lock_guard lock(mutex_);
    return shares_[user];
  }

  // Notes a prompt request, and returns whether another user has made one of late.
  bool is_contested(Share& share, Clock::time_point now) {
    constexpr std::chrono::seconds kMemory{10};
    if (latest_.load(std::memory_order_relaxed) != &share) {
      Share* other = latest_.exchange(&share);
      if (other != nullptr && other != &share) other->last_beside_another = now;
    }
    return share.last_beside_another.load(std::memory_order_relaxed) > now - kMemory;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Share> shares_;
  std::atomic<Share*> latest_{nullptr};
};

}  // namespace hashgrove::service
