#include "provider/openssl/key_format.h"

#include <algorithm>

namespace hashgrove::provider {
namespace {

[[noreturn]] void malformed(const std::string& detail) { throw Error(Reason::invalid_key, detail); }

// Walks DER with libcrypto's header parser. Its own PKCS#8 type rejects version 2 before 3.5, and
// its public key type would call this provider's decoders again.
class DerReader {
 public:
  explicit DerReader(Bytes der) : rest_(der) {}

  bool empty() const { return rest_.empty(); }
  bool next_is(uint8_t identifier) const { return !rest_.empty() && rest_[0] == identifier; }

  Bytes take(uint8_t identifier, const char* what) {
    if (!next_is(identifier)) malformed(std::string(what) + " is missing");
    const QuietErrors quiet;
    const uint8_t* content = rest_.data();
    long size = 0;
    int tag = 0;
    int tag_class = 0;
    const int flags =
        ASN1_get_object(&content, &size, &tag, &tag_class, static_cast<long>(rest_.size()));
    if ((flags & ~V_ASN1_CONSTRUCTED) != 0) malformed(std::string(what) + " is cut short");
    rest_ = rest_.subspan(content + size - rest_.data());
    return {content, static_cast<size_t>(size)};
  }

 private:
  Bytes rest_;
};

constexpr uint8_t kSequence = V_ASN1_CONSTRUCTED | V_ASN1_SEQUENCE;
constexpr uint8_t kAttributes = V_ASN1_CONTEXT_SPECIFIC | V_ASN1_CONSTRUCTED;
constexpr uint8_t kAttachedPublicKey = V_ASN1_CONTEXT_SPECIFIC | 1;

void take_algorithm(DerReader& reader, Algorithm algorithm) {
  DerReader identifier(reader.take(kSequence, "the algorithm"));
  if (!std::ranges::equal(identifier.take(V_ASN1_OBJECT, "the algorithm"), algorithm.oid())) {
    malformed("it is for another algorithm");
  }
  if (!identifier.empty()) malformed("the algorithm must have no parameters");
}

Bytes take_public_key(DerReader& reader, uint8_t identifier) {
  const Bytes bits = reader.take(identifier, "the public key");
  if (bits.empty() || bits[0] != 0) malformed("the public key is not whole bytes");
  return bits.subspan(1);
}

using Object = Owned<ASN1_OBJECT, ASN1_OBJECT_free>;

void free_bytes(uint8_t* bytes) { OPENSSL_free(bytes); }

// Calls a libcrypto function that takes over the identifier and a copy of the bytes if it succeeds.
template <class Setter>
void hand_over(const Key& key, Bytes bytes, const Setter& set) {
  Object object(
      require(OBJ_txt2obj(key.algorithm().dotted_oid().c_str(), 1), "making an identifier"));
  Owned<uint8_t, free_bytes> copy(
      static_cast<uint8_t*>(require(OPENSSL_memdup(bytes.data(), bytes.size()), "copying a key")));
  if (set(object.get(), copy.get(), static_cast<int>(bytes.size())) == 0) {
    wipe(copy.get(), bytes.size());
    throw Error(Reason::libcrypto_failed, "encoding a key");
  }
  std::ignore = object.release();
  std::ignore = copy.release();
}

}  // namespace

std::array<uint8_t, 13> algorithm_identifier(Algorithm algorithm) {
  std::array<uint8_t, 13> der = {kSequence, 11, V_ASN1_OBJECT, 9};
  std::ranges::copy(algorithm.oid(), der.begin() + 4);
  return der;
}

PrivateKeyInfo to_private_key_info(const Key& key) {
  PrivateKeyInfo info(require(PKCS8_PRIV_KEY_INFO_new(), "encoding a key"));
  hand_over(key, key.private_key(), [&](ASN1_OBJECT* object, uint8_t* bytes, int size) {
    return PKCS8_pkey_set0(info.get(), object, 0, V_ASN1_UNDEF, nullptr, bytes, size);
  });
  return info;
}

PublicKeyInfo to_public_key_info(const Key& key) {
  PublicKeyInfo info(require(X509_PUBKEY_new(), "encoding a key"));
  hand_over(key, key.public_key(), [&](ASN1_OBJECT* object, uint8_t* bytes, int size) {
    return X509_PUBKEY_set0_param(info.get(), object, V_ASN1_UNDEF, nullptr, bytes, size);
  });
  return info;
}

// Every key that OpenSSL loads may be offered to each of our decoders, so this must be quick.
bool announces(Algorithm algorithm, bool is_private, Bytes start) {
  if (start.size() < 2 || start[0] != kSequence) return false;
  const size_t outer_header = start[1] < 0x80 ? 2 : 2 + (start[1] & 0x7f);
  const size_t identifier = outer_header + (is_private ? 3 : 0);
  const std::array<uint8_t, 13> expected = algorithm_identifier(algorithm);
  return start.size() >= identifier + expected.size() && start[identifier] == kSequence &&
         (!is_private || start[outer_header] == V_ASN1_INTEGER) &&
         std::equal(expected.begin() + 2, expected.end(), start.data() + identifier + 2);
}

void parse_private_key_info(Bytes der, Key& key) {
  DerReader reader(DerReader(der).take(kSequence, "the private key's structure"));
  const Bytes version = reader.take(V_ASN1_INTEGER, "the version");
  if (version.size() != 1 || version[0] > 1) malformed("the PKCS#8 version is neither 1 nor 2");
  take_algorithm(reader, key.algorithm());
  Bytes private_key = reader.take(V_ASN1_OCTET_STRING, "the private key");
  if (reader.next_is(kAttributes)) reader.take(kAttributes, "the attributes");
  std::optional<Bytes> attached;
  if (version[0] == 1 && !reader.empty()) attached = take_public_key(reader, kAttachedPublicKey);
  if (!reader.empty()) malformed("unexpected data follows the private key");

  // oqs-provider wraps the key once more, and may append the public key.
  const size_t size = key.params().private_key_bytes();
  const auto is_wrapped = [&](size_t inner) {
    return private_key.size() == inner + (inner < 0x80 ? 2 : 3) &&
           private_key[0] == V_ASN1_OCTET_STRING;
  };
  if (is_wrapped(size) || is_wrapped(size + size / 2)) {
    private_key = DerReader(private_key).take(V_ASN1_OCTET_STRING, "the wrapped private key");
    if (private_key.size() == size + size / 2) {
      key.set_public(private_key.subspan(size));
      private_key = private_key.first(size);
    }
  }
  if (private_key.size() != size) {
    malformed("the private key has " + std::to_string(private_key.size()) + " bytes, not " +
              std::to_string(size));
  }
  key.set_private(private_key);
  if (attached) {
    key.set_public(*attached);
    key.set_private(private_key);
  }
}

void parse_public_key_info(Bytes der, Key& key) {
  DerReader reader(DerReader(der).take(kSequence, "the public key's structure"));
  take_algorithm(reader, key.algorithm());
  key.set_public(take_public_key(reader, V_ASN1_BIT_STRING));
  if (!reader.empty()) malformed("unexpected data follows the public key");
}

}  // namespace hashgrove::provider
