#include "provider/cli/key/key_context.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "provider/base/nearest.h"
#include "provider/cli/common/key_argument.h"
#include "provider/cli/common/printable.h"
#include "provider/cli/common/secrecy.h"
#include "provider/config/config_file.h"
#include "provider/signing/served_keys.h"
#include "provider/store/key_rows.h"

namespace hashgrove::cli {
namespace {

constexpr size_t kLeastIdDigits = 8;

// These commands make their keys here, on a GPU if there is one.
Settings without_service(Settings settings) {
  settings.service.clear();
  if (settings.backend == Place::service) settings.backend.reset();
  return settings;
}

}  // namespace

KeyCommand::KeyCommand()
    : settings_(load_settings()), runtime_(without_service(settings_), library_.get()) {
  forbid_dumps();
  avoid_swap();
}

void KeyCommand::check_store_is_served() {
  if (const std::string problem = why_not_served(settings_, store()); !problem.empty())
    throw Error(Reason::invalid_setting, problem);
}

Inputs KeyCommand::inputs(const KeyOptions& options) const {
  Inputs inputs(settings_);
  if (std::error_code absent; options.key == "-" || std::filesystem::exists(options.key, absent))
    inputs.add(options.key);
  if (!options.public_key.empty()) inputs.add(options.public_key);
  inputs.add_passphrase(options.passin);
  inputs.add_passphrase(options.passout);
  return inputs;
}

std::optional<Key> KeyCommand::file_of(const KeyOptions& options, KeyPart part) {
  std::error_code absent;
  const auto status = std::filesystem::status(options.key, absent);
  if (options.key != "-" && (!exists(status) || is_directory(status))) return std::nullopt;
  if (part == KeyPart::public_key) return read_public_key_argument(options.key, options.passin, "");
  return read_key_argument(options.key, options.passin, part);
}

KeyId KeyCommand::find_among(const KeyOptions& options,
                             const std::function<nlohmann::ordered_json()>& rows,
                             const std::string& place) {
  if (const std::optional<Key> file = file_of(options, KeyPart::public_key))
    return KeyReference(file->algorithm(), file->public_key()).id();
  const std::string& name = options.key;
  const std::string start = lowercase(name);
  const bool may_be_id = start.size() >= kLeastIdDigits &&
                         start.find_first_not_of("0123456789abcdef") == std::string::npos;
  std::vector<std::string> ids;
  std::vector<std::string> labels;
  std::string listed;
  for (const nlohmann::ordered_json& row : rows()) {
    const std::string id = row["id"];
    const std::string label = row["label"];
    labels.push_back(label.ends_with(".ref") ? label.substr(0, label.size() - 4) : label);
    if (label != name && label != name + ".ref" && !(may_be_id && id.starts_with(start))) continue;
    listed += (ids.empty() ? "" : ", ") + id.substr(0, kShortIdDigits);
    ids.push_back(id);
  }
  if (ids.size() == 1) return key_id_from_hex(ids[0]).value();
  if (ids.size() > 1)
    throw Error(Reason::invalid_parameter, name + " names several keys: " + listed);
  if (may_be_id) throw Error(Reason::unknown_key, place + " has no key " + name);
  throw Error(Reason::invalid_parameter,
              name +
                  " is neither a file nor a key's label nor the first 8 or more digits of its ID" +
                  did_you_mean(name, labels));
}

KeyId KeyCommand::find(const KeyOptions& options) {
  const auto rows = [&] {
    nlohmann::ordered_json all = nlohmann::ordered_json::array();
    for_each_key(store(), {}, false, [&](const ListedKey& key) {
      all.push_back({{"id", to_hex(key.id)}, {"label", key.record ? key.record->label : ""}});
      return true;
    });
    return all;
  };
  return find_among(options, rows, "the key store " + store().location());
}

std::string summary_of(const ListedKey& key) {
  if (!key.record) return short_id(key.id) + " (damaged)";
  const std::string& label = key.record->label;
  return printable(
      short_id(key.id) + " (" + (label.empty() ? "" : label + ", ") +
      key.record->reference.set_name() +
      (key.ranges ? ", " + std::to_string(key.ranges->left()) + " signatures left" : "") + ")");
}

}  // namespace hashgrove::cli
