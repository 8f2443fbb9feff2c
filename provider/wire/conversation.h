// Requests that take a connection of their own, and block their caller.
#pragma once

#include <functional>
#include <vector>

#include "provider/base/error.h"
#include "provider/wire/greeting.h"

namespace hashgrove {

// The service could not be asked.
class ServiceFailure : public Error {
 public:
  ServiceFailure(const std::string& name, const protocol::Problem& cause)
      : Error(Reason::backend_unavailable, name + ": " + cause.text), problem(&cause) {}

  const protocol::Problem* problem;
};

// Throws why the service would refuse that user a handshake with the key. Beyond a relay, it is the
// relay's user who counts.
void check_at_service(const protocol::Endpoint& service, const std::array<uint8_t, 32>& key,
                      uid_t user);

struct ServiceStatus {
  std::string json;
  bool direct;  // whether a key file's seed may go there
};
// Throws an Error if the service does not answer.
ServiceStatus query_service_status(const protocol::Endpoint& service);

// As JSON, some of the keys that this user may sign with, in order and from that ID on.
std::string query_service_keys(const protocol::Endpoint& service,
                               const std::array<uint8_t, 32>& from);

struct Stream {
  // Feeds all of M' to its argument, each time that it is called.
  std::function<void(const std::function<void(Bytes)>&)> feed;
  std::optional<std::vector<uint8_t>> copy = {};  // of a short one, which goes with the request
  std::exception_ptr failure = {};                // of `feed`
};
// Takes a signature or a refusal for each stream, in order.
using StreamAnswer = std::function<void(size_t number, Status status, Bytes payload)>;

// Has the service sign messages of any length with a key that it holds. Throws an Error for all
// that have no answer. `still_wanted` is asked ten times a second while it waits.
void sign_streamed(protocol::Endpoint& service, const std::array<uint8_t, 32>& key, uint8_t flags,
                   std::span<Stream> streams, const StreamAnswer& on_answer,
                   const std::function<bool()>& still_wanted);

}  // namespace hashgrove
