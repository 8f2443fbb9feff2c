// Failures inside the runtime. Each front end turns them into its own kind of error at its edge.
#pragma once

#include <stdexcept>
#include <string>

#include "cpu/core/contract/job.h"

namespace hashgrove {

// These are the provider's reason codes too, so each keeps its number.
enum class Reason : uint8_t {
  invalid_setting = 1,
  invalid_key = 2,
  not_a_private_key = 3,
  key_mismatch = 4,
  buffer_too_small = 5,
  context_too_long = 6,
  invalid_parameter = 7,
  message_too_long = 8,
  message_changed = 9,
  backend_unavailable = 10,
  overloaded = 11,
  fault_detected = 12,
  refused = 13,
  no_entropy = 14,
  out_of_memory = 15,
  libcrypto_failed = 16,
  system_failed = 17,
  cancelled = 18,
  unknown_key = 19,
  not_allowed = 20,
  bad_key_store = 21,
  key_spent = 22,
  key_not_adopted = 23,
  bad_signature = 24,
  wrong_password = 25,
};
inline constexpr int kReasonCount = 25;

const char* reason_text(Reason reason);

class Error : public std::runtime_error {
 public:
  explicit Error(Reason reason, const std::string& detail = "")
      : std::runtime_error(detail), reason_(reason) {}

  Reason reason() const { return reason_; }
  // The reason and its detail.
  std::string message() const;

 private:
  Reason reason_;
};

// For any status but ok and bad_signature.
Reason reason_for(Status status);
// The nearest that the protocol has.
Status status_for(Reason reason);

// Names `action` and errno's cause.
[[noreturn]] void throw_system_error(const std::string& action);

template <class Result>
Result require(Result result, const char* libcrypto_action) {
  if (!result) throw Error(Reason::libcrypto_failed, libcrypto_action);
  return result;
}

}  // namespace hashgrove
