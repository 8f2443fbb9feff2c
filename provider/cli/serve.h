// hashgrove serve.
#pragma once

#include <string>
#include <vector>

namespace hashgrove::cli {

struct ServeOptions {
  std::string socket;  // empty for the `service` setting
  std::vector<std::string> users;
  std::string audit;  // empty for none
};

int run_serve(const std::string& socket, const std::vector<std::string>& allowed_users);
inline int run_serve(const ServeOptions& options) {
  return run_serve(options.socket, options.users);
}

}  // namespace hashgrove::cli
