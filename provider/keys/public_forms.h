// Public keys and signatures as boot loaders and older libraries have them.
#pragma once

#include "provider/keys/key_format.h"

namespace hashgrove {

// Bare LMS is HSS with one level, less the first bytes of key and signature.
inline constexpr size_t kHssPrefixBytes = 4;
// Throws unless the key has that form.
void check_bare_lms(const Key& key);
// Empty unless the bytes are a bare LMS key.
std::optional<Key> bare_lms_key(Bytes bytes);
std::vector<uint8_t> hss_signature(Bytes bare);

enum class PublicForm : uint8_t { pem, der, raw, lms, c, legacy };
inline constexpr std::string_view kPublicFormNames[] = {"pem", "der", "raw", "lms", "c", "legacy"};
std::vector<uint8_t> public_key_as(const Key& key, PublicForm form);

// `name` is an algorithm's or a set's, or LMS. An LMS key may be bare.
Key raw_key(std::string_view name, KeyPart part, Bytes bytes);
// An XMSS or LMS public key says enough of itself. Throws for any other.
Key raw_stateful_key(Bytes bytes);

}  // namespace hashgrove
