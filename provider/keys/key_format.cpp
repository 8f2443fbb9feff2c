#include "provider/keys/key_format.h"

#include <openssl/asn1t.h>

#include <algorithm>

#include "cpu/core/hash/secret.h"
#include "provider/base/error.h"

namespace hashgrove {
namespace {

[[noreturn]] void malformed(const std::string& detail) { throw Error(Reason::invalid_key, detail); }

// libcrypto's own PKCS#8 type rejects version 2 before 3.5, and its public key type would call this
// provider's decoders again.
struct OneAsymmetricKey {
  ASN1_INTEGER* version;
  X509_ALGOR* algorithm;
  ASN1_OCTET_STRING* private_key;
  STACK_OF(X509_ATTRIBUTE) * attributes;
  ASN1_BIT_STRING* public_key;
};

struct SubjectPublicKeyInfo {
  X509_ALGOR* algorithm;
  ASN1_BIT_STRING* public_key;
};

Bytes contents(const ASN1_STRING* string) {
  return {ASN1_STRING_get0_data(string), static_cast<size_t>(ASN1_STRING_length(string))};
}

int wipe_when_freed(int operation, ASN1_VALUE** value, const ASN1_ITEM*, void*) {
  if (operation != ASN1_OP_FREE_PRE) return 1;
  ASN1_STRING_clear_free(
      std::exchange(reinterpret_cast<OneAsymmetricKey*>(*value)->private_key, nullptr));
  return 1;
}

// clang-format off
ASN1_SEQUENCE_cb(OneAsymmetricKey, wipe_when_freed) = {
    ASN1_SIMPLE(OneAsymmetricKey, version, ASN1_INTEGER),
    ASN1_SIMPLE(OneAsymmetricKey, algorithm, X509_ALGOR),
    ASN1_SIMPLE(OneAsymmetricKey, private_key, ASN1_OCTET_STRING),
    ASN1_IMP_SET_OF_OPT(OneAsymmetricKey, attributes, X509_ATTRIBUTE, 0),
    ASN1_IMP_OPT(OneAsymmetricKey, public_key, ASN1_BIT_STRING, 1),
} ASN1_SEQUENCE_END_cb(OneAsymmetricKey, OneAsymmetricKey)

ASN1_SEQUENCE(SubjectPublicKeyInfo) = {
    ASN1_SIMPLE(SubjectPublicKeyInfo, algorithm, X509_ALGOR),
    ASN1_SIMPLE(SubjectPublicKeyInfo, public_key, ASN1_BIT_STRING),
} ASN1_SEQUENCE_END(SubjectPublicKeyInfo)

template <const ASN1_ITEM* (*Item)()>
void free_item(void* value) { ASN1_item_free(static_cast<ASN1_VALUE*>(value), Item()); }
// clang-format on

template <class Type, const ASN1_ITEM* (*Item)()>
Owned<Type, free_item<Item>> parse(Bytes encoding) {
  const QuietErrors quiet;
  const uint8_t* next = encoding.data();
  Owned<Type, free_item<Item>> parsed(reinterpret_cast<Type*>(
      ASN1_item_d2i(nullptr, &next, static_cast<long>(encoding.size()), Item())));
  if (!parsed) malformed("its structure is cut short or damaged");
  int parameters = 0;
  X509_ALGOR_get0(nullptr, &parameters, nullptr, parsed->algorithm);
  if (parameters != V_ASN1_UNDEF) malformed("the algorithm must have no parameters");
  return parsed;
}

// libcrypto hides how many bits are unused, but its encoding shows them.
Bytes whole_bytes(const ASN1_BIT_STRING* bits) {
  const Bytes bytes = contents(bits);
  std::vector<uint8_t> der(std::max(i2d_ASN1_BIT_STRING(bits, nullptr), 0));
  uint8_t* next = der.data();
  if (der.size() <= bytes.size() || i2d_ASN1_BIT_STRING(bits, &next) <= 0 ||
      der[der.size() - bytes.size() - 1] != 0) {
    malformed("the public key is not whole bytes");
  }
  return bytes;
}

void check_attached(Bytes public_key, Bytes private_key) {
  if (!std::ranges::equal(public_key, private_key.last(private_key.size() / 2)))
    malformed("the public key differs from the one in the private key");
}

// oqs-provider wraps the key once more, and may append the public key.
Bytes unwrap(Bytes octets, size_t size) {
  const Bytes inner = without_wrapping(octets);
  if (octets.size() <= size || inner.size() == octets.size() ||
      (inner.size() != size && inner.size() != size + size / 2))
    return octets;
  if (inner.size() > size) check_attached(inner.subspan(size), inner.first(size));
  return inner.first(size);
}

using Object = Owned<ASN1_OBJECT, ASN1_OBJECT_free>;

// Calls a libcrypto function that takes over the identifier and a copy of the bytes if it succeeds.
template <class Setter>
void give_to_libcrypto(const std::string& oid, Bytes bytes, const Setter& set) {
  Object object(require(OBJ_txt2obj(oid.c_str(), 1), "making an identifier"));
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

std::vector<uint8_t> algorithm_identifier(Algorithm algorithm) {
  const Bytes oid = algorithm.oid();
  std::vector<uint8_t> der(4 + oid.size());
  const uint8_t headers[] = {kSequence, static_cast<uint8_t>(2 + oid.size()), V_ASN1_OBJECT,
                             static_cast<uint8_t>(oid.size())};
  std::ranges::copy(oid, std::ranges::copy(headers, der.begin()).out);
  return der;
}

PrivateKeyInfo to_private_key_info(const Key& key) {
  const KeyReference* reference = key.reference();
  const auto in_its_place =
      reference != nullptr ? reference->to_private_key_octets() : std::vector<uint8_t>();
  const SecureBytes tall =
      key.tall_secret() != nullptr ? key.tall_secret()->to_private_key_octets() : SecureBytes();
  const Bytes octets = reference != nullptr ? in_its_place
                       : !tall.empty()      ? tall
                                            : key.private_key();
  PrivateKeyInfo info(require(PKCS8_PRIV_KEY_INFO_new(), "encoding a key"));
  give_to_libcrypto(
      key.algorithm().dotted_oid(), octets, [&](ASN1_OBJECT* object, uint8_t* bytes, int size) {
        return PKCS8_pkey_set0(info.get(), object, 0, V_ASN1_UNDEF, nullptr, bytes, size);
      });
  return info;
}

PublicKeyInfo to_public_key_info(const Key& key, bool legacy) {
  const Algorithm::OlderOid* older = legacy ? key.algorithm().older_oid() : nullptr;
  const Bytes raw = key.public_key();
  const int length = static_cast<int>(raw.size());
  std::vector<uint8_t> bits(legacy ? ASN1_object_size(0, length, V_ASN1_OCTET_STRING) : length);
  uint8_t* next = bits.data();
  if (legacy) ASN1_put_object(&next, 0, length, V_ASN1_OCTET_STRING, V_ASN1_UNIVERSAL);
  std::ranges::copy(raw, next);
  PublicKeyInfo info(require(X509_PUBKEY_new(), "encoding a key"));
  give_to_libcrypto(older != nullptr ? older->dotted : key.algorithm().dotted_oid(), bits,
                    [&](ASN1_OBJECT* object, uint8_t* bytes, int size) {
                      return X509_PUBKEY_set0_param(info.get(), object, V_ASN1_UNDEF, nullptr,
                                                    bytes, size);
                    });
  return info;
}

std::optional<BerHeader> BerHeader::parse(Bytes bytes) {
  if (bytes.size() < 2) return std::nullopt;
  if (bytes[1] < 0x80) return BerHeader{bytes[0], 2, bytes[1]};
  const size_t digits = bytes[1] & 0x7f;
  if (digits == 0) return BerHeader{bytes[0], 2, std::nullopt};
  if (bytes.size() < 2 + digits) return std::nullopt;
  size_t length = 0;
  for (const uint8_t digit : bytes.subspan(2, digits))
    length = std::min<size_t>(length << 8 | digit, INT32_MAX);
  return BerHeader{bytes[0], 2 + digits, length};
}

// Every key that OpenSSL loads may be offered to each of our decoders, so this must be quick.
Bytes announced_oid(KeyPart part, Bytes start) {
  size_t content = 0;
  const auto enter = [&](uint8_t identifier) {
    const std::optional<BerHeader> header = BerHeader::parse(start);
    if (!header || header->identifier != identifier) return false;
    start = start.subspan(header->size);
    content = std::min(header->content.value_or(0), start.size());
    return true;
  };
  if (!enter(kSequence)) return {};
  if (part == KeyPart::private_key) {
    if (!enter(V_ASN1_INTEGER)) return {};
    start = start.subspan(content);
  }
  if (!enter(kSequence) || !enter(V_ASN1_OBJECT)) return {};
  return start.first(content);
}

std::optional<Algorithm> announced_algorithm(KeyPart part, Bytes start) {
  const Bytes oid = announced_oid(part, start);
  return oid.empty() ? std::nullopt : algorithm_with_oid(oid);
}

Bytes without_wrapping(Bytes bytes) {
  const std::optional<BerHeader> header = BerHeader::parse(bytes);
  const bool is_wrapped = header && header->identifier == V_ASN1_OCTET_STRING &&
                          header->content == bytes.size() - header->size;
  return is_wrapped ? bytes.subspan(header->size) : bytes;
}

PrivateKeyFields parse_private_key_fields(Bytes encoding) {
  const auto info = parse<OneAsymmetricKey, OneAsymmetricKey_it>(encoding);
  const Bytes secret = contents(info->private_key);
  const Bytes known = info->public_key != nullptr ? whole_bytes(info->public_key) : Bytes();
  return {{secret.begin(), secret.end()}, {known.begin(), known.end()}};
}

Key parse_key_info(Algorithm algorithm, KeyPart part, Bytes encoding) {
  if (part == KeyPart::public_key) {
    const auto info = parse<SubjectPublicKeyInfo, SubjectPublicKeyInfo_it>(encoding);
    const Bytes bytes = whole_bytes(info->public_key);
    // A stateful key starts with a zero, so a wrapped one cannot be taken for it.
    return Key::of_public(algorithm,
                          algorithm.scheme() == Scheme::slh_dsa ? bytes : without_wrapping(bytes));
  }
  const auto info = parse<OneAsymmetricKey, OneAsymmetricKey_it>(encoding);
  const long version = ASN1_INTEGER_get(info->version);
  if (version != 0 && version != 1) malformed("the PKCS#8 version is neither 1 nor 2");
  if (version == 0 && info->public_key != nullptr)
    malformed("unexpected data follows the private key");
  Bytes octets = contents(info->private_key);
  if (const auto reference = KeyReference::from_private_key_octets(algorithm, octets))
    return Key::of_reference(*reference);
  if (auto secret = TallSecret::from_private_key_octets(algorithm, octets))
    return Key::of_tall_secret(std::move(*secret));
  if (!algorithm.tall()) octets = unwrap(octets, algorithm.params().private_key_bytes());
  Key key = Key::of_private(algorithm, octets);
  if (info->public_key != nullptr) check_attached(whole_bytes(info->public_key), octets);
  return key;
}

}  // namespace hashgrove
