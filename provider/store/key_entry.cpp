#include "provider/store/key_entry.h"

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "provider/store/key_rules.h"

namespace hashgrove {
namespace {

// A fact's name is a revision, and then one of these.
constexpr std::string_view kDeleted = "-deleted";
constexpr std::string_view kDenied = "-denied-";

std::string subject_of(const KeyId& id) { return to_hex(id) + ".taken-back"; }

}  // namespace

KeyEntry::KeyEntry(const StoreFolder& folder, const KeyId& id) : folder_(folder), id_(id) {
  const Witness own = Witness::of(folder, false);
  for (const std::string& name : names_in(own.subject(subject_of(id), false), own.path())) {
    uint32_t revision = 0;
    const std::string_view fact =
        std::from_chars(name.data(), name.data() + name.size(), revision).ptr;
    revision_ = std::max<uint64_t>(revision_, revision);
    if (fact == kDeleted) deleted_at_ = std::max<uint64_t>(deleted_at_, revision);
    if (fact.starts_with(kDenied)) denials_.emplace_back(revision, fact.substr(kDenied.size()));
  }
}

KeyRecord KeyEntry::read_even_if_deleted() const {
  const std::string name = key_file(id_);
  const Descriptor file = folder_.open(name, O_RDONLY);
  if (!file)
    throw Error(Reason::unknown_key,
                "the key store " + folder_.path() + " has no key " + short_id(id_));
  KeyRecord record = folder_.read(file, name, KeyRecord::decode);
  if (record.reference.id() != id_) folder_.refuse(name, "is damaged: it holds another key");
  for (const auto& [revision, user] : denials_) {
    if (revision > record.revision) record.deny(User::named(user), folder_.owner());
  }
  return record;
}

KeyRecord KeyEntry::read() const {
  KeyRecord record = read_even_if_deleted();
  if (!is_deleted(record)) return record;
  const std::string id = short_id(id_);
  throw Error(Reason::unknown_key,
              "the key " + id + " was deleted, and its file is back; `hashgrove key delete " + id +
                  "` removes that, and `hashgrove key adopt " + id +
                  " --force` undoes the deletion");
}

void KeyEntry::witness(const std::vector<std::string>& facts, uint64_t revision) {
  revision_ = std::max(revision_, revision) + 1;
  const Witness own = Witness::of(folder_, true);
  const Descriptor subject = own.subject(subject_of(id_), true);
  for (const std::string& fact : facts) own.new_file(subject, std::to_string(revision_) + fact);
  own.commit(subject);
}

void KeyEntry::witness_denials(const std::vector<User>& users, uint64_t revision) {
  std::vector<std::string> facts;
  facts.reserve(users.size());
  for (const User& user : users) facts.push_back(std::string(kDenied) + user.name);
  witness(facts, revision);
}

void KeyEntry::witness_deletion(uint64_t revision) { witness({std::string(kDeleted)}, revision); }

// Users that version 1 had as numbers get their names.
void KeyEntry::write(const StoreFolder::Change& change, KeyRecord record) const {
  for (std::set<std::string>* users : {&record.allowed, &record.tls_only, &record.denied}) {
    for (const std::string& user : std::exchange(*users, {})) {
      const bool is_number = user.find_first_not_of("0123456789") == std::string::npos;
      users->insert(is_number ? User::named(user).name : user);
    }
  }
  record.revision = std::max(record.revision, revision_);
  change.put(key_file(id_), record.encode());
}

void log_event(const StoreFolder& folder, const char* event, const KeyId& id,
               const std::string& label, const nlohmann::ordered_json& details, const User& user) {
  Witness::of(folder, true).log(as_line(entry_for_log(event, id, label, details, user)));
}

void log_used(const StoreFolder& folder, const KeyRecord& key, std::span<const UsedIndex> used,
              const User& user) {
  nlohmann::ordered_json entry =
      entry_for_log("sign", key.reference.id(), key.label, nlohmann::ordered_json::object(), user);
  std::string lines;
  for (const UsedIndex& each : used) {
    entry["index"] = each.index;
    entry["message"] = each.message;
    if (!lines.empty()) lines += '\n';
    lines += as_line(entry);
  }
  Witness::of(folder, true).log(lines);
}

void log_event(const StoreFolder& folder, const char* event, const KeyRecord& key,
               const nlohmann::ordered_json& details) {
  log_event(folder, event, key.reference.id(), key.label, details, User::with_id(geteuid()));
}

}  // namespace hashgrove
