// The service's status for Prometheus. Only the command of the same build loads this module.
#pragma once

#include <functional>
#include <memory>
#include <string>

namespace hashgrove {

struct PrometheusModule {
  // The status is JSON, as the service gives it.
  std::string (*render)(const std::string& status);

  // Answers on /metrics, on threads of its own, until the result is destroyed. Null if it cannot
  // listen on `address`.
  std::shared_ptr<void> (*expose)(const std::string& address, std::function<std::string()> status);
};

}  // namespace hashgrove
