// What all sessions share.
#pragma once

#include "provider/base/wakeup.h"
#include "provider/service/held_keys.h"

namespace hashgrove::service {

struct SharedState {
  SharedState(Runtime& shared_runtime, const std::string& audit_path)
      : runtime(shared_runtime), held_keys(runtime, metrics, audit_path) {}

  Runtime& runtime;
  Engine& engine = runtime.engine();
  const Wakeup token;  // which each hello carries, and nobody waits for
  Metrics metrics;
  HeldKeys held_keys;
  std::atomic<size_t> memory{0};  // see MemoryAccount
  std::atomic<size_t> running_jobs{0};
  // When a job last ended, or started with no other running.
  std::atomic<Clock::time_point> last_progress{};
};

}  // namespace hashgrove::service
