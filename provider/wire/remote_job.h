// What a job for the service has beyond the back-end contract.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "cpu/core/contract/job.h"
#include "cpu/core/contract/threads.h"
#include "provider/base/error.h"
#include "provider/wire/answer_watch.h"

namespace hashgrove {

// A message for a key that the service holds.
struct HeldMessage {
  std::array<uint8_t, 32> key;
  uint8_t flags;
  std::vector<uint8_t> encoded;  // M'
};

struct RemoteJob : Job {
  // If set, `input` is unused, and the service also makes R, which goes just before `body`.
  std::shared_ptr<const HeldMessage> held;
  // If set, the caller calls ServiceClient::read_answers() whenever this is readable.
  std::shared_ptr<const AnswerWatch> watch;
  // A TLS handshake is of no use late: it goes ahead of bulk work, or is turned away.
  bool is_handshake = false;
  // When a handshake stops waiting. It then ends as cancelled, or as unavailable in an outage.
  Clock::time_point deadline = Clock::time_point::max();
  // The service's own words for a failure.
  std::shared_ptr<const Error> refusal;

  bool carries_seed() const { return !held && operation != Operation::verify; }

  // Where the service's answer goes.
  std::span<uint8_t> answer() {
    return held ? std::span(body - params->n, params->signature_bytes()) : output();
  }
};

}  // namespace hashgrove
