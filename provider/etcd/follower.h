// The service's thread that keeps a mirror fresh, and writes the counts of FIPS 205 keys.
#pragma once

#include <condition_variable>
#include <thread>

#include "provider/etcd/mirror.h"

namespace hashgrove::etcd {

inline constexpr std::chrono::milliseconds kFollowInterval{200};

// These counts only inform, so one whose transaction has an unknown outcome may be added twice.
void add_to_counts(Mirror& mirror, const std::map<KeyId, uint64_t>& counts,
                   const StillWanted& wanted);

class Follower {
 public:
  explicit Follower(Mirror& mirror);

  void count(const KeyId& id, uint64_t signatures);
  // Empty while the mirror is fresh.
  std::string why_out_of_touch() const;

 private:
  void run(const std::stop_token& stop) noexcept;
  bool write_counts(const StillWanted& wanted);

  Mirror& mirror_;
  mutable std::mutex mutex_;
  std::string problem_;
  std::map<KeyId, uint64_t> unwritten_;
  std::jthread thread_;
};

}  // namespace hashgrove::etcd
