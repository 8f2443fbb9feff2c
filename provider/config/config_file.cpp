#include "provider/config/config_file.h"

#include <fcntl.h>

#include <filesystem>
#include <system_error>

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

// OpenSSL passes over an included file that it cannot open, and leaves only an error. Systems do
// include files that may be absent, so that alone is no problem.
std::string unreadable_include() {
  const char* call = nullptr;
  while (const unsigned long code = ERR_get_error_all(nullptr, nullptr, nullptr, &call, nullptr)) {
    if (!ERR_SYSTEM_ERROR(code) || ERR_GET_REASON(code) == ENOENT) continue;
    return "includes a file that cannot be read, " + std::string(call) + ": " +
           std::generic_category().message(ERR_GET_REASON(code));
  }
  return "";
}

// Returns what is wrong with the file, or nothing.
std::string load_config(CONF* conf, const std::string& path) {
  const auto cannot_read = [](int code) {
    return "cannot be read: " + std::generic_category().message(code);
  };
  if (std::error_code absent; std::filesystem::is_directory(path, absent))
    return cannot_read(EISDIR);
  // The queue can be read only from its start, and a host's errors must stay on it.
  const bool queue_is_ours = ERR_peek_error() == 0;
  long line = 0;
  if (NCONF_load(conf, path.c_str(), &line) > 0) return queue_is_ours ? unreadable_include() : "";
  if (line == 0)
    return cannot_read(faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) != 0 ? errno : EIO);
  return "has an error on line " + std::to_string(line) + ", or in what it includes there";
}

// OpenSSL needs no file, so only one that somebody has named must be there.
bool may_be_absent(const std::string& path) {
  return path.empty() || (secure_getenv("OPENSSL_CONF") == nullptr &&
                          access(path.c_str(), F_OK) != 0 && errno == ENOENT);
}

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
  file.problem = load_config(conf.get(), file.path);
  if (!file.problem.empty()) {
    file.broken = !may_be_absent(file.path);
    return file;
  }
  const auto lacks = [&](const char* section) {
    if (section == nullptr || NCONF_get_section(conf.get(), section) != nullptr) return false;
    file.problem = std::string("names the section [") + section + "], which it lacks";
    return file.broken = true;
  };
  // From 1.25.2 nginx starts from a line with its own name, if there is one.
  for (const std::string program : {"", "nginx"}) {
    const NamedValues init = config_section(
        conf.get(),
        NCONF_get_string(conf.get(), nullptr, program.empty() ? "openssl_conf" : program.c_str()));
    if (lacks(find_value(init, "providers"))) return file;
    for (const auto& [name, section_name] :
         config_section(conf.get(), find_value(init, "providers"))) {
      const NamedValues values = config_section(conf.get(), section_name.c_str());
      const char* identity = find_value(values, "identity");
      if ((identity != nullptr ? identity : name) != provider_name) continue;
      if (lacks(section_name.c_str())) return file;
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
  if (file.broken) throw Error(Reason::invalid_setting, file.path + " " + file.problem);
  try {
    settings.set_all(file.settings);
    settings.set_all(file.appended);
  } catch (const Error& error) {
    throw Error(error.reason(), file.path + ": " + error.what());
  }
  settings.apply_environment();
  settings.set_all(overrides, WrittenIn::process);
  settings.check();
  return settings;
}

}  // namespace hashgrove
