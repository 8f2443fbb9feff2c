#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include <algorithm>

#include "provider/base/error.h"
#include "provider/keys/key_file.h"
#include "provider/keys/pem_block.h"

namespace hashgrove {
namespace {

using Sealed = Owned<X509_SIG, X509_SIG_free>;
using Certificate = Owned<X509, X509_free>;

template <class Pointer, class Object>
Pointer decode(Object* (*d2i)(Object**, const uint8_t**, long), Bytes der) {
  const uint8_t* next = der.data();
  return Pointer(d2i(nullptr, &next, static_cast<long>(der.size())));
}

[[noreturn]] void refuse_type(const std::string& holder, const std::string& type) {
  throw Error(Reason::invalid_key, holder + " is of type " + type + ", not SLH-DSA, XMSS or HSS");
}

[[noreturn]] void refuse_algorithm(const std::string& holder, const ASN1_OBJECT* algorithm) {
  char name[80] = "";
  OBJ_obj2txt(name, sizeof name, algorithm, 0);
  refuse_type(holder, name);
}

// Each is empty for another structure, and throws for another algorithm.
std::optional<AnyKey> private_key_in(Bytes der) {
  if (std::optional<ForeignKey> foreign = foreign_key_in(der)) return std::move(*foreign);
  if (const auto algorithm = announced_algorithm(KeyPart::private_key, der))
    return parse_key_info(*algorithm, KeyPart::private_key, der);
  const ASN1_OBJECT* other = nullptr;
  const auto info = decode<PrivateKeyInfo>(d2i_PKCS8_PRIV_KEY_INFO, der);
  if (info && PKCS8_pkey_get0(&other, nullptr, nullptr, nullptr, info.get()) == 1)
    refuse_algorithm("its first private key", other);
  return std::nullopt;
}

std::optional<AnyKey> public_key_in(Bytes der, const std::string& holder) {
  if (const auto algorithm = announced_algorithm(KeyPart::public_key, der))
    return parse_key_info(*algorithm, KeyPart::public_key, der);
  ASN1_OBJECT* other = nullptr;
  const auto info = decode<PublicKeyInfo>(d2i_X509_PUBKEY, der);
  if (info && X509_PUBKEY_get0_param(&other, nullptr, nullptr, nullptr, info.get()) == 1)
    refuse_algorithm(holder, other);
  return std::nullopt;
}

[[noreturn]] void refuse_password(Password given) {
  throw Error(Reason::wrong_password, given ? "the key does not open with this password"
                                            : "the key is encrypted, and needs a password");
}

AnyKey decrypt(const X509_SIG* sealed, Password password) {
  if (!password) refuse_password(password);
  const X509_ALGOR* scheme = nullptr;
  const ASN1_OCTET_STRING* body = nullptr;
  X509_SIG_get0(sealed, &scheme, &body);
  Allocation<uint8_t> plain;
  int size = 0;
  if (PKCS12_pbe_crypt(scheme, password->data(), password_size(*password),
                       ASN1_STRING_get0_data(body), ASN1_STRING_length(body), &plain.data, &size,
                       0) != nullptr) {
    plain.size = size;
    if (std::optional<AnyKey> key = private_key_in(plain.bytes())) return *key;
  } else if (ERR_GET_REASON(ERR_peek_last_error()) != PKCS12_R_PKCS12_CIPHERFINAL_ERROR) {
    throw Error(Reason::invalid_key, "libcrypto lacks its encryption, or that is damaged");
  }
  refuse_password(password);
}

std::optional<AnyKey> key_of(const X509* certificate) {
  char subject[200] = "";
  X509_NAME_oneline(X509_get_subject_name(certificate), subject, sizeof subject);
  Allocation<uint8_t> info;
  info.size = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &info.data);
  return public_key_in(info.bytes(),
                       std::string("the key of its first certificate, ") + subject + ",");
}

void free_safes(STACK_OF(PKCS7) * safes) { sk_PKCS7_pop_free(safes, PKCS7_free); }
void free_bags(STACK_OF(PKCS12_SAFEBAG) * bags) {
  sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
}

// PKCS#12 has two ways to have no password, and OpenSSL tries both before it asks for one.
std::span<const char> password_of_bundle(PKCS12* bundle, Password given) {
  if (PKCS12_mac_present(bundle) == 0) return given.value_or(std::span<const char>());
  for (const Password each : {Password(std::span("", 0)), Password(std::in_place), given}) {
    if (each && PKCS12_verify_mac(bundle, each->data(), password_size(*each)) == 1) return *each;
  }
  refuse_password(given);
}

// PKCS12_parse() would need a provider for the key. A private key goes before any certificate.
std::optional<AnyKey> key_in_bundle(PKCS12* bundle, bool is_private, Password given) {
  const std::span<const char> password = password_of_bundle(bundle, given);
  const Owned<STACK_OF(PKCS7), free_safes> safes(PKCS12_unpack_authsafes(bundle));
  Certificate first;
  bool skipped = !safes;
  for (int i = 0; i < sk_PKCS7_num(safes.get()); ++i) {
    PKCS7* safe = sk_PKCS7_value(safes.get(), i);
    const Owned<STACK_OF(PKCS12_SAFEBAG), free_bags> bags(
        PKCS7_type_is_encrypted(safe)
            ? PKCS12_unpack_p7encdata(safe, password.data(), password_size(password))
            : PKCS12_unpack_p7data(safe));
    skipped = skipped || !bags;
    for (int j = 0; j < sk_PKCS12_SAFEBAG_num(bags.get()); ++j) {
      const PKCS12_SAFEBAG* bag = sk_PKCS12_SAFEBAG_value(bags.get(), j);
      if (const X509_SIG* sealed = PKCS12_SAFEBAG_get0_pkcs8(bag))
        return decrypt(sealed, PKCS12_mac_present(bundle) != 0 ? password : given);
      if (const PKCS8_PRIV_KEY_INFO* info = PKCS12_SAFEBAG_get0_p8inf(bag)) {
        Allocation<uint8_t> der;
        der.size = i2d_PKCS8_PRIV_KEY_INFO(info, &der.data);
        return private_key_in(der.bytes());
      }
      if (!first) first.reset(PKCS12_SAFEBAG_get1_cert(bag));
    }
  }
  if (skipped) throw Error(Reason::invalid_key, "a part of its PKCS#12 cannot be opened");
  return first && !is_private ? key_of(first.get()) : std::nullopt;
}

std::optional<AnyKey> key_in(Bytes der, bool is_private, Password password) {
  if (std::optional<AnyKey> key = private_key_in(der)) return key;
  if (const auto sealed = decode<Sealed>(d2i_X509_SIG, der)) return decrypt(sealed.get(), password);
  if (const auto bundle = decode<Owned<PKCS12, PKCS12_free>>(d2i_PKCS12, der))
    return key_in_bundle(bundle.get(), is_private, password);
  if (is_private) return std::nullopt;
  const auto certificate = decode<Certificate>(d2i_X509, der);
  return certificate ? key_of(certificate.get()) : public_key_in(der, "its first public key");
}

// Files that were joined have byte-order marks in the middle, where libcrypto would miss a block.
Owned<BIO, BIO_free> without_marks(Bytes text) {
  Owned<BIO, BIO_free> copy(require(BIO_new(BIO_s_mem()), "reading a key"));
  require(BIO_write(copy.get(), text.data(), static_cast<int>(text.size())) > 0, "reading a key");
  char* start = nullptr;
  const long size = BIO_get_mem_data(copy.get(), &start);
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  const std::string_view all(start, size);
  for (size_t at = 0; (at = all.find(kMark, at)) != std::string_view::npos;)
    std::fill_n(start + at, kMark.size(), '\n');
  return copy;
}

std::optional<AnyKey> first_key_in_pem(Bytes text, bool is_private, Password password) {
  const Owned<BIO, BIO_free> input = without_marks(text);
  while (true) {
    const PemBlock block(input.get(), is_private);
    if (block.at_end()) return std::nullopt;
    if (!block.found()) throw Error(Reason::invalid_key, "a PEM block is cut short or damaged");
    const std::string_view label = block.label();
    const bool is_certificate = label.ends_with(PEM_STRING_X509);
    const bool is_public = is_certificate || label.ends_with(PEM_STRING_PUBLIC);
    if (is_public ? is_private : !label.ends_with(PEM_STRING_PKCS8INF)) continue;
    if (std::optional<AnyKey> key = key_in(block.der(), is_private, password)) return key;
    if (!is_certificate && label != PEM_STRING_PUBLIC && label != PEM_STRING_PKCS8INF &&
        label != PEM_STRING_PKCS8) {
      refuse_type("its first key", std::string(label.substr(0, label.find(' '))));
    }
    throw Error(Reason::invalid_key, "its first " + std::string(label) + " block is damaged");
  }
}

// Text may start with '0' too, but UTF-8 never goes on as a long DER length does.
bool is_der(Bytes file) {
  if (file.size() < 2 || file[0] != kSequence) return false;
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  return (file[1] >= 0x80 && file[1] <= 0x84) || text.find("-----BEGIN ") == std::string::npos;
}

}  // namespace

int password_size(std::span<const char> password) {
  if (password.size() > PEM_BUFSIZE)
    throw Error(Reason::invalid_parameter, "the password is longer than 1024 bytes");
  return static_cast<int>(password.size());
}

AnyKey read_any_key_file(Bytes file, KeyPart part, Password password) {
  const bool is_private = part == KeyPart::private_key;
  if (file.size() > kMaxKeyFileBytes) throw Error(Reason::invalid_key, "it is larger than 4 MiB");
  const QuietErrors quiet;
  std::optional<AnyKey> key;
  if (!file.empty()) key = (is_der(file) ? key_in : first_key_in_pem)(file, is_private, password);
  if (key) return std::move(*key);
  const bool is_raw = is_raw_key(file);
  if (is_private) {
    throw Error(Reason::not_a_private_key,
                std::string("it holds no private key") +
                    (is_raw ? " in PEM or DER; `hashgrove key import` takes raw ones" : ""));
  }
  throw Error(Reason::invalid_key, std::string("it holds no key or certificate") +
                                       (is_raw ? "; for a raw key, name its algorithm" : ""));
}

Key own_key(const AnyKey& key, KeyPart part) {
  const bool is_private = part == KeyPart::private_key;
  if (const Key* own = std::get_if<Key>(&key)) return is_private ? *own : own->public_half();
  const auto& foreign = std::get<ForeignKey>(key);
  if (!is_private && !foreign.public_key.empty())
    return Key::of_public(Algorithm::of(foreign.set), foreign.public_key);
  throw Error(Reason::invalid_key, "it is a stateful key of " + foreign.maker +
                                       ", whose count a store must take over; give it to "
                                       "`hashgrove key import`");
}

Key read_key_file(Bytes file, KeyPart part, Password password) {
  return own_key(read_any_key_file(file, part, password), part);
}

}  // namespace hashgrove
