// hashgrove key list, show and public.

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "provider/cli/commands.h"
#include "provider/cli/common/files.h"
#include "provider/cli/common/key_argument.h"
#include "provider/cli/common/printable.h"
#include "provider/cli/common/text.h"
#include "provider/cli/key/key_context.h"
#include "provider/keys/public_forms.h"
#include "provider/signing/served_keys.h"
#include "provider/store/key_rows.h"

namespace hashgrove::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string cell(const Json& value) {
  if (value.is_string() && !value.get<std::string>().empty())
    return printable(value.get<std::string>());
  if (value.is_object())
    return cell(value["next"]) + "-" + std::to_string(value.value("end", uint64_t{1}) - 1);
  if (value.is_number()) return value.dump();
  std::string list;
  for (const Json& item : value.is_array() ? value : Json::array())
    list += (list.empty() ? "" : ",") + cell(item);
  return list.empty() ? "-" : list;
}

void print_table(const Json& keys) {
  using Line = std::array<std::string, 7>;
  std::vector<Line> rows = {{"ID", "ALGORITHM", "SIGNATURES", "LEFT", "STATE", "USERS", "LABEL"}};
  for (const Json& key : keys) {
    Json users = key["users"];
    const Json tls_only = key.value("tls_only", Json::array());
    for (Json& user : users) {
      if (std::count(tls_only.begin(), tls_only.end(), user) != 0)
        user = user.get<std::string>() + ":tls";
    }
    rows.push_back({cell(key["id"]).substr(0, kShortIdDigits), cell(key["algorithm"]),
                    cell(key["signatures"]), cell(key["left"]), cell(key["state"]), cell(users),
                    cell(key["label"])});
  }
  std::array<size_t, 6> widths{};
  for (const Line& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size() + 2);
  }
  for (const Line& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i)
      std::cout << std::left << std::setw(static_cast<int>(widths[i])) << row[i];
    std::cout << row.back() << '\n';
  }
}

// Whoever can open the service's store sees all of it, and anybody else asks the service.
bool asks_the_service(KeyCommand& context) {
  if (context.settings().service.empty()) return false;
  try {
    context.store().ids();
  } catch (const Error& error) {
    if (error.reason() == Reason::not_allowed) return true;
  }
  return !why_not_served(context.settings(), context.store()).empty();
}

// Returns the exit status.
int report_problem(const ListedKey& key) {
  if (!key.problem.empty()) std::cerr << "hashgrove: " << printable(key.problem) << '\n';
  return key.problem.empty() || key.deleted ? 0 : kExitError;
}

Json served_row(const Settings& settings, const KeyOptions& options) {
  return served_key(settings, KeyCommand::find_among(
                                  options, [&] { return served_keys(settings); }, "the service"));
}

Key public_key_of(KeyCommand& context, const KeyOptions& options) {
  if (const std::optional<Key> file = KeyCommand::file_of(options, KeyPart::public_key))
    return *file;
  if (asks_the_service(context)) {
    const Json row = served_row(context.settings(), options);
    return raw_key(row.value("algorithm", ""), KeyPart::public_key,
                   from_hex(row.value("public_key", ""), "the service's answer"));
  }
  const ListedKey key = context.store().describe_without_waiting(context.find(options));
  if (!key.record) throw Error(Reason::bad_key_store, key.problem);
  return Key::of_reference(key.record->reference);
}

}  // namespace

int run_key_public(const KeyOptions& options) {
  KeyCommand context;
  const auto form = static_cast<PublicForm>(std::ranges::find(kPublicFormNames, options.format) -
                                            kPublicFormNames);
  context.inputs(options).check_output(options.out);
  const std::vector<uint8_t> bytes = public_key_as(public_key_of(context, options), form);
  check_has_no_private_key(options.out, bytes);
  write_atomically(options.out, bytes);
  return 0;
}

int run_key_list(const KeyOptions& options) {
  KeyCommand context;
  const bool remote = asks_the_service(context);
  Json keys = remote ? served_keys(context.settings()) : Json::array();
  int status = 0;
  if (!remote) {
    for_each_key(context.store(), {}, true, [&](const ListedKey& key) {
      if (!key.deleted) keys.push_back(key_row(key));
      status = std::max(status, report_problem(key));
      return true;
    });
  }
  if (options.json) {
    print_json(keys);
  } else if (keys.empty()) {
    std::cerr << "hashgrove: there are no keys "
              << (remote ? "for this user at the service"
                         : "in " + printable(context.store().location()))
              << '\n';
  } else {
    print_table(keys);
  }
  return status;
}

int run_key_show(const KeyOptions& options) {
  KeyCommand context;
  int status = 0;
  Json row;
  if (asks_the_service(context)) {
    row = served_row(context.settings(), options);
  } else {
    const ListedKey key = context.store().describe(context.find(options));
    status = report_problem(key);
    row = key_row(key);
  }
  if (options.json) {
    print_json(row);
    return status;
  }
  for (const auto& [name, value] : row.items())
    std::cout << std::left << std::setw(12) << printable(name) << cell(value) << '\n';
  return status;
}

}  // namespace hashgrove::cli
