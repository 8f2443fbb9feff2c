// The signing service as a back end. Its jobs are RemoteJobs.
#pragma once

#include <deque>

#include "provider/config/settings.h"
#include "provider/wire/connection.h"

namespace hashgrove {

class ServiceClient final : public Backend {
 public:
  // Connects when it is first needed.
  explicit ServiceClient(const Settings& settings);

  // For requests that take a connection of their own.
  protocol::Endpoint& endpoint() { return endpoint_; }

  // False from a failure until the service answers again.
  bool worth_trying() noexcept { return connections_[0].worth_trying(); }
  // How a handshake would fare there now. It never waits.
  protocol::Health health() noexcept { return connections_[0].health(); }
  // The service hears of these when it is back, so that its status shows them.
  void count_fallbacks(size_t count) { unreported_fallbacks_ += count; }

  // False if no thread can start. A caller that must not block then gives its job a watch.
  bool has_thread() noexcept { return connections_[0].has_thread(); }
  // Finishes the jobs whose answers are there, without waiting.
  void read_answers() noexcept { connections_[0].read_answers(); }

  void submit(Jobs jobs) noexcept override;
  void drop_cancelled() noexcept override;
  void stop() noexcept override;

 private:
  protocol::Connection& connection_for(const RemoteJob& job);

  protocol::Endpoint endpoint_;
  std::atomic<uint64_t> unreported_fallbacks_{0};
  std::deque<protocol::Connection> connections_;
};

}  // namespace hashgrove
