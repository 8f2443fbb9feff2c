// hashgrove serve.
#pragma once

#include <string>
#include <vector>

namespace hashgrove::cli {

struct ServeOptions {
  std::string socket;  // empty for the `service` setting
  std::vector<std::string> users;
  std::vector<std::string> tls_users;
  std::vector<std::string> optional_users;  // whose accounts need not exist yet
  std::string audit;                        // empty for none
  std::string metrics;                      // ADDRESS:PORT, or empty for none
  std::string relay_socket;
  std::string relay_user = "haproxy";
  std::vector<std::string> certificates;  // whose expiry is watched
  bool check = false;
};

int run_serve(const ServeOptions& options);

// `option` if it is given, and otherwise the `service` setting.
std::string service_socket(const std::string& option);

}  // namespace hashgrove::cli
