#include "provider/signing/served_keys.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "provider/base/error.h"
#include "provider/wire/conversation.h"

namespace hashgrove {
namespace {

nlohmann::ordered_json page_of_keys(const Settings& settings, const KeyId& from) {
  return nlohmann::ordered_json::parse(
      query_service_keys({settings.service, settings.service_users}, from));
}

}  // namespace

std::string why_not_served(const Settings& settings, const KeyStore& store) {
  if (settings.service.empty()) return "";
  const std::string problem = "references sign through the service at " + settings.service +
                              ", and the key would be in " + store.location();
  try {
    const ServiceStatus status = query_service_status({settings.service, settings.service_users});
    const std::string theirs =
        nlohmann::ordered_json::parse(status.json).value("store", store.location());
    std::error_code absent;
    if (!status.direct) return problem + "; make it on the service's own host";
    if (theirs == store.location() || std::filesystem::equivalent(theirs, store.location(), absent))
      return "";
    return problem + "; set `keys` to the service's store, " + theirs;
  } catch (const Error&) {
    return settings.keys.empty() ? problem + "; start the service, or set `keys` to its store" : "";
  }
}

// Each page starts with the last row of the one before it.
nlohmann::ordered_json served_keys(const Settings& settings) {
  nlohmann::ordered_json rows = nlohmann::ordered_json::array();
  KeyId from{};
  for (size_t known = SIZE_MAX; std::exchange(known, rows.size()) != rows.size();) {
    for (const nlohmann::ordered_json& row : page_of_keys(settings, from)) {
      const KeyId id = key_id_from_hex(row.value("id", "")).value_or(from);
      if (id <= from) continue;
      rows.push_back(row);
      from = id;
    }
  }
  return rows;
}

nlohmann::ordered_json served_key(const Settings& settings, const KeyId& id) {
  const nlohmann::ordered_json page = page_of_keys(settings, id);
  if (!page.empty() && page[0].value("id", "") == to_hex(id)) return page[0];
  throw Error(Reason::unknown_key, "the service has no key " + short_id(id) + " for this user");
}

}  // namespace hashgrove
