#include "provider/base/error.h"

#include <cerrno>
#include <system_error>

namespace hashgrove {

const char* reason_text(Reason reason) {
  switch (reason) {
    case Reason::invalid_setting:
      return "invalid setting";
    case Reason::invalid_key:
      return "malformed key";
    case Reason::not_a_private_key:
      return "not a private key";
    case Reason::key_mismatch:
      return "the private key's seed does not give its public root";
    case Reason::buffer_too_small:
      return "output buffer too small";
    case Reason::context_too_long:
      return "context string longer than 255 bytes";
    case Reason::invalid_parameter:
      return "invalid parameter";
    case Reason::message_too_long:
      return "message too long";
    case Reason::message_changed:
      return "the message changed while it was being signed";
    case Reason::backend_unavailable:
      return "back end unavailable";
    case Reason::overloaded:
      return "back end overloaded";
    case Reason::fault_detected:
      return "fault detected: two computations of one result differ";
    case Reason::refused:
      return "refused by the settings";
    case Reason::no_entropy:
      return "the random generator failed";
    case Reason::out_of_memory:
      return "out of memory";
    case Reason::libcrypto_failed:
      return "libcrypto failed";
    case Reason::system_failed:
      return "system call failed";
    case Reason::cancelled:
      return "cancelled";
    case Reason::unknown_key:
      return "the key's holder does not have this key";
    case Reason::not_allowed:
      return "this user may not sign with this key";
    case Reason::bad_key_store:
      return "the key store cannot be used";
    case Reason::key_spent:
      return "the key has made all its signatures";
    case Reason::key_not_adopted:
      return "the key store was copied or restored";
    case Reason::bad_signature:
      return "bad signature";
    case Reason::wrong_password:
      return "wrong password";
  }
  return "unknown error";
}

std::string Error::message() const {
  const std::string reason = reason_text(reason_);
  return *what() == '\0' ? reason : reason + ": " + what();
}

Reason reason_for(Status status) {
  switch (status) {
    case Status::key_mismatch:
      return Reason::key_mismatch;
    case Status::fault_detected:
      return Reason::fault_detected;
    case Status::refused:
      return Reason::refused;
    case Status::overloaded:
      return Reason::overloaded;
    case Status::out_of_memory:
      return Reason::out_of_memory;
    case Status::cancelled:
      return Reason::cancelled;
    default:
      return Reason::backend_unavailable;
  }
}

Status status_for(Reason reason) {
  for (const Status status : {Status::key_mismatch, Status::fault_detected, Status::unavailable,
                              Status::overloaded, Status::out_of_memory}) {
    if (reason_for(status) == reason) return status;
  }
  return Status::refused;
}

void throw_system_error(const std::string& action) {
  const int code = errno;
  throw Error(Reason::system_failed, action + ": " + std::generic_category().message(code));
}

}  // namespace hashgrove
