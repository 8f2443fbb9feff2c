#include "provider/service/audit_log.h"

#include <fcntl.h>
#include <pwd.h>

#include <nlohmann/json.hpp>

#include "provider/base/error.h"
#include "provider/base/events.h"

namespace hashgrove::service {
namespace {

constexpr size_t kOidBytes = 11;
constexpr size_t kLongestDigest = 64;

std::string time_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm parts{};
  char text[48];
  const size_t size = std::strftime(text, sizeof text, "%FT%T", gmtime_r(&now.tv_sec, &parts));
  std::snprintf(text + size, sizeof text - size, ".%06ldZ", now.tv_nsec / 1000);
  return text;
}

}  // namespace

User User::with_id(uid_t id) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(16384);
  getpwuid_r(id, &entry, buffer.data(), buffer.size(), &found);
  return {id, found != nullptr ? entry.pw_name : std::to_string(id)};
}

MessageName::MessageName(Primitives& primitives, bool bare) : content_(primitives), bare_(bare) {
  content_.start(HashId::sha256);
}

void MessageName::add(Bytes encoded) {
  for (; !encoded.empty() && prefix_.size() < prefix_bytes(); encoded = encoded.subspan(1))
    prefix_.push_back(encoded[0]);
  content_.add(encoded);
}

std::string MessageName::finish() {
  if (prefix_.size() >= 2 && prefix_[0] == 1 && prefix_.size() > 2 + prefix_[1] + kOidBytes)
    return "digest:" + to_hex(Bytes(prefix_).subspan(2 + prefix_[1] + kOidBytes));
  Sha256 hash{};
  return "sha256:" + to_hex(content_.finish(hash));
}

size_t MessageName::prefix_bytes() const {
  if (bare_) return 0;
  if (prefix_.size() < 2) return 2;
  return 2 + prefix_[1] + (prefix_[0] == 1 ? kOidBytes + kLongestDigest : 0);
}

AuditLog::AuditLog(const std::string& path) {
  if (path.empty()) return;
  file_ = Descriptor(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  if (!file_) throw_system_error("opening the audit log " + path);
}

void AuditLog::write(const User& user, const KeyId* key, const std::string& message,
                     const char* refusal) {
  using Json = nlohmann::ordered_json;
  if (!enabled()) return;
  Json entry = {{"time", time_now()},
                {"user", user.name},
                {"uid", user.id},
                {"key", key != nullptr ? Json(to_hex(*key)) : Json()},
                {"message", message.empty() ? Json() : Json(message)},
                {"result", refusal != nullptr ? "refused" : "signed"}};
  if (refusal != nullptr) entry["cause"] = refusal;
  std::string line = entry.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
  const std::lock_guard lock(mutex_);
  if (mid_line_) line.insert(0, 1, '\n');
  for (std::string_view left = line; !left.empty();) {
    const ssize_t written = ::write(file_.get(), left.data(), left.size());
    if (written <= 0) {
      const std::string cause = std::generic_category().message(written == 0 ? ENOSPC : errno);
      report_event(Event::audit_failed, cause.c_str());
      throw Error(Reason::system_failed, "writing the audit log: " + cause);
    }
    left.remove_prefix(written);
    mid_line_ = !left.empty();
  }
}

}  // namespace hashgrove::service
