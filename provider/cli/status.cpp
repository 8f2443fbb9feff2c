// hashgrove status.

#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>
#include <set>

#include "provider/cli/commands.h"
#include "provider/cli/serve.h"
#include "provider/wire/conversation.h"

namespace hashgrove::cli {
namespace {

using Json = nlohmann::ordered_json;

void print_prometheus(const Json& status) {
  const std::set<std::string> gauges = {"uptime_seconds", "batch_size_mean", "batch_size_max",
                                        "queue_depth",    "cache_bytes",     "clients"};
  std::cout << "# TYPE hashgrove_cuda_ready gauge\nhashgrove_cuda_ready "
            << (status.value("cuda", "") == "ready" ? 1 : 0) << '\n';
  for (const auto& [name, value] : status.items()) {
    if (!value.is_number() || name.starts_with("latency_")) continue;
    const bool gauge = gauges.contains(name);
    const std::string metric = "hashgrove_" + name + (gauge ? "" : "_total");
    std::cout << "# TYPE " << metric << (gauge ? " gauge\n" : " counter\n") << metric << ' '
              << value << '\n';
  }
  std::cout << "# TYPE hashgrove_latency_seconds summary\n";
  for (const int rank : {50, 90, 99}) {
    std::cout << "hashgrove_latency_seconds{quantile=\"" << rank / 100.0 << "\"} "
              << status.value("latency_p" + std::to_string(rank) + "_ms", 0.0) / 1e3 << '\n';
  }
}

}  // namespace

int run_status(const std::string& socket, StatusFormat format) {
  // No key is sent, so the service may run as anyone.
  const Json status = Json::parse(query_service_status(service_socket(socket), std::nullopt));
  if (format == StatusFormat::json) {
    std::cout << status.dump(2) << '\n';
  } else if (format == StatusFormat::prometheus) {
    print_prometheus(status);
  } else {
    for (const auto& [name, value] : status.items()) {
      if (value.is_array()) continue;
      std::cout << std::left << std::setw(20) << name
                << (value.is_string() ? value.get<std::string>() : value.dump()) << '\n';
    }
    for (const Json& held : status.value("held_keys", Json::array())) {
      std::cout << "key " << held.value("key", "") << " signed " << held["signatures"] << " for "
                << held["user"] << '\n';
    }
  }
  return 0;
}

}  // namespace hashgrove::cli
