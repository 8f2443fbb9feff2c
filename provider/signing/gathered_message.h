// A message that arrives in pieces before it is signed or verified.
#pragma once

#include "provider/signing/request.h"

namespace hashgrove {

class GatheredMessage {
 public:
  // Pure signing reads the message twice, so it has to be kept. A pre-hash key's is only hashed.
  static constexpr size_t kMaxKeptBytes = size_t{4} << 30;

  GatheredMessage(Primitives& primitives, Algorithm algorithm, bool checked)
      : primitives_(primitives), algorithm_(algorithm), checked_(checked) {}

  // A message that was cut short must not be signed, so a failure here is final.
  void add(Bytes piece);
  // Gives the request all the pieces and then `rest`, for as long as this lives unchanged.
  void fill(Request& request, Bytes rest);

 private:
  using Block = std::vector<uint8_t>;
  void keep(Bytes piece);

  Primitives& primitives_;
  Algorithm algorithm_;
  bool checked_;
  // OpenSSL copies a context to finish it, so the copies share their blocks.
  std::vector<std::shared_ptr<Block>> blocks_;
  size_t kept_ = 0;
  bool lost_piece_ = false;
  std::optional<Digest> prehash_;
  std::array<uint8_t, 64> digest_{};
};

}  // namespace hashgrove
