#include "provider/engine/message.h"

#include "provider/base/error.h"

namespace hashgrove {

void check_context(size_t size) {
  if (size > kMaxContextBytes)
    throw Error(Reason::context_too_long, "it has " + std::to_string(size));
}

Message Message::raw(Bytes body) {
  Message message;
  message.body_ = body;
  return message;
}

Message Message::pure(Bytes context, Bytes body) {
  Message message = raw(body);
  message.start(0, context);
  return message;
}

Message Message::prehashed(Algorithm algorithm, Bytes context, Digest& digest) {
  uint8_t hash[64];
  return prehashed(algorithm, context,
                   digest.finish(std::span(hash).first(prehash_bytes(algorithm.params()))));
}

// Algorithm 23.
Message Message::prehashed(Algorithm algorithm, Bytes context, Bytes content_hash) {
  if (const size_t size = prehash_bytes(algorithm.params()); content_hash.size() != size) {
    throw Error(Reason::invalid_parameter, algorithm.name() + " signs a digest of " +
                                               std::to_string(size) + " bytes, not " +
                                               std::to_string(content_hash.size()));
  }
  constexpr uint8_t kLastArcs[] = {0x01, 0x03, 0x0b, 0x0c};
  const uint8_t oid[] = {0x06,
                         0x09,
                         0x60,
                         0x86,
                         0x48,
                         0x01,
                         0x65,
                         0x03,
                         0x04,
                         0x02,
                         kLastArcs[static_cast<size_t>(algorithm.prehash_function())]};
  Message message;
  message.start(1, context);
  message.append(oid);
  message.append(content_hash);
  return message;
}

void Message::start(uint8_t domain, Bytes context) {
  check_context(context.size());
  const uint8_t header[] = {domain, static_cast<uint8_t>(context.size())};
  append(header);
  append(context);
}

void Message::append(Bytes bytes) {
  std::copy(bytes.begin(), bytes.end(), prefix_ + prefix_size_);
  prefix_size_ += bytes.size();
}

}  // namespace hashgrove
