// The names of held keys.
#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <string>

#include "provider/base/handles.h"

namespace hashgrove {

using Sha256 = std::array<uint8_t, 32>;

// Of the parts one after another. It needs no library context.
Sha256 sha256(std::initializer_list<Bytes> parts);

// SHA-256 of the algorithm's name, a zero byte and the public key.
using KeyId = Sha256;

std::string to_hex(Bytes bytes);
std::optional<KeyId> key_id_from_hex(std::string_view hex);
// The first digits, by which people know a key.
inline constexpr size_t kShortIdDigits = 16;
inline std::string short_id(const KeyId& id) { return to_hex(id).substr(0, kShortIdDigits); }

inline Bytes bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace hashgrove
