// The command line of each folder's commands.
#pragma once

#include "provider/cli/words/command.h"

namespace hashgrove::cli {

std::vector<Command> setup_commands();
std::vector<Command> key_commands();
std::vector<Command> service_commands();
std::vector<Command> fleet_commands();
std::vector<Command> file_commands();
std::vector<Command> bench_commands();

// Rows that several of them have.

inline Option passin_option(std::string& source) {
  return {.name = "--passin",
          .value = "SOURCE",
          .target = &source,
          .help = "pass:TEXT, env:NAME, file:PATH, fd:NUMBER or stdin",
          .alias = "-passin"};  // as OpenSSL spells it
}

inline Option json_option(bool& json) {
  return {.name = "--json", .target = &json, .help = "Print JSON"};
}

}  // namespace hashgrove::cli
