#include "provider/wire/service_client.h"

namespace hashgrove {
namespace {

// Signatures are long, and one socket carries far fewer than a card makes.
constexpr size_t kMaxConnections = 8;
constexpr size_t kJobsBeforeAnother = 128;

}  // namespace

ServiceClient::ServiceClient(const Settings& settings)
    : endpoint_{settings.service, settings.service_users} {
  const size_t count = settings.service.empty() ? 1 : kMaxConnections;
  while (connections_.size() < count) connections_.emplace_back(endpoint_, unreported_fallbacks_);
}

void ServiceClient::submit(Jobs jobs) noexcept {
  if (!jobs.empty()) connection_for(static_cast<const RemoteJob&>(*jobs[0])).submit(jobs);
}

void ServiceClient::drop_cancelled() noexcept {
  for (protocol::Connection& connection : connections_) {
    if (connection.load() != 0) connection.drop_cancelled();
  }
}

void ServiceClient::stop() noexcept {
  for (protocol::Connection& connection : connections_) connection.stop();
}

protocol::Connection& ServiceClient::connection_for(const RemoteJob& job) {
  protocol::Connection* best = &connections_[0];
  for (protocol::Connection& other : connections_) {
    if (job.watch || best->load() < kJobsBeforeAnother) break;
    if (other.load() < best->load()) best = &other;
  }
  return *best;
}

}  // namespace hashgrove
