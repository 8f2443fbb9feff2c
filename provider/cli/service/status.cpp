// hashgrove status.

#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "provider/cli/commands.h"
#include "provider/cli/common/printable.h"
#include "provider/cli/service/serve.h"
#include "provider/config/modules.h"
#include "provider/prometheus/module.h"
#include "provider/wire/conversation.h"

namespace hashgrove::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string label_of(const Json& key) {
  const std::string label = key.value("label", "");
  return label.empty() ? "" : " (" + printable(label) + ")";
}

}  // namespace

int run_status(const std::string& socket, StatusFormat format) {
  // No key is sent, so the service may run as anyone.
  const Json status = Json::parse(query_service_status({service_socket(socket)}).json);
  if (format == StatusFormat::json) {
    std::cout << status.dump(2) << '\n';
  } else if (format == StatusFormat::prometheus) {
    std::cout << load_module<PrometheusModule>("prometheus").render(status.dump());
  } else {
    for (const auto& [name, value] : status.items()) {
      if (value.is_array()) continue;
      std::cout << std::left << std::setw(20) << name
                << (value.is_string() ? value.get<std::string>() : value.dump()) << '\n';
    }
    for (const Json& held : status.value("held_keys", Json::array())) {
      std::cout << "key " << held.value("key", "") << " signed " << held["signatures"] << " for "
                << held["user"] << label_of(held) << '\n';
    }
    for (const Json& kind : status.value("refusals", Json::array())) {
      std::cout << "key " << kind.value("key", "") << " refused " << kind["refusals"] << ": "
                << printable(kind.value("cause", "")) << '\n';
    }
    for (const Json& key : status.value("keys_left", Json::array()))
      std::cout << "key " << key.value("key", "") << " has " << key["left"] << " left"
                << label_of(key) << '\n';
  }
  return 0;
}

}  // namespace hashgrove::cli
