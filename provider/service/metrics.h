// What `hashgrove status` shows. Any thread may use it.
#pragma once

#include <array>
#include <string>

#include "provider/engine/engine.h"

namespace hashgrove::service {

class Metrics {
 public:
  std::atomic<uint64_t> clients{0};
  std::atomic<uint64_t> clients_refused{0};
  std::atomic<uint64_t> clients_dropped{0};
  std::atomic<uint64_t> client_fallbacks{0};

  void record_latency(Clock::duration latency) {
    const std::lock_guard lock(mutex_);
    latencies_[samples_++ % latencies_.size()] =
        std::chrono::duration<float, std::milli>(latency).count();
  }

  std::string to_json(Engine& engine) const;

 private:
  mutable std::mutex mutex_;
  std::array<float, 4096> latencies_{};  // of the latest signatures
  uint64_t samples_ = 0;
  Clock::time_point started_ = Clock::now();
};

}  // namespace hashgrove::service
