// The key that a command's argument names, and its passphrase.
#pragma once

#include <functional>

#include "provider/keys/key_file.h"

namespace hashgrove::cli {

struct KeyArgument {
  Key key;
  bool was_encrypted;
};

// `passin` is as for OpenSSL's -passin. If it is empty, a terminal is asked. Errors name the file.
KeyArgument read_key_argument(const std::string& path, const std::string& passin, KeyPart part);

bool is_reference(Bytes contents);

// Writes the key that `make` gives to a new file, under the passphrase of `passout`. All that can
// be checked is checked before `make` is called.
void write_encrypted_key(const std::string& path, const std::string& passout,
                         const std::function<Key()>& make);

}  // namespace hashgrove::cli
