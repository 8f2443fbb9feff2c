#include "test/cpp/support/records.h"

#include <fstream>

namespace hashgrove::test {

std::vector<nlohmann::json> read_records(const std::string& path) {
  std::vector<nlohmann::json> records;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) records.push_back(nlohmann::json::parse(line));
  return records;
}

Blob from_hex(const std::string& hex) {
  Blob bytes(hex.size() / 2);
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<uint8_t>(16 * OPENSSL_hexchar2int(hex[2 * i]) +
                                    OPENSSL_hexchar2int(hex[2 * i + 1]));
  }
  return bytes;
}

}  // namespace hashgrove::test
