// The key that a command's argument names, and its passphrase.
#pragma once

#include "provider/keys/key_file.h"

namespace hashgrove::cli {

// `passin` is as for OpenSSL's -passin. If it is empty, a terminal is asked. Errors name the file.
Key read_key_argument(const std::string& path, const std::string& passin, KeyPart part);

bool is_reference(Bytes contents);

}  // namespace hashgrove::cli
