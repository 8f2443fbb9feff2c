// What --help prints. completion.bash reads the subcommands and options from it.
#pragma once

#include "provider/cli/words/command.h"

namespace hashgrove::cli {

// `path` is the words that lead to the command.
std::string help_text(const Command& command, const std::string& path);

}  // namespace hashgrove::cli
