#include "provider/cli/files/digest_file.h"

#include <algorithm>

#include "provider/base/error.h"
#include "provider/cli/common/files.h"

namespace hashgrove::cli {
namespace {

constexpr size_t kMaxDigestFileBytes = 8192;
constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";

struct PrintedDigest {
  std::string_view function;  // empty if the line does not say
  std::string_view hex;
};

// HEX, or "HEX  FILE", or "FUNCTION(FILE)= HEX" with or without spaces.
std::optional<PrintedDigest> parse_line(std::string_view line) {
  if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  if (line.starts_with('\\')) line.remove_prefix(1);  // the file's name is escaped
  line = line.substr(0, line.find_last_not_of(" \t\r\n") + 1);
  if (line.find('\n') != std::string_view::npos) return std::nullopt;
  const std::string_view first = line.substr(0, line.find(' '));
  const auto is_hex = [](std::string_view word) {
    return word.size() >= 32 && word.size() % 2 == 0 &&
           word.find_first_not_of(kHexDigits) == std::string_view::npos;
  };
  if (is_hex(first)) return PrintedDigest{"", first};
  const size_t equals = line.rfind("= ");
  if (equals == std::string_view::npos || !is_hex(line.substr(equals + 2))) return std::nullopt;
  return PrintedDigest{line.substr(0, line.find_first_of(" (")), line.substr(equals + 2)};
}

bool names(std::string_view function, HashId hash) {
  std::string name = lowercase(function);
  if (name.starts_with("sha2-")) name.erase(3, 1);
  std::erase(name, '-');
  return name == lowercase(hash_name(hash));
}

}  // namespace

// Text comes first, or the 64 digits of a SHA-256 digest would pass for the bytes of a SHA-512 one.
std::vector<uint8_t> read_digest(const std::string& path, Algorithm algorithm) {
  const SecretBytes contents = read_small_file(path, kMaxDigestFileBytes);
  const HashId hash = algorithm.prehash_function();
  const size_t size = prehash_bytes(algorithm.params());
  const auto refuse = [&](const std::string& found) {
    throw Error(Reason::invalid_parameter, algorithm.name() + " takes a " + hash_name(hash) +
                                               " digest of " + std::to_string(size) +
                                               " bytes, and this " + found);
  };
  if (contents.size() > kMaxDigestFileBytes) refuse("is no digest");
  const std::string text(contents.begin(), contents.end());
  const std::optional<PrintedDigest> printed = parse_line(text);
  if (printed && !printed->function.empty() && !names(printed->function, hash))
    refuse("is by " + std::string(printed->function));
  const size_t found = printed ? printed->hex.size() / 2 : contents.size();
  if (found != size) refuse("has " + std::to_string(found));
  if (!printed) return {contents.begin(), contents.end()};
  std::vector<uint8_t> digest(size);
  require(OPENSSL_hexstr2buf_ex(digest.data(), size, nullptr, std::string(printed->hex).c_str(), 0),
          "reading a digest");
  return digest;
}

}  // namespace hashgrove::cli
