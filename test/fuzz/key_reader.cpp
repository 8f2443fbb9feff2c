// Key files as we read them: whatever loads must save, and load as the same key.

#include "provider/keys/key_file.h"

#include "test/fuzz/fuzz.h"

namespace hashgrove::fuzz {

// With a password, the input would choose how long its derivation takes.
void run(Bytes input) {
  for (const KeyPart part : {KeyPart::public_key, KeyPart::private_key}) {
    std::optional<Key> key;
    try {
      key = read_key_file(input, part, std::nullopt);
    } catch (const std::runtime_error&) {
      insist(ERR_peek_error() == 0);
      continue;
    }
    const bool pem = input.size() % 2 == 0;
    const SecureBytes saved = write_key_file(*key, {part, pem});
    insist(write_key_file(read_key_file(saved, part, std::nullopt), {part, pem}) == saved);
  }
}

}  // namespace hashgrove::fuzz
