// One line of JSON for each signature and each refusal, as docs/reference/service.md says.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <mutex>

#include "provider/base/line_log.h"
#include "provider/keys/key_id.h"
#include "provider/store/users.h"

namespace hashgrove::service {

// What is known of a request.
struct Subject {
  std::optional<KeyId> key = {};  // empty for a request that carries its own
  std::string label = {};
  std::string message = {};  // a MessageName
  std::optional<uint64_t> index = {};
  bool tall = false;
};

class AuditLog {
 public:
  // An empty path turns it off, and "-" is standard output.
  AuditLog(std::string path, std::atomic<uint64_t>& failures);

  bool enabled() const { return !path_.empty(); }
  // `refusal` is null for a signature. Throws if the line cannot be written, and the signature must
  // then be withheld. A tall key's signature is synced.
  void write(const User& user, std::span<const Subject> subjects, const char* result,
             const char* refusal);
  // After a failure, it throws unless a line can be written again.
  void check_works(const User& user);
  void make_room(size_t lines);
  void reopen();

 private:
  void open_file();

  const std::string path_;
  std::atomic<uint64_t>& failures_;
  std::mutex mutex_;
  std::shared_ptr<const LineLog> log_;
  struct stat opened_ {};
  std::atomic<bool> failing_{false};
};

}  // namespace hashgrove::service
