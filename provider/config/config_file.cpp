#include "provider/config/config_file.h"

#include <openssl/conf.h>

#include "provider/base/algorithm.h"
#include "provider/base/error.h"
#include "provider/base/handles.h"

namespace hashgrove {
namespace {

NamedValues section(const CONF* conf, const char* name) {
  NamedValues values;
  const STACK_OF(CONF_VALUE)* entries = name == nullptr ? nullptr : NCONF_get_section(conf, name);
  for (int i = 0; i < sk_CONF_VALUE_num(entries); ++i) {
    const CONF_VALUE* entry = sk_CONF_VALUE_value(entries, i);
    values.emplace_back(entry->name, entry->value);
  }
  return values;
}

const char* find(const NamedValues& values, std::string_view name) {
  for (const auto& [key, value] : values) {
    if (key == name) return value.c_str();
  }
  return nullptr;
}

void take_section(const NamedValues& values, ConfigFile& file) {
  for (const auto& [name, value] : values) {
    if (name == "module") {
      file.module = value;
    } else if (name == "activate") {
      const std::string word = lowercase(value);
      file.activated = word != "0" && word != "no" && word != "off" && word != "false";
    } else if (name != "identity" && name != "soft_load") {
      file.settings.emplace_back(name, value);
    }
  }
}

void free_string(char* text) { OPENSSL_free(text); }

}  // namespace

ConfigFile ConfigFile::read(const std::string& provider_name) {
  const QuietErrors quiet;
  ConfigFile file;
  const Owned<char, free_string> path(
      require(CONF_get1_default_config_file(), "finding openssl.cnf"));
  file.path = path.get();
  const Owned<CONF, NCONF_free> conf(require(NCONF_new(nullptr), "reading openssl.cnf"));
  long line = 0;
  if (NCONF_load(conf.get(), path.get(), &line) <= 0) {
    file.problem = line > 0 ? "has an error on line " + std::to_string(line) : "cannot be read";
    return file;
  }
  const NamedValues init =
      section(conf.get(), NCONF_get_string(conf.get(), nullptr, "openssl_conf"));
  for (const auto& [name, section_name] : section(conf.get(), find(init, "providers"))) {
    const NamedValues values = section(conf.get(), section_name.c_str());
    const char* identity = find(values, "identity");
    if ((identity != nullptr ? identity : name) == provider_name) {
      take_section(values, file);
      return file;
    }
  }
  file.problem = "does not list the provider " + provider_name;
  return file;
}

Settings load_settings(const NamedValues& overrides) {
  Settings settings;
  settings.set_all(ConfigFile::read().settings);
  settings.apply_environment();
  settings.set_all(overrides);
  settings.check();
  return settings;
}

}  // namespace hashgrove
