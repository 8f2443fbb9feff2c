#include "provider/keys/tall_secret.h"

#include <openssl/crypto.h>

#include "provider/keys/fields.h"

namespace hashgrove {
namespace {

constexpr std::string_view kSecretMarker = "hashgrove tall key";
constexpr uint8_t kSecretVersion = 1;

}  // namespace

SecureBytes TallSecret::to_private_key_octets() const {
  FieldWriter writer;
  writer.bytes(bytes_of(kSecretMarker));
  writer.number(kSecretVersion, 1);
  writer.counted(reference.public_key());
  writer.counted(seed);
  if (range) {
    writer.bytes(range->id);
    writer.number(range->first, 8);
    writer.number(range->end, 8);
  }
  return std::move(writer.out);
}

std::optional<TallSecret> TallSecret::from_private_key_octets(Algorithm algorithm, Bytes octets) {
  if (!algorithm.tall() || octets.size() < kSecretMarker.size() ||
      CRYPTO_memcmp(octets.data(), kSecretMarker.data(), kSecretMarker.size()) != 0) {
    return std::nullopt;
  }
  FieldReader reader{octets.subspan(kSecretMarker.size()), Reason::invalid_key, "the key "};
  if (const uint64_t version = reader.number(1); version != kSecretVersion) {
    throw Error(Reason::invalid_key, "the key is of version " + std::to_string(version) +
                                         ", and this release reads version 1");
  }
  TallSecret secret{KeyReference(algorithm, reader.counted()), {}};
  const TallSet& set = *secret.reference.tall_set();
  const Bytes seed = reader.counted();
  if (seed.size() != set.seed_bytes()) reader.damaged("its seed has the wrong length");
  secret.seed.assign(seed.begin(), seed.end());
  if (reader.rest.empty()) return secret;
  IndexRange& range = secret.range.emplace();
  reader.fill(range.id);
  range.first = range.next = reader.number(8);
  range.end = reader.number(8);
  if (range.id == IndexRange().id || range.left() == 0 || range.end > set.max_signatures())
    reader.damaged("its range is not one of its indices");
  reader.finish();
  return secret;
}

}  // namespace hashgrove
