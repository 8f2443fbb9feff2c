// The indices that this process has taken from the cluster and not yet used. They are only in
// memory, and only for a moment, so a machine that is rolled back has none to use again.
#pragma once

#include <deque>

#include "provider/etcd/mirror.h"

namespace hashgrove::etcd {

// Throws if the key waits to be adopted.
void check_ready(const KeyRecord& key, const SharedRanges& shared);

class Reserve {
 public:
  explicit Reserve(Mirror& mirror) : mirror_(mirror) {}

  // `before_asking` may throw, if the cluster is known not to answer.
  uint64_t take(const KeyRecord& key, const StillWanted& wanted,
                const std::function<void()>& before_asking);

 private:
  // The time of day, since the steady clock stands still while a machine is suspended.
  using Time = std::chrono::system_clock::time_point;

  struct OfKey {
    std::mutex mutex;
    std::deque<uint64_t> indices;
    uint64_t generation = 0;
    Time reserved;
    Time second_began;
    uint64_t taken_in_second = 0;
  };

  OfKey& of(const KeyId& id);

  Mirror& mirror_;
  std::mutex mutex_;
  std::map<KeyId, OfKey> keys_;
};

}  // namespace hashgrove::etcd
