// Users' text on a terminal or in a log.
#pragma once

#include <string>

namespace hashgrove::cli {

// One line that shows what it holds. Backslashes, control characters, line separators, marks that
// reorder text, and bytes that are not UTF-8 are written as \\, \n and \xNN.
std::string printable(std::string_view text);

}  // namespace hashgrove::cli
