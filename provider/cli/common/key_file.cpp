#include "provider/cli/common/key_file.h"

#include <fcntl.h>
#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <openssl/store.h>
#include <openssl/ui.h>

#include <algorithm>
#include <charconv>

#include "provider/base/error.h"
#include "provider/cli/common/files.h"
#include "provider/cli/common/private_library.h"

namespace hashgrove::cli {
namespace {

constexpr size_t kMaxKeyFileBytes = 4 << 20;
// OpenSSL takes milliseconds over each object that it tries, and finds one in any few bytes.
constexpr size_t kMaxObjects = 16;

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

// The parts of a file that may be what is wanted: all of it if it may be DER, and its PEM blocks.
std::vector<Bytes> candidates(Bytes contents, bool need_private) {
  constexpr std::string_view kBegin = "-----BEGIN ";
  const std::string_view text(reinterpret_cast<const char*>(contents.data()), contents.size());
  std::vector<Bytes> parts;
  if (!contents.empty() && contents[0] == (V_ASN1_CONSTRUCTED | V_ASN1_SEQUENCE))
    parts.push_back(contents);
  for (size_t start = text.find(kBegin), next = 0;
       start != std::string_view::npos && parts.size() < kMaxObjects; start = next) {
    next = text.find(kBegin, start + 1);
    const std::string_view before = text.substr(0, start);
    if (start != 0 && !before.ends_with('\n') && !before.ends_with("\xef\xbb\xbf")) continue;
    std::string_view block = text.substr(start, next - start);
    const std::string_view label = block.substr(0, block.find("-----", kBegin.size()));
    if (const size_t end = block.find('\n', block.find("-----END ")); end != std::string_view::npos)
      block = block.substr(0, end + 1);
    if (label.ends_with("PRIVATE KEY") ||
        (!need_private && (label.ends_with("PUBLIC KEY") || label.ends_with("CERTIFICATE")))) {
      parts.push_back(bytes_of(block));
    }
  }
  return parts;
}

PKey first_key_of_part(const PrivateLibrary& library, Bytes contents, Passphrase* passphrase,
                       bool need_private) {
  const Owned<UI_METHOD, UI_destroy_method> supplier(
      UI_UTIL_wrap_read_pem_callback(Passphrase::supply, 0));
  const Owned<BIO, BIO_free> input(
      BIO_new_mem_buf(contents.data(), static_cast<int>(contents.size())));
  const Owned<OSSL_STORE_CTX, OSSL_STORE_close> store(
      OSSL_STORE_attach(input.get(), "file", library.get(), nullptr,
                        passphrase != nullptr ? supplier.get() : UI_OpenSSL(), passphrase, nullptr,
                        nullptr, nullptr));
  for (size_t tried = 0; store && OSSL_STORE_eof(store.get()) == 0 && tried < kMaxObjects;
       ++tried) {
    const Owned<OSSL_STORE_INFO, OSSL_STORE_INFO_free> item(OSSL_STORE_load(store.get()));
    if (!item) break;
    if (PKey key = key_in(item.get(), need_private)) return key;
  }
  return nullptr;
}

PKey first_key(const PrivateLibrary& library, Bytes contents, Passphrase* passphrase,
               bool need_private) {
  for (const Bytes part : candidates(contents, need_private)) {
    if (PKey key = first_key_of_part(library, part, passphrase, need_private)) return key;
  }
  return nullptr;
}

template <class Container>
bool get_part(const PKey& key, const char* name, Container& part) {
  const QuietErrors quiet;
  size_t size = 0;
  part.resize(4 * kMaxN);
  const bool found =
      EVP_PKEY_get_octet_string_param(key.get(), name, part.data(), part.size(), &size) != 0;
  part.resize(found ? size : 0);
  return found;
}

// Empty for a key that is not ours.
std::optional<KeyFile> take_apart(const PKey& key, bool need_private) {
  for (size_t index = 0; index < Algorithm::kCount; ++index) {
    KeyFile file{{index}};
    if (EVP_PKEY_is_a(key.get(), file.algorithm.name().c_str()) == 0) continue;
    require(get_part(key, OSSL_PKEY_PARAM_PUB_KEY, file.public_key), "reading the key");
    file.algorithm.check_public_key(file.public_key);
    // The one kind of private key that keeps its secret back.
    if (need_private && !get_part(key, OSSL_PKEY_PARAM_PRIV_KEY, file.private_key))
      file.reference.emplace(file.algorithm, file.public_key);
    return file;
  }
  return std::nullopt;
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
    const bool cut = candidates(contents, need_private).size() == kMaxObjects;
    throw Error(need_private && errors.empty() ? Reason::not_a_private_key : Reason::invalid_key,
                path + (need_private ? " holds no private key" : " holds no key or certificate") +
                    (cut ? " among the first 16 that it names" : "") +
                    (errors.empty() ? "" : " (" + errors + ")"));
  }

  if (std::optional<KeyFile> file = take_apart(key, need_private)) return std::move(*file);
  throw Error(Reason::invalid_key, path + " holds a key of type " +
                                       EVP_PKEY_get0_type_name(key.get()) +
                                       ", not SLH-DSA, XMSS or HSS");
}

bool KeyFile::is_reference(Bytes contents) {
  const PrivateLibrary library(true);
  const QuietErrors quiet;
  Passphrase none;
  const PKey key = first_key(library, contents, &none, true);
  const std::optional<KeyFile> file = key ? take_apart(key, true) : std::nullopt;
  return file && file->reference;
}

}  // namespace hashgrove::cli
