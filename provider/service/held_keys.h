// The service's side of its key store: who may sign, and the record of who did.
#pragma once

#include "provider/service/audit_log.h"
#include "provider/service/metrics.h"
#include "provider/signing/message_name.h"
#include "provider/signing/runtime.h"

namespace hashgrove::service {

class HeldKeys {
 public:
  HeldKeys(Runtime& runtime, Metrics& metrics, const std::string& audit_path);
  HeldKeys(const HeldKeys&) = delete;
  HeldKeys& operator=(const HeldKeys&) = delete;
  ~HeldKeys();

  // Throws the Error that the client is to hear.
  // `encoded` is M', or empty for a stream.
  SignerPointer signer(const User& user, bool only_tls, const KeyId& id, uint8_t flags,
                       Bytes encoded);
  // A client's request with these flags, without its content.
  static Request request(uint8_t flags);
  bool allows(const User& user, const KeyId& id);

  bool audited() const { return audit_.enabled(); }
  // Before the signatures leave, which they must not if this throws.
  void record_signatures(const User& user, std::span<const Subject> subjects);
  void record_refusal(const User& user, const Subject& subject, Reason reason);
  // For a client that is not served at all. It leaves a line a second for each user.
  void record_turned_away(const User& user, const char* cause) noexcept;
  void check_log_works(const User& user) { audit_.check_works(user); }
  void make_room_in_log(size_t lines) { audit_.make_room(lines); }
  void reopen_log() { audit_.reopen(); }

  // As JSON, as many of the keys that the user may sign with as fit a response.
  std::string list(const User& user, const KeyId& from);

 private:
  void tend(Lock& lock) noexcept;

  Runtime& runtime_;
  Metrics& metrics_;
  AuditLog audit_;
  std::mutex turning_away_;
  std::map<std::string, Clock::time_point> turned_away_;
  std::atomic<bool> used_{false};
  std::mutex mutex_;
  Workers tender_;
};

}  // namespace hashgrove::service
