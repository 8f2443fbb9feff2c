#include "provider/service/held_keys.h"

namespace hashgrove::service {

HeldKeys::HeldKeys(Runtime& runtime, Metrics& metrics, const std::string& audit_path)
    : runtime_(runtime),
      metrics_(metrics),
      audit_(audit_path),
      tender_("hashgrove-keys", 1, mutex_, [this](Lock& lock) { tend(lock); }) {}

HeldKeys::~HeldKeys() {
  Lock lock(mutex_);
  tender_.stop(lock);
}

SignerPointer HeldKeys::signer(const User& user, const KeyId& id, uint8_t flags) {
  if (!used_ && !used_.exchange(true)) {
    const Lock lock(mutex_);
    if (tender_.count() == 0) tender_.rouse();
  }
  SignerPointer signer = runtime_.keyring().signer_for(user.id, id);
  if ((flags & protocol::kNeedsMasking) != 0 && !runtime_.settings().masking)
    throw Error(Reason::refused, "the client has masking on, and the service not");
  return signer;
}

Request HeldKeys::request(uint8_t flags) {
  return {.form = Request::Form::forwarded,
          .deterministic = (flags & protocol::kDeterministic) != 0,
          .checked = (flags & protocol::kNeedsFaultCheck) != 0};
}

bool HeldKeys::allows(const User& user, const KeyId& id) {
  try {
    runtime_.keyring().signer_for(user.id, id);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void HeldKeys::record_signature(const User& user, const KeyId* key, const std::string& message) {
  audit_.write(user, key, message, nullptr);
  if (key != nullptr) metrics_.count_held_signature(*key, user.name);
}

void HeldKeys::record_refusal(const User& user, const KeyId* key, const std::string& message,
                              Reason reason) {
  if (key != nullptr) ++metrics_.held_refusals;
  try {
    audit_.write(user, key, message, reason_text(reason));
  } catch (const Error&) {
    return;  // nothing is released either way, and the client should hear the first cause
  }
}

// Counts reach the disk, and unused keys leave memory, off the clients' path. Then it ends.
void HeldKeys::tend(Lock& lock) noexcept {
  constexpr std::chrono::milliseconds kInterval{200};
  constexpr int kQuietRounds = 10;
  KeyCache& keys = runtime_.keyring().keys();
  for (int quiet = 0; quiet < kQuietRounds && !tender_.stopping();
       quiet = used_.exchange(false) ? 0 : quiet + 1) {
    tender_.idle(lock, {}, kInterval);
    lock.unlock();
    keys.write_counts();
    keys.forget_idle_keys();
    lock.lock();
  }
}

}  // namespace hashgrove::service
