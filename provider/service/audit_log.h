// One line of JSON for each signature and each refusal, as docs/keys.md describes it.
#pragma once

#include <mutex>

#include "provider/engine/message.h"
#include "provider/keys/key_id.h"

namespace hashgrove::service {

struct User {
  uid_t id;
  std::string name;  // the number, if it has no name

  static User with_id(uid_t id);
};

// Names the message within an M', so that it can be compared with what `sha256sum` prints.
class MessageName {
 public:
  // XMSS and LMS sign a `bare` message, with no encoding around it.
  MessageName(Primitives& primitives, bool bare);

  void add(Bytes encoded);
  std::string finish();

 private:
  size_t prefix_bytes() const;

  Digest content_;
  bool bare_;
  std::vector<uint8_t> prefix_;  // for a pre-hash key it ends with the caller's digest
};

class AuditLog {
 public:
  // An empty path turns it off.
  explicit AuditLog(const std::string& path);

  bool enabled() const { return static_cast<bool>(file_); }
  // `key` is null for a request that carries its own, and `refusal` for a signature. Throws if the
  // line cannot be written, and the signature must then be withheld.
  void write(const User& user, const KeyId* key, const std::string& message, const char* refusal);

 private:
  Descriptor file_;
  std::mutex mutex_;
  bool mid_line_ = false;  // a full disk cut the last one short
};

}  // namespace hashgrove::service
