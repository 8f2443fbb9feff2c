// Users as the store and the logs know them: this machine's accounts, and a fleet's hosts.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace hashgrove {

struct User {
  static constexpr size_t kMaxNameBytes = 100;
  static constexpr std::string_view kHostPrefix = "host:";

  std::optional<uid_t> id;  // empty if this machine has no such account
  std::string name;         // the number, if it has no name

  static User with_id(uid_t id);
  // By a name, a number, or host:NAME.
  static User named(const std::string& text);
  // Empty unless the name has 1 to 64 letters, digits, dots, hyphens or underscores.
  static std::optional<User> of_host(const std::string& name);

  bool is_host() const;
  // Throws unless it is an account or a host.
  void check_exists() const;

  // A key of version 1 has its users as numbers.
  std::string number() const { return id ? std::to_string(*id) : name; }
};

}  // namespace hashgrove
