#include "provider/store/users.h"

#include <pwd.h>

#include <vector>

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

User User::named(const std::string& text) {
  try {
    return with_id(find_user(text));
  } catch (const Error&) {
    return {std::nullopt, text};
  }
}

}  // namespace hashgrove
