// Whether OpenSSL is held to its FIPS provider.
#pragma once

#include <string>

namespace hashgrove::cli {

// Some distributions' OpenSSL follows this flag, whatever its configuration says.
bool kernel_is_in_fips_mode();

// For the program that reads the configuration `text` under the name `program`, or for all others
// if that is empty. It loads the text into this process, so a process can ask only once.
bool turns_fips_mode_on(const std::string& text, const std::string& program);

}  // namespace hashgrove::cli
