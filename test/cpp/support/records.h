// Files of known answers, with a JSON object on each line.
#pragma once

#include <nlohmann/json.hpp>

#include "test/cpp/support/support.h"

namespace hashgrove::test {

// Empty if the file is not there.
std::vector<nlohmann::json> read_records(const std::string& path);
Blob from_hex(const std::string& hex);

}  // namespace hashgrove::test
