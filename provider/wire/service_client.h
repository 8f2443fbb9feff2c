// The signing service as a back end: one connection, and a thread that reads the answers.
#pragma once

#include <mutex>
#include <unordered_map>

#include "cpu/core/contract/threads.h"
#include "provider/base/wakeup.h"
#include "provider/config/settings.h"
#include "provider/wire/protocol.h"
#include "provider/wire/read_watch.h"

namespace hashgrove {

class ServiceClient final : public Backend {
 public:
  static constexpr size_t kMaxPending = 4096;

  explicit ServiceClient(const Settings& settings) : settings_(settings) {}
  ~ServiceClient() override { stop(); }

  // False from a failure until the service answers again, which this has a thread find out.
  bool worth_trying() noexcept;
  // The service hears of these when it is back, so that its status shows them.
  void count_fallbacks(size_t count) { unreported_fallbacks_ += count; }

  void submit(Jobs jobs) noexcept override;
  // For a caller that is about to wait. If the job is the only one, the caller reads a prompt
  // answer itself, which spares a thread's wake-up. Anything else is left to the reading thread.
  void run_or_submit(Job& job) noexcept;
  void stop() noexcept override;
  void clear_cache() noexcept override;

 private:
  bool request_connection() noexcept;
  void run() noexcept;
  const char* converse();
  const char* read_responses();
  void read_own_answer(const Job* job) noexcept;
  bool deliver(const protocol::Response& response, const Job* only = nullptr);
  void disconnect(const char* reason) noexcept;

  const Settings& settings_;
  // Taken before mutex_. It guards the inbox, and keeps the socket open.
  std::mutex reading_;
  protocol::StreamBuffer inbox_;
  std::mutex mutex_;
  std::optional<Wakeup> wakeup_;
  Descriptor socket_;
  std::optional<ReadWatch> watch_;
  protocol::StreamBuffer outbox_;
  std::unordered_map<uint32_t, Job*> pending_;
  uint32_t next_id_ = 0;
  bool wanted_ = false;   // a connection is, or should be, under way
  bool greeted_ = false;  // keys may be sent
  bool stopping_ = false;
  Clock::time_point last_heard_;
  Clock::time_point retry_at_;
  bool down_ = false;
  std::atomic<uint64_t> unreported_fallbacks_{0};
  Thread thread_;
};

// The service's status, as JSON. Throws an Error if it does not answer. Without `trusted_users` it
// may run as anyone.
using TrustedUsers = std::optional<std::span<const uid_t>>;
std::string query_service_status(const std::string& path, TrustedUsers trusted_users);

}  // namespace hashgrove
