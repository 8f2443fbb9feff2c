#include "provider/cli/key_file.h"

#include <fcntl.h>
#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <openssl/store.h>
#include <openssl/ui.h>

#include <charconv>

#include "provider/base/error.h"
#include "provider/cli/files.h"
#include "provider/cli/private_library.h"

namespace hashgrove::cli {
namespace {

constexpr size_t kMaxKeyFileBytes = 4 << 20;

struct Passphrase {
  Wiped<std::array<char, PEM_BUFSIZE>> text{};
  size_t size = 0;
  bool asked = false;

  void append(std::string_view part) {
    if (part.size() > text.size() - size)
      throw Error(Reason::invalid_parameter, "the passphrase is longer than 1024 bytes");
    size += part.copy(text.data() + size, part.size());
  }

  // Byte by byte, because the message may follow on the same descriptor.
  void read_line(int descriptor) {
    char byte = 0;
    ssize_t count = 0;
    while ((count = ::read(descriptor, &byte, 1)) == 1 && byte != '\n') append({&byte, 1});
    if (count < 0) throw_system_error("reading the passphrase");
  }

  static int supply(char* out, int capacity, int, void* self) {
    auto& passphrase = *static_cast<Passphrase*>(self);
    passphrase.asked = true;
    if (passphrase.size > static_cast<size_t>(capacity)) return -1;
    std::copy_n(passphrase.text.data(), passphrase.size, out);
    return static_cast<int>(passphrase.size);
  }
};

void read_passphrase(const std::string& source, Passphrase& passphrase) {
  const std::string value = source.substr(source.find(':') + 1);
  int number = -1;
  if (source.starts_with("pass:")) {
    passphrase.append(value);
  } else if (source.starts_with("env:")) {
    const char* text = secure_getenv(value.c_str());
    if (text == nullptr)
      throw Error(Reason::invalid_parameter, "the environment has no variable " + value);
    passphrase.append(text);
  } else if (source.starts_with("file:")) {
    passphrase.read_line(open_for_reading(value).get());
  } else if (source.starts_with("fd:") &&
             std::from_chars(value.data(), value.data() + value.size(), number).ec == std::errc()) {
    passphrase.read_line(number);
  } else if (source == "stdin") {
    passphrase.read_line(STDIN_FILENO);
  } else {
    throw Error(Reason::invalid_parameter,
                "--passin takes pass:TEXT, env:NAME, file:PATH, fd:NUMBER or stdin");
  }
}

// As a Windows editor saves it, the line has a byte-order mark before it or a CR after it. OpenSSL
// takes those as part of the passphrase, so that reading is tried first.
bool strip_editor_marks(Passphrase& passphrase) {
  std::string_view line(passphrase.text.data(), passphrase.size);
  if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  if (line.ends_with('\r')) line.remove_suffix(1);
  std::memmove(passphrase.text.data(), line.data(), line.size());
  return std::exchange(passphrase.size, line.size()) != line.size();
}

PKey key_in(const OSSL_STORE_INFO* item, bool need_private) {
  const int type = OSSL_STORE_INFO_get_type(item);
  if (type == OSSL_STORE_INFO_PKEY) return PKey(OSSL_STORE_INFO_get1_PKEY(item));
  if (need_private) return nullptr;
  if (type == OSSL_STORE_INFO_PUBKEY) return PKey(OSSL_STORE_INFO_get1_PUBKEY(item));
  return PKey(type == OSSL_STORE_INFO_CERT ? X509_get_pubkey(OSSL_STORE_INFO_get0_CERT(item))
                                           : nullptr);
}

PKey first_key(const PrivateLibrary& library, Bytes contents, Passphrase* passphrase,
               bool need_private) {
  const Owned<UI_METHOD, UI_destroy_method> supplier(
      UI_UTIL_wrap_read_pem_callback(Passphrase::supply, 0));
  const Owned<BIO, BIO_free> input(
      BIO_new_mem_buf(contents.data(), static_cast<int>(contents.size())));
  const Owned<OSSL_STORE_CTX, OSSL_STORE_close> store(
      OSSL_STORE_attach(input.get(), "file", library.get(), nullptr,
                        passphrase != nullptr ? supplier.get() : UI_OpenSSL(), passphrase, nullptr,
                        nullptr, nullptr));
  // Each attempt consumes at least a byte, unless the input cannot be read at all.
  for (size_t left = SIZE_MAX; store && OSSL_STORE_eof(store.get()) == 0;) {
    const Owned<OSSL_STORE_INFO, OSSL_STORE_INFO_free> item(OSSL_STORE_load(store.get()));
    if (PKey key = item ? key_in(item.get(), need_private) : nullptr) return key;
    const size_t before = std::exchange(left, BIO_ctrl_pending(input.get()));
    if (!item && before == left) break;
  }
  return nullptr;
}

}  // namespace

KeyFile KeyFile::read(const std::string& path, const std::string& passin, bool need_private) {
  const PrivateLibrary library(true);
  const AsDefault for_pkcs12(library);
  const SecretBytes contents = read_small_file(path, kMaxKeyFileBytes);
  if (contents.size() > kMaxKeyFileBytes)
    throw Error(Reason::invalid_key, path + " is larger than 4 MiB");
  Passphrase passphrase;
  if (!passin.empty()) read_passphrase(passin, passphrase);
  const bool may_prompt = passin.empty() && Descriptor(open("/dev/tty", O_RDWR | O_CLOEXEC));
  PKey key = first_key(library, contents, may_prompt ? nullptr : &passphrase, need_private);
  if (!key && strip_editor_marks(passphrase))
    key = first_key(library, contents, &passphrase, need_private);
  if (!key) {
    const std::string errors = openssl_errors();
    if (passphrase.asked) {
      throw Error(Reason::invalid_parameter,
                  path + (passin.empty() ? " is encrypted; give --passin"
                                         : " does not open with that passphrase"));
    }
    throw Error(need_private && errors.empty() ? Reason::not_a_private_key : Reason::invalid_key,
                path + (need_private ? " holds no private key" : " holds no key or certificate") +
                    (errors.empty() ? "" : " (" + errors + ")"));
  }

  for (size_t index = 0; index < Algorithm::kCount; ++index) {
    KeyFile file{{index}, {}};
    if (EVP_PKEY_is_a(key.get(), file.algorithm.name().c_str()) == 0) continue;
    require(EVP_PKEY_get_octet_string_param(
                key.get(), need_private ? OSSL_PKEY_PARAM_PRIV_KEY : OSSL_PKEY_PARAM_PUB_KEY,
                file.bytes.data(), file.bytes.size(), nullptr),
            "reading the key");
    return file;
  }
  throw Error(Reason::invalid_key, path + " holds a key of type " +
                                       EVP_PKEY_get0_type_name(key.get()) + ", not SLH-DSA");
}

}  // namespace hashgrove::cli
