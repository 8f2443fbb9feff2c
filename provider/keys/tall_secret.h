// A tall key's secret outside a key store: in a key file, or just made. Its count is always a
// store's.
#pragma once

#include "provider/keys/reference.h"
#include "provider/keys/secure_bytes.h"

namespace hashgrove {

// Indices that one copy of a key owns. Those from `first` to before `next` are used.
struct IndexRange {
  std::array<uint8_t, 16> id{};  // zeros for the range that a key is made with
  uint64_t first = 0;
  uint64_t next = 0;
  uint64_t end = 0;

  uint64_t left() const { return end - std::min(next, end); }
  bool operator==(const IndexRange&) const = default;
};

struct TallSecret {
  KeyReference reference;
  SecureBytes seed;
  std::optional<IndexRange> range = {};  // if it was exported

  // The contents of PKCS#8's privateKey. Reading gives nothing if they lack the marker, and throws
  // if they have it and are malformed or of a later version.
  SecureBytes to_private_key_octets() const;
  static std::optional<TallSecret> from_private_key_octets(Algorithm algorithm, Bytes octets);
};

// Of a tall key that was just made. The first file that is written of it decides where its secret
// lives: a plain one is a reference, and an encrypted one has the key.
class NewSecret {
 public:
  enum class Home : uint8_t { undecided, store, file };

  NewSecret() = default;
  NewSecret(const NewSecret&) = delete;
  NewSecret& operator=(const NewSecret&) = delete;
  virtual ~NewSecret() = default;

  // Gives the store the key's count, and with Home::store the secret. Returns the home that holds.
  virtual Home settle(Home wanted) = 0;
  virtual Home home() const = 0;
};

}  // namespace hashgrove
