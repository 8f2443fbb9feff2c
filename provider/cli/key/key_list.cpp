// hashgrove key list.

#include <pwd.h>

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "provider/cli/commands.h"
#include "provider/cli/common/printable.h"
#include "provider/cli/key/key_commands.h"
#include "provider/config/config_file.h"
#include "provider/store/key_store.h"

namespace hashgrove::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string user_name(uid_t user) {
  const passwd* entry = getpwuid(user);
  return entry != nullptr ? entry->pw_name : std::to_string(user);
}

std::string utc_time(uint64_t seconds) {
  const auto time = static_cast<time_t>(seconds);
  std::tm parts{};
  gmtime_r(&time, &parts);
  std::ostringstream text;
  text << std::put_time(&parts, "%FT%TZ");
  return text.str();
}

Json describe(const ListedKey& key) {
  Json row = {{"id", to_hex(key.id)}, {"algorithm", nullptr},   {"public_key", nullptr},
              {"created", nullptr},   {"users", Json::array()}, {"signatures", nullptr},
              {"left", nullptr},      {"state", "ready"}};
  if (key.record) {
    row["algorithm"] = key.record->reference.set_name();
    row["public_key"] = to_hex(key.record->reference.public_key());
    row["created"] = utc_time(key.record->created);
  }
  for (const uid_t user : key.signers) row["users"].push_back(user_name(user));
  if (key.needs_adopting) row["state"] = "copied";
  if (key.record && key.signatures) {
    row["signatures"] = *key.signatures;
    if (const std::optional<uint64_t> left = key.record->signatures_left(*key.signatures)) {
      row["left"] = *left;
      if (*left == 0) row["state"] = "spent";
    }
  }
  if (!key.problem.empty()) row["state"] = "damaged";
  return row;
}

std::string cell(const Json& value) {
  if (value.is_string()) return printable(value.get<std::string>());
  if (value.is_number()) return value.dump();
  std::string list;
  for (const Json& item : value) list += (list.empty() ? "" : ",") + cell(item);
  return list.empty() ? "-" : list;
}

void print_table(const Json& keys) {
  using Line = std::array<std::string, 6>;
  std::vector<Line> rows = {{"ID", "ALGORITHM", "SIGNATURES", "LEFT", "STATE", "USERS"}};
  for (const Json& key : keys) {
    rows.push_back({cell(key["id"]).substr(0, kShortIdDigits), cell(key["algorithm"]),
                    cell(key["signatures"]), cell(key["left"]), cell(key["state"]),
                    cell(key["users"])});
  }
  std::array<size_t, 5> widths{};
  for (const Line& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size() + 2);
  }
  for (const Line& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i)
      std::cout << std::left << std::setw(static_cast<int>(widths[i])) << row[i];
    std::cout << row.back() << '\n';
  }
}

}  // namespace

int run_key_list(const KeyOptions& options) {
  const KeyStore store(load_settings());
  Json keys = Json::array();
  int status = 0;
  for (const ListedKey& key : store.list()) {
    keys.push_back(describe(key));
    if (key.problem.empty()) continue;
    std::cerr << "hashgrove: " << printable(key.problem) << '\n';
    status = kExitError;
  }
  if (options.json) {
    std::cout << keys.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
  } else if (keys.empty()) {
    std::cerr << "hashgrove: there are no keys in " << printable(store.location()) << '\n';
  } else {
    print_table(keys);
  }
  return status;
}

}  // namespace hashgrove::cli
