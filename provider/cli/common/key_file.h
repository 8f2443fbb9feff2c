// Reading a key, a reference or a certificate in any form that OpenSSL reads.
#pragma once

#include "provider/keys/reference.h"
#include "provider/keys/secure_bytes.h"

namespace hashgrove::cli {

struct KeyFile {
  Algorithm algorithm;
  std::vector<uint8_t> public_key;
  // If a private key was asked for, one of these two.
  SecureBytes private_key;
  std::optional<KeyReference> reference;

  // `passin` is as for OpenSSL's -passin. If it is empty, a terminal is asked.
  static KeyFile read(const std::string& path, const std::string& passin, bool need_private);
  static bool is_reference(Bytes contents);
};

}  // namespace hashgrove::cli
