#include "provider/api/entry.h"

#include <cstdio>
#include <cstring>

namespace hashgrove::api {
namespace {

hashgrove_result result_for(Reason reason) {
  switch (reason) {
    case Reason::invalid_setting:
      return HASHGROVE_INVALID_SETTING;
    case Reason::invalid_parameter:
    case Reason::context_too_long:
    case Reason::buffer_too_small:
      return HASHGROVE_INVALID_ARGUMENT;
    case Reason::invalid_key:
    case Reason::not_a_private_key:
      return HASHGROVE_INVALID_KEY;
    case Reason::bad_signature:
      return HASHGROVE_BAD_SIGNATURE;
    case Reason::key_mismatch:
      return HASHGROVE_KEY_MISMATCH;
    case Reason::message_too_long:
      return HASHGROVE_MESSAGE_TOO_LONG;
    case Reason::message_changed:
      return HASHGROVE_MESSAGE_CHANGED;
    case Reason::backend_unavailable:
    case Reason::overloaded:
      return HASHGROVE_UNAVAILABLE;
    case Reason::fault_detected:
      return HASHGROVE_FAULT_DETECTED;
    case Reason::refused:
      return HASHGROVE_REFUSED;
    case Reason::no_entropy:
      return HASHGROVE_NO_ENTROPY;
    case Reason::out_of_memory:
      return HASHGROVE_OUT_OF_MEMORY;
    case Reason::libcrypto_failed:
      return HASHGROVE_INTERNAL_ERROR;
    case Reason::system_failed:
      return HASHGROVE_SYSTEM_FAILED;
    case Reason::cancelled:
      return HASHGROVE_CANCELLED;
    case Reason::unknown_key:
      return HASHGROVE_UNKNOWN_KEY;
    case Reason::not_allowed:
      return HASHGROVE_NOT_ALLOWED;
    case Reason::bad_key_store:
      return HASHGROVE_BAD_KEY_STORE;
    case Reason::key_spent:
      return HASHGROVE_KEY_SPENT;
    case Reason::key_not_adopted:
      return HASHGROVE_KEY_NOT_ADOPTED;
    case Reason::wrong_password:
      return HASHGROVE_WRONG_PASSWORD;
  }
  return HASHGROVE_INTERNAL_ERROR;
}

// Each thread's last error, or null. A thread_local would abort if it found no memory.
class LastError {
 public:
  LastError() noexcept : usable_(pthread_key_create(&key_, release) == 0) {}

  const char* get() const {
    const void* text = usable_ ? pthread_getspecific(key_) : kLost;
    return text != nullptr ? static_cast<const char*>(text) : "";
  }

  void set(const char* text) const {
    if (!usable_) return;
    void* old = pthread_getspecific(key_);
    char* copy = *text != '\0' ? strdup(text) : nullptr;
    const bool kept =
        pthread_setspecific(key_, *text != '\0' && copy == nullptr ? kLost : copy) == 0;
    release(kept ? old : copy);
  }

 private:
  static constexpr char kLost[] = "there is no memory for the text of the error";

  static void release(void* text) {
    if (text != kLost) std::free(text);
  }

  pthread_key_t key_{};
  bool usable_;
};

const LastError& last_error() {
  static const LastError kLastError;
  return kLastError;
}

}  // namespace

Outcome::Outcome(hashgrove_result code, const char* cause, const char* detail) noexcept
    : result(code) {
  std::snprintf(text.data(), text.size(), "%s%s%s", cause, *detail == '\0' ? "" : ": ", detail);
}

Outcome::Outcome(Reason reason, const char* detail) noexcept
    : Outcome(result_for(reason), reason_text(reason), detail) {}

hashgrove_result report(const Outcome& outcome) noexcept {
  last_error().set(outcome.text.data());
  return outcome.result;
}

bool keep_going(hashgrove_watch* watch, double done) noexcept {
  if (watch == nullptr) return true;
  __atomic_store(&watch->done, &done, __ATOMIC_RELAXED);
  return __atomic_load_n(&watch->stop, __ATOMIC_RELAXED) == 0;
}

}  // namespace hashgrove::api

using namespace hashgrove;

const char* hashgrove_last_error(void) { return api::last_error().get(); }

const char* hashgrove_result_text(hashgrove_result result) {
  switch (result) {
    case HASHGROVE_OK:
      return "success";
    case HASHGROVE_INVALID_ARGUMENT:
      return "invalid argument";
    case HASHGROVE_INTERNAL_ERROR:
      return "internal error";
    default:
      for (int number = 1; number <= kReasonCount; ++number) {
        const auto reason = static_cast<Reason>(number);
        if (api::result_for(reason) == result) return reason_text(reason);
      }
      return "unknown result";
  }
}
