// The key that a command's argument names, and its passphrase.
#pragma once

#include <functional>

#include "provider/keys/key_file.h"

namespace hashgrove::cli {

// `passin` is as for OpenSSL's -passin. If it is empty, a terminal is asked. Errors name the file.
Key read_key_argument(const std::string& path, const std::string& passin, KeyPart part);
// In any form. Without an algorithm, a raw key must be one of XMSS or LMS.
Key read_public_key_argument(const std::string& path, const std::string& passin,
                             const std::string& algorithm);

struct KeyToImport {
  AnyKey key;
  bool was_encrypted;
};
KeyToImport read_key_to_import(const std::string& path, const std::string& passin,
                               const std::optional<Key>& public_key);

bool is_reference(Bytes contents);
// For a file that is to be replaced, and may be the only copy of a key.
void check_has_no_private_key(const std::string& path, Bytes replacement);

// Writes the key that `make` gives to a new file, under the passphrase of `passout`. All that can
// be checked is checked before `make` is called.
void write_encrypted_key(const std::string& path, const std::string& passout,
                         const std::function<Key()>& make);

}  // namespace hashgrove::cli
