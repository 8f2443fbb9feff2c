#include "provider/cli/common/printable.h"

#include <clocale>
#include <cwchar>

#include "provider/keys/key_id.h"

namespace hashgrove::cli {
namespace {

bool is_plain(wchar_t code) {
  const auto within = [&](wchar_t first, wchar_t last) { return code >= first && code <= last; };
  return !within(0, 0x1f) && !within(0x7f, 0x9f) && code != 0x61c && !within(0x200e, 0x200f) &&
         !within(0x2028, 0x202e) && !within(0x2066, 0x2069) && code <= 0x10ffff;
}

}  // namespace

std::string printable(std::string_view text) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  std::string line;
  while (!text.empty()) {
    std::mbstate_t state{};
    wchar_t code = 0;
    size_t size = std::mbrtowc(&code, text.data(), text.size(), &state);
    if (code == '\\' || code == '\n') {
      line += code == '\n' ? R"(\n)" : R"(\\)";
    } else if (size <= text.size() && is_plain(code)) {
      line += text.substr(0, size);
    } else {
      size = 1;
      line += R"(\x)" + to_hex(bytes_of(text.substr(0, 1)));
    }
    text.remove_prefix(size);
  }
  uselocale(before);
  return line;
}

}  // namespace hashgrove::cli
