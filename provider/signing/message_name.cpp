#include "provider/signing/message_name.h"

#include "provider/keys/key_id.h"

namespace hashgrove {
namespace {

constexpr size_t kOidBytes = 11;
constexpr size_t kLongestDigest = 64;

}  // namespace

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

std::string MessageName::of_reading(Primitives& primitives, bool bare, const Message::Reader& read,
                                    const Message::Sink& sink) {
  MessageName name(primitives, bare);
  read([&](Bytes bytes) {
    name.add(bytes);
    sink(bytes);
  });
  return name.finish();
}

size_t MessageName::prefix_bytes() const {
  if (bare_) return 0;
  if (prefix_.size() < 2) return 2;
  return 2 + prefix_[1] + (prefix_[0] == 1 ? kOidBytes + kLongestDigest : 0);
}

}  // namespace hashgrove
