#include "provider/keys/key_envelope.h"

#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include <algorithm>

#include "provider/base/error.h"

namespace hashgrove {
namespace {

constexpr size_t kMaxFileBytes = 4 << 20;

using Sealed = Owned<X509_SIG, X509_SIG_free>;

// Memory that libcrypto has allocated, on either heap, and that may hold a secret.
template <class Byte>
struct Allocation {
  Byte* data = nullptr;
  long size = 0;

  Allocation() = default;
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { OPENSSL_secure_clear_free(data, static_cast<size_t>(std::max(size, 0L))); }

  Bytes bytes() const { return {data, static_cast<size_t>(std::max(size, 0L))}; }
};

template <class Pointer, class Object>
Pointer decode(Object* (*d2i)(Object**, const uint8_t**, long), Bytes der) {
  const uint8_t* next = der.data();
  return Pointer(d2i(nullptr, &next, static_cast<long>(der.size())));
}

int password_size(std::span<const char> password) {
  if (password.size() > PEM_BUFSIZE)
    throw Error(Reason::invalid_parameter, "the password is longer than 1024 bytes");
  return static_cast<int>(password.size());
}

[[noreturn]] void refuse_algorithm(const ASN1_OBJECT* algorithm) {
  char name[80] = "";
  OBJ_obj2txt(name, sizeof name, algorithm, 0);
  throw Error(Reason::invalid_key, std::string("its algorithm is ") + name + ", not one of ours");
}

// Each is empty for another structure, and throws for another algorithm.
std::optional<KeyMaterial> private_key_in(Bytes der) {
  if (const std::optional<Algorithm> algorithm = announced_algorithm(true, der)) {
    const PrivateKeyOrReference key = parse_private_key_info(*algorithm, der);
    return key.reference ? KeyMaterial::of_reference(*key.reference)
                         : KeyMaterial::of_private(*algorithm, key.private_key);
  }
  const ASN1_OBJECT* other = nullptr;
  const auto info = decode<PrivateKeyInfo>(d2i_PKCS8_PRIV_KEY_INFO, der);
  if (info && PKCS8_pkey_get0(&other, nullptr, nullptr, nullptr, info.get()) == 1)
    refuse_algorithm(other);
  return std::nullopt;
}

std::optional<KeyMaterial> public_key_in(Bytes der) {
  if (const std::optional<Algorithm> algorithm = announced_algorithm(false, der))
    return KeyMaterial::of_public(*algorithm, parse_public_key_info(*algorithm, der));
  ASN1_OBJECT* other = nullptr;
  const auto info = decode<PublicKeyInfo>(d2i_X509_PUBKEY, der);
  if (info && X509_PUBKEY_get0_param(&other, nullptr, nullptr, nullptr, info.get()) == 1)
    refuse_algorithm(other);
  return std::nullopt;
}

KeyMaterial decrypt(const X509_SIG* sealed, Password password) {
  if (!password) throw WrongPassword("the key is encrypted, and needs a password");
  const X509_ALGOR* scheme = nullptr;
  const ASN1_OCTET_STRING* body = nullptr;
  X509_SIG_get0(sealed, &scheme, &body);
  Allocation<uint8_t> plain;
  int size = 0;
  if (PKCS12_pbe_crypt(scheme, password->data(), password_size(*password),
                       ASN1_STRING_get0_data(body), ASN1_STRING_length(body), &plain.data, &size,
                       0) != nullptr) {
    plain.size = size;
    if (std::optional<KeyMaterial> key = private_key_in(plain.bytes())) return *key;
  } else if (ERR_GET_REASON(ERR_peek_last_error()) != PKCS12_R_PKCS12_CIPHERFINAL_ERROR) {
    throw Error(Reason::invalid_key, "libcrypto lacks its encryption, or that is damaged");
  }
  throw WrongPassword("the key does not open with this password");
}

std::optional<KeyMaterial> key_in(Bytes der, bool is_private, Password password) {
  if (std::optional<KeyMaterial> key = private_key_in(der)) return key;
  if (const auto sealed = decode<Sealed>(d2i_X509_SIG, der)) return decrypt(sealed.get(), password);
  if (is_private) return std::nullopt;
  const auto certificate = decode<Owned<X509, X509_free>>(d2i_X509, der);
  if (!certificate) return public_key_in(der);
  Allocation<uint8_t> info;
  info.size = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate.get()), &info.data);
  return public_key_in(info.bytes());
}

std::optional<KeyMaterial> first_key_in_pem(Bytes text, bool is_private, Password password) {
  const Owned<BIO, BIO_free> input(
      require(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), "reading a key"));
  while (true) {
    Allocation<char> name;
    Allocation<char> headers;
    Allocation<uint8_t> der;
    if (PEM_read_bio_ex(input.get(), &name.data, &headers.data, &der.data, &der.size,
                        PEM_FLAG_EAY_COMPATIBLE | (is_private ? PEM_FLAG_SECURE : 0)) != 1) {
      if (ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE) return std::nullopt;
      throw Error(Reason::invalid_key, "a PEM block is cut short or damaged");
    }
    const std::string_view label = name.data;
    const bool is_public = label == PEM_STRING_PUBLIC || label.ends_with(PEM_STRING_X509);
    if (label.ends_with(PEM_STRING_PKCS8INF) || (is_public && !is_private)) {
      if (std::optional<KeyMaterial> key = key_in(der.bytes(), is_private, password)) return key;
      throw Error(Reason::invalid_key,
                  "a PEM block is not PKCS#8, a public key or a certificate, or is damaged");
    }
  }
}

// Text may start with '0' too, but UTF-8 never goes on as a long DER length does.
bool is_der(Bytes file) {
  if (file.size() < 2 || file[0] != kSequence) return false;
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  return (file[1] >= 0x80 && file[1] <= 0x84) || text.find("-----BEGIN ") == std::string::npos;
}

void write_private(const KeyMaterial& key, bool pem, Password password, BIO* out) {
  key.check_can_sign();
  const PrivateKeyInfo info =
      key.reference ? to_private_key_info(key.algorithm, key.reference->to_private_key_octets())
                    : to_private_key_info(key.algorithm, key.private_key);
  if (key.reference && pem && !password)
    require(BIO_puts(out, key.reference->pem_comment().c_str()) > 0, "encoding the key");
  if (!password) {
    require(pem ? PEM_write_bio_PKCS8_PRIV_KEY_INFO(out, info.get())
                : i2d_PKCS8_PRIV_KEY_INFO_bio(out, info.get()),
            "encoding the key");
    return;
  }
  if (password->empty()) throw Error(Reason::invalid_parameter, "the password is empty");
  const Sealed sealed(require(PKCS8_encrypt(-1, EVP_aes_256_cbc(), password->data(),
                                            password_size(*password), nullptr, 0, 0, info.get()),
                              "encrypting the key"));
  require(pem ? PEM_write_bio_PKCS8(out, sealed.get()) : i2d_PKCS8_bio(out, sealed.get()),
          "encoding the key");
}

}  // namespace

KeyMaterial KeyMaterial::of_public(Algorithm algorithm, Bytes public_key) {
  algorithm.check_public_key(public_key);
  return {algorithm, {public_key.begin(), public_key.end()}};
}

KeyMaterial KeyMaterial::of_private(Algorithm algorithm, Bytes private_key) {
  check_private_key(algorithm, private_key);
  KeyMaterial key = of_public(algorithm, private_key.last(private_key.size() / 2));
  key.private_key.assign(private_key.begin(), private_key.end());
  return key;
}

KeyMaterial KeyMaterial::of_reference(const KeyReference& reference) {
  KeyMaterial key = of_public(reference.algorithm(), reference.public_key());
  key.reference = reference;
  return key;
}

void KeyMaterial::check_can_sign() const {
  if (private_key.empty() && !reference)
    throw Error(Reason::not_a_private_key, "the key has only its public half");
}

KeyMaterial load_key(Bytes file, bool is_private, Password password) {
  if (file.size() > kMaxFileBytes) throw Error(Reason::invalid_key, "it is larger than 4 MiB");
  const QuietErrors quiet;
  std::optional<KeyMaterial> key;
  if (!file.empty()) key = (is_der(file) ? key_in : first_key_in_pem)(file, is_private, password);
  if (!key && is_private) throw Error(Reason::not_a_private_key, "the data holds no private key");
  if (!key) throw Error(Reason::invalid_key, "the data holds no key or certificate");
  return is_private ? *key : KeyMaterial::of_public(key->algorithm, key->public_key);
}

SecureBytes save_key(const KeyMaterial& key, bool is_private, bool pem, Password password) {
  const QuietErrors quiet;
  const Owned<BIO, BIO_free> out(require(BIO_new(BIO_s_secmem()), "encoding the key"));
  if (is_private) {
    write_private(key, pem, password, out.get());
  } else {
    const PublicKeyInfo info = to_public_key_info(key.algorithm, key.public_key);
    require(pem ? PEM_write_bio_X509_PUBKEY(out.get(), info.get())
                : i2d_X509_PUBKEY_bio(out.get(), info.get()),
            "encoding the key");
  }
  uint8_t* data = nullptr;
  const long size = BIO_get_mem_data(out.get(), &data);
  return {data, data + size};
}

}  // namespace hashgrove
