// JSON on standard output, and hexadecimal from the user.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace hashgrove::cli {

void print_json(const nlohmann::ordered_json& value);
// `source` is for the error.
std::vector<uint8_t> from_hex(const std::string& text, const std::string& source);

}  // namespace hashgrove::cli
