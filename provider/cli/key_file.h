// Reading a key or certificate in any form that OpenSSL reads.
#pragma once

#include "cpu/core/hash/secret.h"
#include "provider/base/algorithm.h"

namespace hashgrove::cli {

struct KeyFile {
  Algorithm algorithm;
  Wiped<std::array<uint8_t, 4 * kMaxN>> bytes;  // the private or the public key, as was asked

  // `passin` is as for OpenSSL's -passin. If it is empty, a terminal is asked.
  static KeyFile read(const std::string& path, const std::string& passin, bool need_private);
};

}  // namespace hashgrove::cli
