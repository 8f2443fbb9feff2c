// XMSS and LMS private keys as hash-sigs, wolfSSL, pyhsslms, Bouncy Castle and Botan save them.
// Reading throws an Error for one that is damaged, spent, or of a kind that cannot sign here.
#pragma once

#include "provider/keys/key.h"

namespace hashgrove {

struct ForeignKey {
  std::string maker;
  TallSet set;
  SecureBytes seed;
  IndexRange range;
  std::vector<uint8_t> public_key = {};  // empty unless the file has it
};

// Empty for any other PKCS#8, ours included.
std::optional<ForeignKey> foreign_key_in(Bytes der);

// Whether a file starts as XMSS's and LMS's raw keys do, and as no PEM or DER does.
bool is_raw_key(Bytes file);
// wolfSSL's XMSS keys name no set, and so need their public key.
ForeignKey read_raw_foreign_key(Bytes file, const std::optional<Key>& public_key);

}  // namespace hashgrove
