// Reads a command line by its table. Every word is taken as it was typed.
#pragma once

#include <span>
#include <stdexcept>

#include "provider/cli/words/command.h"

namespace hashgrove::cli {

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Invocation {
  const Command* command;
  std::string path;  // hashgrove key new
  bool wants_help = false;

  // Follows the subcommands, and fills the options' targets. The first word is the program's name.
  // After a UsageError, `command` and `path` are as far as it came.
  void parse(std::span<char*> words);
};

}  // namespace hashgrove::cli
