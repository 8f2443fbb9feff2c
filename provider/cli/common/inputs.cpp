#include "provider/cli/common/inputs.h"

#include <sys/stat.h>

#include <filesystem>

#include "provider/base/error.h"
#include "provider/config/config_file.h"

namespace hashgrove::cli {

namespace fs = std::filesystem;

Inputs::Inputs(const Settings& settings) : store_(open_key_store(settings)) {
  add(ConfigFile::read().path);
}

void Inputs::add(const std::string& path) {
  if (const auto identity = identify(path == "-" ? "/dev/stdin" : path))
    names_.emplace(*identity, path);
}

void Inputs::add_passphrase(const std::string& source) {
  if (source.starts_with("file:")) add(source.substr(5));
  if (source.starts_with("fd:")) add("/dev/fd/" + source.substr(3));
  if (source == "stdin") add("-");
}

void Inputs::check_output(const std::string& path) const {
  const auto identity = identify(path == "-" ? "/dev/stdout" : path);
  if (const auto input = identity ? names_.find(*identity) : names_.end(); input != names_.end()) {
    throw Error(Reason::invalid_parameter,
                "writing " + path + " would overwrite the input " + input->second);
  }
  if (store_->owns(path)) {
    throw Error(Reason::invalid_parameter, "writing " + path + " would overwrite the key store");
  }
}

// A terminal, a pipe or /dev/null may be both read and written.
std::optional<Inputs::Identity> Inputs::identify(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) {
    if (S_ISBLK(status.st_mode)) return Identity(status.st_rdev, 0, "");
    if (S_ISREG(status.st_mode)) return Identity(status.st_dev, status.st_ino, "");
    return std::nullopt;
  }
  if (stat((fs::path(path).parent_path() / ".").c_str(), &status) != 0) return std::nullopt;
  return Identity(status.st_dev, status.st_ino, fs::path(path).filename());
}

}  // namespace hashgrove::cli
