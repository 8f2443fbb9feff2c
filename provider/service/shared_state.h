// What all sessions share.
#pragma once

#include "provider/base/wakeup.h"
#include "provider/service/admission.h"
#include "provider/service/held_keys.h"
#include "provider/service/shares.h"

namespace hashgrove::service {

// The other end of a session.
struct Client {
  User user;
  bool only_tls;
  Share& share;
};

struct SharedState {
  SharedState(Runtime& shared_runtime, const std::string& audit_path, Admission who = {},
              std::vector<std::string> certificate_files = {})
      : runtime(shared_runtime),
        admission(std::move(who)),
        metrics(std::move(certificate_files)),
        held_keys(runtime, metrics, audit_path) {}

  // Besides the one job and the buffer that each client may always have.
  bool has_memory(const Client& client) const {
    constexpr size_t kMaxBytesInAll = 384 << 20;
    return is_within_share(client.share.memory, memory, kMaxBytesInAll);
  }

  Runtime& runtime;
  const Admission admission;
  Shares shares;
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
