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
std::optional<Key> try_key(Bytes contents, KeyPart part, const Passphrase* passphrase) {
  const PrivateLibrary library(false);
  const AsDefault whatever_the_configuration_says(library);
  try {
    if (passphrase == nullptr) return read_key_file(contents, part, std::nullopt);
    return read_key_file(contents, part, std::span(passphrase->text.data(), passphrase->size));
  } catch (const Error& error) {
    if (error.reason() != Reason::wrong_password) throw;
    return std::nullopt;
  }
}

}  // namespace

KeyArgument read_key_argument(const std::string& path, const std::string& passin, KeyPart part) {
  forbid_dumps();
  const SecretBytes contents = read_small_file(path, kMaxKeyFileBytes);
  Passphrase passphrase;
  bool given = !passin.empty();
  if (given) read_passphrase(passin, passphrase);
  try {
    std::optional<Key> key = try_key(contents, part, nullptr);
    if (key) return {*key, false};
    given = given || passphrase.ask(path);
    if (given) key = try_key(contents, part, &passphrase);
    if (!key && strip_editor_marks(passphrase)) key = try_key(contents, part, &passphrase);
    if (key) return {*key, true};
  } catch (const Error& error) {
    throw Error(error.reason(), path + ": " + error.what());
  }
  throw Error(Reason::wrong_password, path + (given ? " does not open with that passphrase"
                                                    : " is encrypted; give --passin"));
}

bool is_reference(Bytes contents) {
  try {
    const std::optional<Key> key = try_key(contents, KeyPart::private_key, nullptr);
    return key && key->reference() != nullptr;
  } catch (const Error&) {
    return false;
  }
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
