#include "provider/config/config_file.h"

#include "provider/base/algorithm.h"
#include "provider/base/error.h"
#include "provider/base/handles.h"

namespace hashgrove {
namespace {

void take_section(const NamedValues& values, ConfigFile& file) {
  for (const auto& [name, value] : values) {
    if (name == "module") {
      file.module = value;
    } else if (name == "activate") {
      file.activated = means_activated(value);
    } else if (name != "identity" && name != "soft_load") {
      file.settings.emplace_back(name, value);
    }
  }
}

// A file that includes ours goes on in the same section, so only what resembles a setting counts.
NamedValues appended_settings(const NamedValues& unnamed_section) {
  NamedValues values;
  bool past_end = false;
  for (const auto& [name, value] : unnamed_section) {
    if (past_end && Settings::resembles_name(name)) values.emplace_back(name, value);
    past_end = past_end || name == kEndOfConfig;
  }
  return values;
}

void free_string(char* text) { OPENSSL_free(text); }

}  // namespace

NamedValues config_section(const CONF* conf, const char* name) {
  NamedValues values;
  const STACK_OF(CONF_VALUE)* entries = name == nullptr ? nullptr : NCONF_get_section(conf, name);
  for (int i = 0; i < sk_CONF_VALUE_num(entries); ++i) {
    const CONF_VALUE* entry = sk_CONF_VALUE_value(entries, i);
    values.emplace_back(entry->name, entry->value);
  }
  return values;
}

bool means_activated(const std::string& value) {
  const std::string word = lowercase(value);
  return word != "0" && word != "no" && word != "off" && word != "false";
}

// In openssl.cnf, `$` expands, `#` starts a comment, and quotes and backslashes escape.
std::string quote_for_config(const std::string& value) {
  const bool plain = value.find_first_of("$#\"'`\\\n\r\t") == std::string::npos &&
                     !value.starts_with(' ') && !value.ends_with(' ');
  if (plain) return value;
  std::string text = "\"";
  for (const char c : value) {
    if (c == '\n' || c == '\r') {
      text += c == '\n' ? R"("\n")" : R"("\r")";
    } else {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
    }
  }
  return text + '"';
}

const char* find_value(const NamedValues& values, std::string_view name) {
  for (const auto& [key, value] : values) {
    if (key == name) return value.c_str();
  }
  return nullptr;
}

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
  // From 1.25.2 nginx starts from a line with its own name, if there is one.
  for (const std::string program : {"", "nginx"}) {
    const NamedValues init = config_section(
        conf.get(),
        NCONF_get_string(conf.get(), nullptr, program.empty() ? "openssl_conf" : program.c_str()));
    for (const auto& [name, section_name] :
         config_section(conf.get(), find_value(init, "providers"))) {
      const NamedValues values = config_section(conf.get(), section_name.c_str());
      const char* identity = find_value(values, "identity");
      if ((identity != nullptr ? identity : name) != provider_name) continue;
      take_section(values, file);
      file.program = program;
      file.appended = appended_settings(config_section(conf.get(), "default"));
      file.random = config_section(conf.get(), find_value(init, "random"));
      return file;
    }
  }
  file.problem = "does not list the provider " + provider_name;
  return file;
}

Settings load_settings(const NamedValues& overrides) {
  Settings settings;
  const ConfigFile file = ConfigFile::read();
  settings.set_all(file.settings);
  settings.set_all(file.appended);
  settings.apply_environment();
  settings.set_all(overrides);
  settings.check();
  return settings;
}

}  // namespace hashgrove
