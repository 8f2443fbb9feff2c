// Hashgrove's section of the openssl.cnf that OpenSSL reads by default.
#pragma once

#include <openssl/conf.h>

#include "provider/config/settings.h"

namespace hashgrove {

struct ConfigFile {
  std::string path;
  std::string problem;  // why there is no section; empty if there is one
  bool broken = false;  // the problem may hide settings, so that nothing should go on without them
  std::string program;  // the only one that reads the section; empty if all do
  std::string module;
  bool activated = false;
  NamedValues settings;  // all but the names that are OpenSSL's own
  NamedValues appended;  // those that were added to the end of `hashgrove config`'s file
  NamedValues random;    // the section that chooses the random generator

  static ConfigFile read(const std::string& provider_name = "hashgrove");
};

// `hashgrove config` ends its file in the unnamed section, with this name.
inline constexpr const char* kEndOfConfig = "hashgrove_end";

// Empty for a null or unknown name.
NamedValues config_section(const CONF* conf, const char* name);
// For the value of `activate`.
bool means_activated(const std::string& value);
std::string quote_for_config(const std::string& value);
// Null if there is none.
const char* find_value(const NamedValues& values, std::string_view name);

// For the programs that run without the provider: the file, the environment, and then `overrides`.
Settings load_settings(const NamedValues& overrides = {});

}  // namespace hashgrove
