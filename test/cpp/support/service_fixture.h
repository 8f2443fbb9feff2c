// The signing service on a thread of the test.
#pragma once

#include <nlohmann/json.hpp>

#include "provider/service/server.h"
#include "provider/wire/conversation.h"
#include "test/cpp/support/support.h"

namespace hashgrove::test {

inline std::string socket_path() { return "@hashgrove-test-" + std::to_string(getpid()); }

class RunningService {
 public:
  explicit RunningService(const NamedValues& values = {})
      : runtime_(settings_with(values), nullptr) {}
  RunningService(const RunningService&) = delete;
  RunningService& operator=(const RunningService&) = delete;
  ~RunningService() {
    stop_.signal();
    thread_.join();
  }

  static Settings client_settings(const NamedValues& more = {}) {
    Settings settings = settings_with({{"backend", "auto"}, {"service", socket_path()}});
    settings.set_all(more);
    return settings;
  }
  static nlohmann::json status() {
    return nlohmann::json::parse(query_service_status({socket_path()}).json);
  }

 private:
  static std::vector<service::Listener> listeners() {
    std::vector<service::Listener> one;
    one.emplace_back(socket_path(), false);
    return one;
  }

  Runtime runtime_;
  service::Server server_{runtime_, listeners(), {}};
  Wakeup stop_;
  std::thread thread_{[this] { server_.run(stop_.descriptor()); }};
};

}  // namespace hashgrove::test
