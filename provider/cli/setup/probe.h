// Finds out whether a program that reads a configuration signs through Hashgrove.
#pragma once

#include "provider/config/config_file.h"

namespace hashgrove::cli {

struct Verdict {
  std::string problem;  // empty if it does
  std::string remedy;
  std::string place;  // the back end that signed
};

// Loads the configuration into this process, so a process can ask only once.
Verdict probe(const ConfigFile& file);

}  // namespace hashgrove::cli
