// Why the service did not do a request: the number of a Reason, and then its detail as text.
#pragma once

#include "provider/base/error.h"
#include "provider/base/handles.h"

namespace hashgrove::protocol {

inline std::string encode_refusal(const Error& error) {
  return static_cast<char>(error.reason()) + std::string(error.what());
}

// The status stands in for a reason that this release does not know.
inline Error decode_refusal(Status status, Bytes payload) {
  if (payload.empty()) return Error(reason_for(status), "at the service");
  const bool known = payload[0] != 0 && payload[0] <= kReasonCount;
  const std::string detail(payload.begin() + 1, payload.end());
  return Error(known ? static_cast<Reason>(payload[0]) : reason_for(status),
               detail.empty() ? "at the service" : "at the service: " + detail);
}

}  // namespace hashgrove::protocol
