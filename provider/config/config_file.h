// Hashgrove's section of the openssl.cnf that OpenSSL reads by default.
#pragma once

#include "provider/config/settings.h"

namespace hashgrove {

struct ConfigFile {
  std::string path;
  std::string problem;  // why there is no section; empty if there is one
  std::string module;
  bool activated = false;
  NamedValues settings;  // all but the names that are OpenSSL's own

  static ConfigFile read(const std::string& provider_name = "hashgrove");
};

// For the programs that run without the provider: the file, the environment, and then `overrides`.
Settings load_settings(const NamedValues& overrides = {});

}  // namespace hashgrove
