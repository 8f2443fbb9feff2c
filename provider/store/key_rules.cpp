#include "provider/store/key_rules.h"

#include <nlohmann/json.hpp>

#include "provider/base/line_log.h"
#include "provider/store/seal.h"

namespace hashgrove {
namespace {

nlohmann::ordered_json names_of(const std::vector<User>& users) {
  nlohmann::ordered_json names = nlohmann::ordered_json::array();
  for (const User& user : users) names.push_back(user.name);
  return names;
}

[[noreturn]] void refuse_adoption(const KeyRecord& key, const std::string& problem) {
  throw Error(Reason::invalid_parameter, "the key " + short_id(key.reference.id()) + " " + problem);
}

}  // namespace

// The count is bound too, so that nobody without the store key can give a key another.
Sha256 purpose_of(const KeyRecord& record) {
  return sha256({record.reference.id(), record.count_id});
}

bool unseal(KeyRecord& record, const StoreKey& key) {
  std::optional<SecureBytes> secret = key.open(record.sealed, purpose_of(record));
  if (secret) record.secret = std::move(*secret);
  return secret.has_value();
}

KeyRecord on_arrival(std::optional<KeyRecord> old, KeyRecord record, const Arrival& arrival) {
  if (old) {
    if (record.has_secret()) {
      old->secret = std::move(record.secret);
      old->sealed = std::move(record.sealed);
    }
    if (!record.label.empty()) old->label = std::move(record.label);
    record = std::move(*old);
  }
  for (const User& user : arrival.allowed) record.allow(user);
  for (const User& user : arrival.allowed_for_tls) record.allow(user, true);
  record.encode();
  return record;
}

void change_rights(KeyRecord& record, const std::vector<User>& users, KeyStore::Right right,
                   uid_t owner) {
  const bool allowed = right != KeyStore::Right::none;
  for (const User& user : users) {
    // One whose account is gone can still be denied.
    if (allowed || !record.allowed.contains(user.name)) user.check_exists();
    allowed ? record.allow(user, right == KeyStore::Right::tls) : record.deny(user, owner);
  }
  record.encode();
}

nlohmann::ordered_json details_of(const KeyRecord& record, const Arrival& arrival) {
  nlohmann::ordered_json details = {{"algorithm", record.reference.set_name()},
                                    {"held", record.has_secret()},
                                    {"users", names_of(arrival.allowed)},
                                    {"tls_users", names_of(arrival.allowed_for_tls)}};
  if (arrival.range) details["range"] = {arrival.range->first, arrival.range->end};
  return details;
}

nlohmann::ordered_json details_of(const std::vector<User>& users, KeyStore::Right right) {
  return {{right == KeyStore::Right::tls ? "tls_users" : "users", names_of(users)}};
}

nlohmann::ordered_json details_of(const IndexRange& exported) {
  return {{"range", {exported.first, exported.end}}};
}

nlohmann::ordered_json details_of(const KeyRecord& key, const Ranges& adopted) {
  return {{"signatures", adopted.used()},
          {"left", within(adopted, *key.reference.tall_set()).left()}};
}

nlohmann::ordered_json entry_for_log(const char* event, const KeyId& id, const std::string& label,
                                     const nlohmann::ordered_json& details, const User& user) {
  nlohmann::ordered_json line = {{"time", time_for_log()}, {"event", event},    {"user", user.name},
                                 {"uid", nullptr},         {"key", to_hex(id)}, {"label", label}};
  if (user.id) line["uid"] = *user.id;
  for (const auto& [name, value] : details.items()) line[name] = value;
  return line;
}

std::string as_line(const nlohmann::ordered_json& entry) {
  return entry.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

Ranges within(Ranges ranges, const TallSet& set) {
  for (IndexRange& range : ranges) range.end = std::min(range.end, set.max_signatures());
  return ranges;
}

std::vector<uint64_t> take_from(Ranges& ranges, const KeyRecord& key, Demand demand) {
  const uint64_t limit = key.reference.tall_set()->max_signatures();
  std::vector<uint64_t> indices;
  while (indices.size() < demand.most && ranges.left() != 0 &&
         std::ranges::find_if(ranges, &IndexRange::left)->next < limit) {
    indices.push_back(ranges.take());
  }
  if (indices.empty()) throw spent_error(key);
  if (indices.size() < demand.fewest)
    throw too_few_error(key.reference.id(), indices.size(), demand.fewest);
  return indices;
}

Error spent_error(const KeyRecord& key) {
  return Error(Reason::key_spent, "the key " + short_id(key.reference.id()) +
                                      " is spent: " + key.reference.set_name() + " makes " +
                                      std::to_string(key.reference.tall_set()->max_signatures()) +
                                      " signatures, and this copy has used or exported its share");
}

Error too_few_error(const KeyId& id, uint64_t left, uint64_t needed) {
  return Error(Reason::key_spent, "the key " + short_id(id) + " has " + std::to_string(left) +
                                      " signatures left, and " + std::to_string(needed) +
                                      " are needed, so none is made");
}

void check_exported_whole(std::optional<uint64_t> take) {
  if (take)
    throw Error(Reason::invalid_parameter, "a FIPS 205 key has no indices, and is exported whole");
}

uint64_t adopted_count(const KeyRecord& key, std::optional<uint64_t> before,
                       const Adoption& adoption) {
  if (!before && !adoption.count) refuse_adoption(key, "has lost its count; give --count N");
  const uint64_t after =
      std::max(saturated_sum(before.value_or(0), adoption.skip), adoption.count.value_or(0));
  if (before && after != before && !adoption.force)
    refuse_adoption(key, "is ready; to raise its count all the same, give --force");
  return after;
}

void adopt_ranges(const KeyRecord& key, Ranges& ranges, const Adoption& adoption, bool ready,
                  bool living) {
  const TallSet& set = *key.reference.tall_set();
  if (!ready && !living && !adoption.count && !adoption.after) {
    refuse_adoption(key,
                    "has no living record here to skip from; give --after with its newest "
                    "signature, or --count N, where N is above each index that it has ever used");
  }
  const uint64_t before = within(ranges, set).left();
  if (adoption.count) ranges.go_to(*adoption.count);
  if (adoption.after) ranges.go_after(*adoption.after);
  if (adoption.end) ranges.end_at(*adoption.end);
  ranges.skip(adoption.skip);
  const uint64_t after = within(ranges, set).left();
  if (!adoption.force && after == 0 && before != 0) {
    refuse_adoption(key,
                    "has " + std::to_string(before) +
                        " signatures left, and this would spend them all; to do so, give --force");
  }
  if (!adoption.force && after != before && ready)
    refuse_adoption(key, "is ready; to skip indices all the same, give --force");
}

}  // namespace hashgrove
