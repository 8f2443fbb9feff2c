// A digest that was made elsewhere, for --digest.
#pragma once

#include <vector>

#include "provider/base/algorithm.h"
#include "provider/base/handles.h"

namespace hashgrove::cli {

// The file holds its bytes, or one line as sha256sum or `openssl dgst` prints it. Throws if it has
// the wrong length, or names another function than the pre-hash algorithm's.
std::vector<uint8_t> read_digest(const std::string& path, Algorithm algorithm);

}  // namespace hashgrove::cli
