// Counts of what an engine has done.
#pragma once

#include <sched.h>

#include <atomic>

#include "cpu/core/contract/job.h"
#include "provider/config/settings.h"

namespace hashgrove {

// Millions of jobs a second end on many threads at once, so each processor counts apart.
class Counters {
 public:
  std::atomic<uint64_t> fallbacks{0};  // jobs meant for a GPU or the service that the CPU did
  std::atomic<uint64_t> faults{0};

  void count_started(Operation operation, size_t jobs) {
    shard().started[index(operation)] += jobs;
  }
  void count_completed(Place place, Operation operation) {
    ++shard().ended[static_cast<size_t>(place)][index(operation)];
  }
  // A job that failed.
  void count_other_end(Operation operation) { ++shard().ended[kOther][index(operation)]; }

  uint64_t completed(Place place, Operation operation) const {
    return ended(static_cast<size_t>(place), operation);
  }

  uint64_t in_flight(Operation operation) const {
    uint64_t count = 0;
    for (size_t way = 0; way <= kOther; ++way) count -= ended(way, operation);
    for (const Shard& shard : shards_) count += shard.started[index(operation)];
    return count;
  }

 private:
  static constexpr size_t kOther = kPlaceCount;

  struct alignas(128) Shard {
    std::atomic<uint64_t> started[kOperationCount] = {};
    std::atomic<uint64_t> ended[kPlaceCount + 1][kOperationCount] = {};
  };

  static size_t index(Operation operation) { return static_cast<size_t>(operation); }
  Shard& shard() { return shards_[static_cast<size_t>(sched_getcpu()) % std::size(shards_)]; }

  uint64_t ended(size_t way, Operation operation) const {
    uint64_t count = 0;
    for (const Shard& shard : shards_) count += shard.ended[way][index(operation)];
    return count;
  }

  Shard shards_[16];
};

}  // namespace hashgrove
