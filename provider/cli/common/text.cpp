#include "provider/cli/common/text.h"

#include <openssl/crypto.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "provider/base/error.h"

namespace hashgrove::cli {

void print_json(const nlohmann::ordered_json& value) {
  std::cout << value.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) << '\n';
}

std::vector<uint8_t> from_hex(const std::string& text, const std::string& source) {
  std::vector<uint8_t> bytes(text.size());
  size_t size = 0;
  if (!text.empty() &&
      OPENSSL_hexstr2buf_ex(bytes.data(), bytes.size(), &size, text.c_str(), ':') == 0)
    throw Error(Reason::invalid_parameter, source + " takes pairs of hexadecimal digits");
  bytes.resize(size);
  return bytes;
}

}  // namespace hashgrove::cli
