// The text of an openssl.cnf with Hashgrove and without.
//
// OpenSSL lets a file open a section again, and a later value replaces an earlier one. So no line
// is ever changed: ours go at the ends, each with a mark by which it is taken out again.
#pragma once

#include "provider/config/settings.h"

namespace hashgrove::cli {

// `program` is the name under which one program alone reads the file, or empty for all programs.
// Settings of an earlier call stay, unless `settings` replaces them.
std::string with_hashgrove(const std::string& text, const std::string& program,
                           const std::string& module, const NamedValues& settings);

std::string without_hashgrove(const std::string& text);

}  // namespace hashgrove::cli
