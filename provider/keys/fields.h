// The fields of our own binary formats. Numbers are big-endian.
#pragma once

#include <algorithm>

#include "provider/base/error.h"
#include "provider/base/handles.h"
#include "provider/keys/secure_bytes.h"

namespace hashgrove {

struct FieldWriter {
  SecureBytes out;

  void bytes(Bytes field) { out.insert(out.end(), field.begin(), field.end()); }
  void number(uint64_t value, size_t size) {
    while (size-- != 0) out.push_back(static_cast<uint8_t>(value >> (8 * size)));
  }
  // Of at most 255 bytes.
  void counted(Bytes field) {
    number(field.size(), 1);
    bytes(field);
  }
};

struct FieldReader {
  Bytes rest;
  Reason failure;
  const char* subject;  // what an error's text starts with

  [[noreturn]] void damaged(const std::string& detail) const {
    throw Error(failure, std::string(subject) + "is damaged: " + detail);
  }
  Bytes bytes(size_t size) {
    if (size > rest.size()) damaged("it is cut short");
    return std::exchange(rest, rest.subspan(size)).first(size);
  }
  void fill(std::span<uint8_t> field) { std::ranges::copy(bytes(field.size()), field.data()); }
  uint64_t number(size_t size) {
    uint64_t value = 0;
    for (const uint8_t byte : bytes(size)) value = value << 8 | byte;
    return value;
  }
  Bytes counted() { return bytes(number(1)); }
  std::string text(size_t size) {
    const Bytes field = bytes(size);
    return {field.begin(), field.end()};
  }
  void finish() const {
    if (!rest.empty()) damaged("unexpected data follows its fields");
  }
};

}  // namespace hashgrove
