// Users as the store and the logs know them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace hashgrove {

struct User {
  static constexpr size_t kMaxNameBytes = 100;

  std::optional<uid_t> id;  // empty if this machine has no such account
  std::string name;         // the number, if it has no name

  static User with_id(uid_t id);
  // By a name or a number.
  static User named(const std::string& text);

  // A key of version 1 has its users as numbers.
  std::string number() const { return id ? std::to_string(*id) : name; }
};

}  // namespace hashgrove
