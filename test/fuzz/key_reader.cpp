// Key files as the C API reads them: whatever loads must save, and load as the same key.

#include "provider/keys/key_file.h"

#include "test/fuzz/fuzz.h"

namespace hashgrove::fuzz {

// With a password, the input would choose how long its derivation takes.
void run(Bytes input) {
  for (const bool is_private : {false, true}) {
    std::optional<KeyMaterial> key;
    try {
      key = load_key(input, is_private, std::nullopt);
    } catch (const std::runtime_error&) {
      insist(ERR_peek_error() == 0);
      continue;
    }
    const bool pem = input.size() % 2 == 0;
    const KeyMaterial again =
        load_key(save_key(*key, is_private, pem, std::nullopt), is_private, std::nullopt);
    insist(again.algorithm == key->algorithm && again.public_key == key->public_key &&
           again.private_key == key->private_key);
  }
}

}  // namespace hashgrove::fuzz
