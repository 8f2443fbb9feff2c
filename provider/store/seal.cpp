#include "provider/store/seal.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <sys/stat.h>

#include <algorithm>

#include "provider/base/error.h"

namespace hashgrove {
namespace {

constexpr size_t kStoreKeyBytes = 32;
constexpr size_t kNonceBytes = 12;
constexpr size_t kTagBytes = 16;

}  // namespace

const uint8_t* StoreKey::key() const {
  const std::lock_guard lock(mutex_);
  if (!key_.empty()) return key_.data();
  const Descriptor file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0)
    throw_system_error("opening the store key " + path_);
  // Its group may read it: that is how a service's user is given a file of root's.
  if (S_ISREG(status.st_mode) && (status.st_mode & S_IRWXO) != 0)
    throw Error(Reason::invalid_setting,
                "the store key " + path_ + " is open to anyone; chmod o= it");
  SecureBytes key(kStoreKeyBytes + 1);
  size_t size = 0;
  while (const ssize_t count = read(file.get(), key.data() + size, key.size() - size)) {
    if (count < 0 && errno != EINTR) throw_system_error("reading the store key " + path_);
    if (count > 0) size += count;
  }
  if (size != kStoreKeyBytes) {
    throw Error(Reason::invalid_setting,
                "the store key " + path_ + " must have 32 bytes, as from `openssl rand 32`");
  }
  key_ = std::move(key);
  return key_.data();
}

bool StoreKey::crypt(bool encrypt, Bytes nonce, Bytes purpose, Bytes in, uint8_t* out,
                     uint8_t* tag) const {
  constexpr const char* kAction = "sealing with AES-256-GCM";
  const QuietErrors quiet;
  const Owned<EVP_CIPHER, EVP_CIPHER_free> cipher(
      require(EVP_CIPHER_fetch(library_, "AES-256-GCM", nullptr), kAction));
  const Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> owned(require(EVP_CIPHER_CTX_new(), kAction));
  EVP_CIPHER_CTX* context = owned.get();
  int size = 0;
  require(EVP_CipherInit_ex2(context, cipher.get(), key(), nonce.data(), encrypt, nullptr) == 1 &&
              EVP_CipherUpdate(context, nullptr, &size, purpose.data(),
                               static_cast<int>(purpose.size())) == 1 &&
              EVP_CipherUpdate(context, out, &size, in.data(), static_cast<int>(in.size())) == 1,
          kAction);
  if (!encrypt)
    require(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, kTagBytes, tag) == 1, kAction);
  return EVP_CipherFinal_ex(context, out + size, &size) == 1 &&
         (!encrypt || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, kTagBytes, tag) == 1);
}

std::vector<uint8_t> StoreKey::seal(Bytes secret, Bytes purpose) const {
  std::vector<uint8_t> sealed(kNonceBytes + secret.size() + kTagBytes);
  if (RAND_bytes_ex(library_, sealed.data(), kNonceBytes, 0) != 1) throw Error(Reason::no_entropy);
  uint8_t* body = sealed.data() + kNonceBytes;
  require(crypt(true, sealed, purpose, secret, body, body + secret.size()), "sealing a key");
  return sealed;
}

std::optional<SecureBytes> StoreKey::open(Bytes sealed, Bytes purpose) const {
  if (sealed.size() <= kNonceBytes + kTagBytes) return std::nullopt;
  SecureBytes secret(sealed.size() - kNonceBytes - kTagBytes);
  uint8_t tag[kTagBytes];
  std::ranges::copy(sealed.last(kTagBytes), tag);
  if (!crypt(false, sealed, purpose, sealed.subspan(kNonceBytes, secret.size()), secret.data(),
             tag))
    return std::nullopt;
  return secret;
}

}  // namespace hashgrove
