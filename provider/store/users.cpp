#include "provider/store/users.h"

#include <pwd.h>

#include <vector>

#include "provider/base/algorithm.h"
#include "provider/base/error.h"
#include "provider/config/settings.h"

namespace hashgrove {

User User::with_id(uid_t id) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(16384);
  getpwuid_r(id, &entry, buffer.data(), buffer.size(), &found);
  const std::string name = found != nullptr ? entry.pw_name : "";
  return {id, name.empty() || name.size() > kMaxNameBytes ? std::to_string(id) : name};
}

std::optional<User> User::of_host(const std::string& name) {
  constexpr size_t kMostBytes = 64;  // of a certificate's common name
  const std::string lower = lowercase(name);
  if (lower.empty() || lower.size() > kMostBytes ||
      lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") != std::string::npos)
    return std::nullopt;
  return User{std::nullopt, std::string(kHostPrefix) + lower};
}

bool User::is_host() const { return name.starts_with(kHostPrefix); }

void User::check_exists() const {
  if (id || (is_host() && of_host(name.substr(kHostPrefix.size())))) return;
  throw Error(
      Reason::invalid_parameter,
      is_host()
          ? "'" + name +
                "' is no host: a name has 1 to 64 letters, digits, dots, hyphens or underscores"
          : "there is no user '" + name + "'");
}

User User::named(const std::string& text) {
  if (text.starts_with(kHostPrefix))
    return of_host(text.substr(kHostPrefix.size())).value_or(User{std::nullopt, text});
  try {
    return with_id(find_user(text));
  } catch (const Error&) {
    return {std::nullopt, text};
  }
}

}  // namespace hashgrove
