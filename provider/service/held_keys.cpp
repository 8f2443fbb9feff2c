#include "provider/service/held_keys.h"

#include <nlohmann/json.hpp>

#include "provider/base/handshake.h"
#include "provider/store/key_rows.h"

namespace hashgrove::service {

HeldKeys::HeldKeys(Runtime& runtime, Metrics& metrics, const std::string& audit_path)
    : runtime_(runtime),
      metrics_(metrics),
      audit_(audit_path, metrics.audit_failures),
      tender_("hashgrove-keys", 1, mutex_, [this](Lock& lock) { tend(lock); }) {}

HeldKeys::~HeldKeys() {
  Lock lock(mutex_);
  tender_.stop(lock);
}

SignerPointer HeldKeys::signer(const User& user, bool only_tls, const KeyId& id, uint8_t flags,
                               Bytes encoded) {
  if (!used_ && !used_.exchange(true)) {
    const Lock lock(mutex_);
    if (tender_.count() == 0) tender_.rouse();
  }
  SignerPointer signer = runtime_.keyring().signer_for(user, id);
  // A handshake's M' is that of a pure key with no context.
  if ((only_tls || signer->is_only_for_tls()) &&
      (encoded.size() < 2 || encoded[0] != 0 || encoded[1] != 0 ||
       !is_certificate_verify(encoded.subspan(2)))) {
    throw Error(Reason::not_allowed,
                std::string(only_tls ? "the service" : "the key") + " gives " + user.name +
                    " only the signatures of TLS 1.3 handshakes, by --allow-tls");
  }
  if ((flags & protocol::kNeedsMasking) != 0 && !runtime_.settings().masking)
    throw Error(Reason::refused, "the client has masking on, and the service not");
  // Each index that is taken while the log fails would be wasted.
  if (signer->key().algorithm().tall()) audit_.check_works(user);
  return signer;
}

Request HeldKeys::request(uint8_t flags) {
  return {.form = Request::Form::forwarded,
          .deterministic = (flags & protocol::kDeterministic) != 0,
          .checked = (flags & protocol::kNeedsFaultCheck) != 0};
}

bool HeldKeys::allows(const User& user, const KeyId& id) {
  try {
    runtime_.keyring().signer_for(user, id);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string HeldKeys::list(const User& user, const KeyId& from) {
  constexpr size_t kMostRanges = 100;
  std::string rows;
  for_each_key(runtime_.keyring().keys().store(), from, true, [&](const ListedKey& key) {
    if (!key.record || key.deleted || !key.record->has_secret() ||
        !key.record->allows(user, key.owner))
      return true;
    nlohmann::ordered_json row = key_row(key);
    row["users"] = {user.name};
    row["tls_only"] =
        key.record->allows_only_tls(user) ? row["users"] : nlohmann::ordered_json::array();
    if (row["ranges"].size() > kMostRanges) row["ranges"] = nullptr;
    rows += (rows.empty() ? "" : ",") +
            row.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
    return rows.size() < protocol::kMaxPayloadBytes / 2;
  });
  return "[" + rows + "]";
}

void HeldKeys::record_signatures(const User& user, std::span<const Subject> subjects) {
  audit_.write(user, subjects, "signed", nullptr);
  for (const Subject& subject : subjects) {
    if (subject.key) metrics_.count_held_signature(*subject.key, subject.label, user.name);
  }
}

void HeldKeys::record_turned_away(const User& user, const char* cause) noexcept {
  ++metrics_.clients_refused;
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(turning_away_);
  std::erase_if(turned_away_,
                [&](const auto& last) { return now - last.second >= std::chrono::seconds(1); });
  try {
    if (audit_.enabled() && turned_away_.emplace(user.name, now).second)
      audit_.write(user, std::array{Subject()}, "turned away", cause);
  } catch (const std::exception&) {
    return;  // the log has reported it
  }
}

void HeldKeys::record_refusal(const User& user, const Subject& subject, Reason reason) {
  if (subject.key) metrics_.count_refusal(*subject.key, reason);
  try {
    audit_.write(user, {&subject, 1}, "refused", reason_text(reason));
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
