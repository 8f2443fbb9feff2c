// What `hashgrove status` shows. Any thread may use it.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "provider/service/certificates.h"
#include "provider/signing/runtime.h"

namespace hashgrove::service {

class Metrics {
 public:
  explicit Metrics(std::vector<std::string> certificate_files)
      : certificates(std::move(certificate_files)) {}

  mutable Certificates certificates;
  std::atomic<uint64_t> clients{0};
  std::atomic<uint64_t> clients_refused{0};
  std::atomic<uint64_t> clients_dropped{0};
  std::atomic<uint64_t> client_fallbacks{0};
  std::atomic<uint64_t> handshakes_turned_away{0};
  std::atomic<uint64_t> audit_failures{0};

  static constexpr float kLatencyBoundsMs[] = {0.25, 0.5, 1,   2.5, 5,    10,   25,
                                               50,   100, 250, 500, 1000, 2500, 10000};

  void record_latency(Clock::duration latency) {
    const std::lock_guard lock(mutex_);
    const float milliseconds = std::chrono::duration<float, std::milli>(latency).count();
    latencies_[samples_++ % latencies_.size()] = milliseconds;
    latency_sum_ += milliseconds;
    ++latency_buckets_[std::ranges::lower_bound(kLatencyBoundsMs, milliseconds) - kLatencyBoundsMs];
  }

  // A client chooses the key, so past some the rest are counted together, under zeros.
  void count_refusal(const KeyId& key, Reason reason) {
    constexpr size_t kMostKinds = 100;
    const std::lock_guard lock(mutex_);
    const bool has_room = refusals_.size() < kMostKinds || refusals_.contains({key, reason});
    ++refusals_[{has_room ? key : KeyId{}, reason}];
  }

  void count_held_signature(const KeyId& key, const std::string& label, const std::string& user) {
    const std::lock_guard lock(mutex_);
    KeyUse& use = held_signatures_[key];
    use.label = label;
    ++use.by_user[user];
  }

  std::string to_json(Runtime& runtime) const;

 private:
  struct KeyUse {
    std::string label;
    std::map<std::string, uint64_t> by_user;
  };

  mutable std::mutex mutex_;
  std::array<float, 4096> latencies_{};  // of the latest signatures
  std::map<KeyId, KeyUse> held_signatures_;
  std::array<uint64_t, std::size(kLatencyBoundsMs) + 1> latency_buckets_{};
  std::map<std::pair<KeyId, Reason>, uint64_t> refusals_;
  uint64_t samples_ = 0;
  double latency_sum_ = 0;
  Clock::time_point started_ = Clock::now();
};

}  // namespace hashgrove::service
