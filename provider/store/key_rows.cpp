#include "provider/store/key_rows.h"

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "provider/base/error.h"

namespace hashgrove {
namespace {

std::string date_of(uint64_t seconds) {
  const auto time = static_cast<time_t>(seconds);
  std::tm parts{};
  gmtime_r(&time, &parts);
  char text[48];
  return {text, std::strftime(text, sizeof text, "%FT%TZ", &parts)};
}

std::vector<std::string> signers_of(const KeyRecord& record, uid_t owner) {
  std::vector<std::string> names;
  const auto add = [&](const User& user) {
    if (record.allows(user, owner) && std::ranges::count(names, user.name) == 0)
      names.push_back(user.name);
  };
  add(User::with_id(0));
  add(User::with_id(owner));
  std::vector<User> allowed(record.allowed.size());
  std::ranges::transform(record.allowed, allowed.begin(), User::named);
  std::ranges::stable_sort(allowed, {}, &User::id);
  std::ranges::for_each(allowed, add);
  return names;
}

const char* state_of(const ListedKey& key) {
  if (!key.problem.empty()) return key.deleted ? "deleted" : "damaged";
  if (key.ranges && key.ranges->left() == 0) return "spent";
  return key.needs_adopting ? "copied" : "ready";
}

}  // namespace

nlohmann::ordered_json key_row(const ListedKey& key) {
  using Row = nlohmann::ordered_json;
  Row row = {{"id", to_hex(key.id)},  {"label", ""},
             {"algorithm", nullptr},  {"public_key", nullptr},
             {"created", nullptr},    {"secret", nullptr},
             {"users", Row::array()}, {"tls_only", Row::array()},
             {"signatures", nullptr}, {"left", nullptr},
             {"ranges", nullptr},     {"state", state_of(key)}};
  if (const std::optional<KeyRecord>& record = key.record) {
    row["label"] = record->label;
    row["algorithm"] = record->reference.set_name();
    row["public_key"] = to_hex(record->reference.public_key());
    row["created"] = date_of(record->created);
    row["secret"] = !record->has_secret() ? "file" : record->sealed.empty() ? "plain" : "sealed";
    row["users"] = signers_of(*record, key.owner);
    row["tls_only"] = record->tls_only;
  }
  if (key.signatures) row["signatures"] = *key.signatures;
  if (!key.ranges) return row;
  row["left"] = key.ranges->left();
  row["ranges"] = Row::array();
  for (const IndexRange& range : *key.ranges) {
    if (range.left() != 0) row["ranges"].push_back({{"next", range.next}, {"end", range.end}});
  }
  return row;
}

void for_each_key(const KeyStore& store, const KeyId& from, bool may_wait,
                  const std::function<bool(const ListedKey&)>& each) {
  for (const KeyId& id : store.ids()) {
    if (id < from) continue;
    try {
      if (!each(may_wait ? store.describe(id) : store.describe_without_waiting(id))) return;
    } catch (const Error& error) {
      if (error.reason() != Reason::unknown_key) throw;
    }
  }
}

}  // namespace hashgrove
