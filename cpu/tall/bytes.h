// Strings of bytes, and the big-endian numbers in them.
#pragma once

#include <cstdint>
#include <span>

namespace hashgrove::tall {

using Bytes = std::span<const uint8_t>;
using Output = std::span<uint8_t>;

constexpr uint64_t to_int(Bytes bytes) {
  uint64_t value = 0;
  for (const uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

constexpr uint32_t u32_at(Bytes bytes, size_t offset) {
  return static_cast<uint32_t>(to_int(bytes.subspan(offset, 4)));
}

constexpr void to_bytes(uint64_t value, Output out) {
  for (size_t i = out.size(); i-- != 0; value >>= 8) out[i] = static_cast<uint8_t>(value);
}

}  // namespace hashgrove::tall
