#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include "provider/base/error.h"
#include "provider/keys/key_file.h"

namespace hashgrove {
namespace {

Key as_it_is_written(const Key& key, bool encrypted) {
  using Home = NewSecret::Home;
  NewSecret* fresh = key.new_secret();
  const bool in_store = fresh != nullptr
                            ? fresh->settle(encrypted ? Home::file : Home::store) == Home::store
                            : key.reference() != nullptr;
  if (in_store && encrypted) {
    throw Error(Reason::invalid_parameter,
                "a reference has no secret, so a passphrase would protect nothing; `hashgrove key "
                "export` writes an encrypted key");
  }
  return in_store && fresh != nullptr ? Key::of_reference(key.tall_secret()->reference) : key;
}

}  // namespace

void write_key_file(const Key& key, const KeyFileForm& form, BIO* out) {
  constexpr const char* kAction = "encoding the key";
  if (form.part == KeyPart::public_key) {
    const PublicKeyInfo info = to_public_key_info(key, form.legacy);
    require(form.pem ? PEM_write_bio_X509_PUBKEY(out, info.get())
                     : i2d_X509_PUBKEY_bio(out, info.get()),
            kAction);
    return;
  }
  const Key written = as_it_is_written(key, form.password.has_value());
  const PrivateKeyInfo info = to_private_key_info(written);
  if (form.password) {
    const Owned<X509_SIG, X509_SIG_free> sealed(
        require(PKCS8_encrypt_ex(-1, form.cipher != nullptr ? form.cipher : EVP_aes_256_cbc(),
                                 form.password->data(), password_size(*form.password), nullptr, 0,
                                 form.iterations, info.get(), form.library, nullptr),
                "encrypting the key"));
    require(form.pem ? PEM_write_bio_PKCS8(out, sealed.get()) : i2d_PKCS8_bio(out, sealed.get()),
            kAction);
    return;
  }
  if (written.reference() != nullptr && form.pem)
    require(BIO_puts(out, written.reference()->pem_comment().c_str()) > 0, kAction);
  require(form.pem ? PEM_write_bio_PKCS8_PRIV_KEY_INFO(out, info.get())
                   : i2d_PKCS8_PRIV_KEY_INFO_bio(out, info.get()),
          kAction);
}

SecureBytes write_key_file(const Key& key, const KeyFileForm& form) {
  const QuietErrors quiet;
  const Owned<BIO, BIO_free> out(require(BIO_new(BIO_s_secmem()), "encoding the key"));
  write_key_file(key, form, out.get());
  uint8_t* data = nullptr;
  const long size = BIO_get_mem_data(out.get(), &data);
  return {data, data + size};
}

}  // namespace hashgrove
