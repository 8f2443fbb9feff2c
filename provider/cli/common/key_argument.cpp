#include "provider/cli/common/key_argument.h"

#include <fcntl.h>
#include <openssl/pem.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "provider/base/error.h"
#include "provider/cli/common/files.h"
#include "provider/cli/common/printable.h"
#include "provider/cli/common/private_library.h"
#include "provider/cli/common/secrecy.h"
#include "provider/keys/public_forms.h"

namespace hashgrove::cli {
namespace {

struct Passphrase {
  Wiped<std::array<char, PEM_BUFSIZE>> text{};
  size_t size = 0;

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

  bool ask(const std::string& path) {
    const std::string prompt = "Enter pass phrase for " + printable(path) + ":";
    if (!Descriptor(open("/dev/tty", O_RDWR | O_CLOEXEC)) ||
        EVP_read_pw_string(text.data(), PEM_BUFSIZE - 1, prompt.c_str(), 0) != 0) {
      return false;
    }
    size = std::strlen(text.data());
    return true;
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
                "a passphrase's source is pass:TEXT, env:NAME, file:PATH, fd:NUMBER or stdin");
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

// Empty if the passphrase is wrong or missing.
std::optional<AnyKey> try_key(Bytes contents, KeyPart part, const Passphrase* passphrase) {
  const PrivateLibrary library(false);
  const AsDefault whatever_the_configuration_says(library);
  try {
    if (passphrase == nullptr) return read_any_key_file(contents, part, std::nullopt);
    return read_any_key_file(contents, part, std::span(passphrase->text.data(), passphrase->size));
  } catch (const Error& error) {
    if (error.reason() != Reason::wrong_password) throw;
    return std::nullopt;
  }
}

KeyToImport open_key(const std::string& path, Bytes contents, const std::string& passin,
                     KeyPart part) {
  Passphrase passphrase;
  bool given = !passin.empty();
  if (given) read_passphrase(passin, passphrase);
  std::optional<AnyKey> key = try_key(contents, part, nullptr);
  if (key) return {*key, false};
  given = given || passphrase.ask(path);
  if (given) key = try_key(contents, part, &passphrase);
  if (!key && strip_editor_marks(passphrase)) key = try_key(contents, part, &passphrase);
  if (key) return {*key, true};
  throw Error(Reason::wrong_password, path + (given ? " does not open with that passphrase"
                                                    : " is encrypted; give --passin"));
}

template <class Parse>
auto parse_key_file(const std::string& path, const Parse& parse) {
  forbid_dumps();
  const SecretBytes contents = read_small_file(path, kMaxKeyFileBytes);
  try {
    return parse(Bytes(contents));
  } catch (const Error& error) {
    if (error.reason() == Reason::wrong_password) throw;
    throw Error(error.reason(), path + ": " + error.what());
  }
}

}  // namespace

Key read_key_argument(const std::string& path, const std::string& passin, KeyPart part) {
  return parse_key_file(path, [&](Bytes contents) {
    return own_key(open_key(path, contents, passin, part).key, part);
  });
}

Key read_public_key_argument(const std::string& path, const std::string& passin,
                             const std::string& algorithm) {
  constexpr KeyPart kPart = KeyPart::public_key;
  return parse_key_file(path, [&](Bytes contents) {
    if (!algorithm.empty()) return raw_key(algorithm, kPart, contents);
    if (is_raw_key(contents)) return raw_stateful_key(contents);
    return own_key(open_key(path, contents, passin, kPart).key, kPart);
  });
}

KeyToImport read_key_to_import(const std::string& path, const std::string& passin,
                               const std::optional<Key>& public_key) {
  return parse_key_file(path, [&](Bytes contents) {
    if (is_raw_key(contents)) return KeyToImport{read_raw_foreign_key(contents, public_key), false};
    return open_key(path, contents, passin, KeyPart::private_key);
  });
}

bool is_reference(Bytes contents) {
  try {
    const std::optional<AnyKey> key = try_key(contents, KeyPart::private_key, nullptr);
    return key && own_key(*key, KeyPart::private_key).reference() != nullptr;
  } catch (const Error&) {
    return false;
  }
}

void check_has_no_private_key(const std::string& path, Bytes replacement) {
  if (std::error_code absent; is_stream(path) || !std::filesystem::is_regular_file(path, absent))
    return;
  const SecretBytes old = read_small_file(path, kMaxKeyFileBytes);
  if (std::ranges::equal(old, replacement)) return;
  const std::string_view text(reinterpret_cast<const char*>(old.data()), old.size());
  try {
    if (is_raw_key(old)) {
      raw_stateful_key(old);
      return;
    }
    if (text.find("PRIVATE KEY-----") == std::string_view::npos)
      try_key(old, KeyPart::private_key, nullptr);
  } catch (const Error& error) {
    if (error.reason() == Reason::not_a_private_key) return;
  }
  throw Error(Reason::invalid_parameter, path + " exists and may hold a private key, so it stays");
}

void write_encrypted_key(const std::string& path, const std::string& passout,
                         const std::function<Key()>& make) {
  // The file may lie in a safe for decades. libcrypto's default is 2,048.
  constexpr int kIterations = 600'000;
  constexpr size_t kMostBytes = 2048;
  check_writable(path);
  if (std::error_code absent;
      !is_stream(path) && std::filesystem::exists(std::filesystem::symlink_status(path, absent)))
    throw Error(Reason::invalid_parameter, path + " exists, and may be the only copy of a key");
  Passphrase passphrase;
  read_passphrase(passout, passphrase);
  strip_editor_marks(passphrase);
  if (passphrase.size == 0) throw Error(Reason::invalid_parameter, "the passphrase is empty");
  const PrivateLibrary library(false);
  write_secret_file(path, kMostBytes, [&] {
    return write_key_file(make(), {.part = KeyPart::private_key,
                                   .password = std::span(passphrase.text.data(), passphrase.size),
                                   .library = library.get(),
                                   .iterations = kIterations});
  });
}

}  // namespace hashgrove::cli
