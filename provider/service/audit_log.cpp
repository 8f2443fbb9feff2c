#include "provider/service/audit_log.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "provider/base/error.h"
#include "provider/base/events.h"

namespace hashgrove::service {

AuditLog::AuditLog(std::string path, std::atomic<uint64_t>& failures)
    : path_(std::move(path)), failures_(failures) {
  if (enabled()) open_file();
}

// A pipe that we could read ourselves would not tell us that its reader has gone.
void AuditLog::open_file() {
  struct stat status {};
  const bool is_plain = stat(path_.c_str(), &status) != 0 || S_ISREG(status.st_mode);
  Descriptor file(
      path_ == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                   : open(path_.c_str(),
                          (is_plain ? O_RDWR : O_WRONLY) | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  if (!file || fstat(file.get(), &status) != 0)
    throw_system_error("opening the audit log " + path_);
  log_ = std::make_shared<const LineLog>(std::move(file), "the audit log");
  opened_ = status;
}

void AuditLog::reopen() {
  const std::lock_guard lock(mutex_);
  opened_ = {};
}

void AuditLog::write(const User& user, std::span<const Subject> subjects, const char* result,
                     const char* refusal) {
  using Json = nlohmann::ordered_json;
  if (!enabled() || subjects.empty()) return;
  std::string lines;
  for (const Subject& subject : subjects) {
    Json entry = {{"time", time_for_log()},
                  {"user", user.name},
                  {"uid", user.id ? Json(*user.id) : Json()},
                  {"key", subject.key ? Json(to_hex(*subject.key)) : Json()},
                  {"message", subject.message.empty() ? Json() : Json(subject.message)},
                  {"result", result}};
    if (!subject.label.empty()) entry["label"] = subject.label;
    if (subject.index) entry["index"] = *subject.index;
    if (refusal != nullptr) entry["cause"] = refusal;
    if (!lines.empty()) lines += '\n';
    lines += entry.dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  try {
    std::unique_lock lock(mutex_);
    struct stat now {};
    if (path_ != "-" && (stat(path_.c_str(), &now) != 0 || now.st_ino != opened_.st_ino ||
                         now.st_dev != opened_.st_dev)) {
      open_file();
    }
    const std::shared_ptr<const LineLog> log = log_;
    log->append(std::move(lines));
    lock.unlock();
    if (subjects[0].tall && refusal == nullptr) log->sync();
    failing_ = false;
  } catch (const Error& error) {
    failing_ = true;
    ++failures_;
    report_event(Event::audit_failed, error.what());
    throw;
  }
}

void AuditLog::make_room(size_t lines) {
  const std::lock_guard lock(mutex_);
  if (log_) log_->make_room(lines);
}

void AuditLog::check_works(const User& user) {
  if (failing_) write(user, std::array{Subject{.tall = true}}, "resumed", nullptr);
}

}  // namespace hashgrove::service
