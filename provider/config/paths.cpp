#include "provider/config/paths.h"

#include <pwd.h>
#include <unistd.h>

#include <filesystem>
#include <vector>

#include "provider/base/error.h"

namespace hashgrove {

std::string home_folder() {
  if (const char* home = secure_getenv("HOME"); home != nullptr && *home == '/') return home;
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(16384);
  getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr && *entry.pw_dir == '/' ? entry.pw_dir : "";
}

std::string resolve_path(const std::string& text, WrittenIn where) {
  if (text.empty() || text.starts_with('/')) return text;
  if (text == "~" || text.starts_with("~/")) {
    const std::string home = home_folder();
    if (home.empty())
      throw Error(Reason::invalid_setting, "expected an absolute path, as this user has no home");
    return home + text.substr(1);
  }
  std::error_code no_directory;
  std::string path = std::filesystem::absolute(text, no_directory);
  if (where == WrittenIn::file || text.starts_with('~') || no_directory)
    throw Error(Reason::invalid_setting, "expected a path that starts with / or ~/");
  return path;
}

}  // namespace hashgrove
