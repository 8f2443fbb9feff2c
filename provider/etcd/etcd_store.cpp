#include "provider/etcd/etcd_store.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "provider/etcd/follower.h"
#include "provider/store/folder_store.h"
#include "provider/store/key_entry.h"
#include "provider/store/key_rules.h"
#include "provider/store/witness.h"

namespace hashgrove::etcd {
namespace {

void log_change(Transaction& transaction, const char* event, const KeyId& id,
                const std::string& label,
                nlohmann::ordered_json details = nlohmann::ordered_json::object()) {
  char host[HOST_NAME_MAX + 1] = "";
  gethostname(host, HOST_NAME_MAX);
  details["host"] = host;
  transaction.log(as_line(entry_for_log(event, id, label, details, User::with_id(geteuid()))));
}

KeyRecord read_key(Transaction& transaction, const KeyId& id) {
  return key_in(transaction.get(key_name(id)), id);
}

void write_key(Transaction& transaction, const KeyId& id, const KeyRecord* record) {
  transaction.put(key_name(id), encode_key(transaction.get(key_name(id)), record));
}

void check_ready(const KeyRecord& key, const SharedRanges& shared) {
  if (!shared.ranges.empty() && (shared.ready || !key.stateful() || shared.ranges.left() == 0))
    return;
  const std::string id = short_id(key.reference.id());
  throw Error(Reason::key_not_adopted,
              "the key " + id +
                  " may have signed past its count, since etcd was restored or the key came "
                  "without one; run `hashgrove key adopt " +
                  id + "`");
}

}  // namespace

struct EtcdStore::Shared {
  Shared(const Settings& settings, OSSL_LIB_CTX* library) : mirror(settings, library) {}

  Mirror mirror;
  std::optional<Follower> follower;  // set before any other thread starts
};

KeyStorePointer open_store(const Settings& settings, OSSL_LIB_CTX* library) {
  return std::make_shared<EtcdStore>(settings, library);
}

EtcdStore::EtcdStore(const Settings& settings, OSSL_LIB_CTX* library)
    : location_(settings.keys),
      own_files_{settings.store_key, settings.etcd_ca, settings.etcd_cert},
      shared_(std::make_shared<Shared>(settings, library)) {}

KeyStorePointer EtcdStore::while_wanted(StillWanted wanted) const {
  auto same = std::make_shared<EtcdStore>(*this);
  same->wanted_ = std::move(wanted);
  return same;
}

bool EtcdStore::owns(const std::string& path) const {
  std::error_code absent;
  return std::ranges::any_of(own_files_, [&](const std::string& file) {
    return std::filesystem::equivalent(path, file, absent);
  });
}

Mirror& EtcdStore::mirror() const {
  if (!shared_->follower && shared_->mirror.age() > kFollowInterval)
    shared_->mirror.refresh(wanted_);
  return shared_->mirror;
}

void EtcdStore::check_writable() const { shared_->mirror.refresh(wanted_); }

void EtcdStore::follow() const { shared_->follower.emplace(mirror()); }

std::string EtcdStore::why_out_of_touch() const {
  return shared_->follower ? shared_->follower->why_out_of_touch() : "";
}

// By then each signer that is in touch has it.
void EtcdStore::let_change_spread() const { std::this_thread::sleep_for(3 * kFollowInterval); }

void EtcdStore::add(KeyRecord record, const Arrival& arrival) const {
  const KeyId id = record.reference.id();
  if (record.has_secret())
    record.sealed = mirror().store_key().seal(record.secret, purpose_of(record));
  const auto add_key = [&](Transaction& transaction) {
    std::optional<KeyRecord> old;
    if (has_key(transaction.get(key_name(id)))) old = read_key(transaction, id);
    const KeyRecord kept = on_arrival(std::move(old), record, arrival);
    log_change(transaction, arrival.event, id, kept.label, details_of(kept, arrival));
    write_key(transaction, id, &kept);
  };
  if (const std::optional<TallSet>& set = record.reference.tall_set()) {
    mirror().change_ranges(record, wanted_, Mirror::Damage::refuse,
                           [&](Transaction& transaction, SharedRanges& shared) {
                             if (arrival.range) {
                               if (!shared.ranges.empty()) check_ready(record, shared);
                               shared.ranges.receive(*arrival.range);
                               shared.ready = true;
                             } else if (shared.ranges.empty()) {
                               shared = {Ranges::whole(*set), arrival.fresh};
                             }
                             add_key(transaction);
                           });
    if (!arrival.nodes.empty()) replace_nodes(id, arrival.nodes);
  } else {
    mirror().change({key_name(id)}, wanted_, add_key);
  }
  let_change_spread();
}

// Each signer's own user is the store's owner there, so any account that is denied is named as
// such.
void EtcdStore::set_right(const KeyId& id, const std::vector<User>& users, Right right) const {
  mirror().change({key_name(id)}, wanted_, [&](Transaction& transaction) {
    KeyRecord record = read_key(transaction, id);
    for (const User& user : users) change_rights(record, {user}, right, user.id.value_or(0));
    log_change(transaction, right == Right::none ? "deny" : "allow", id, record.label,
               details_of(users, right));
    write_key(transaction, id, &record);
  });
  let_change_spread();
}

void EtcdStore::remove(const KeyId& id) const {
  mirror().change({key_name(id), count_name(id)}, wanted_, [&](Transaction& transaction) {
    const Entry& entry = transaction.get(key_name(id));
    if (!has_key(entry)) key_in(entry, id);
    log_change(transaction, "delete", id,
               if_sound([&] { return key_in(entry, id).label; }).value_or(""));
    write_key(transaction, id, nullptr);
    if (transaction.get(count_name(id))) transaction.put(count_name(id), CountRecord{id}.encode());
  });
  let_change_spread();
}

size_t EtcdStore::seal() const {
  mirror().change({}, wanted_, [](Transaction&) {});
  return 0;
}

std::vector<KeyId> EtcdStore::ids() const { return mirror().key_ids(); }

ListedKey EtcdStore::describe(const KeyId& id) const { return describe_without_waiting(id); }

ListedKey EtcdStore::describe_without_waiting(const KeyId& id) const {
  const Mirror& copy = mirror();
  ListedKey key{.id = id, .owner = geteuid()};
  try {
    const KeyRecord& record = key.record.emplace(key_in(copy.find(key_name(id)), id));
    if (const std::optional<TallSet>& set = record.reference.tall_set()) {
      const SharedRanges shared = SharedRanges::in(copy.find(ranges_name(record.count_id)),
                                                   record.count_id, copy.generation());
      if (shared.ranges.empty())
        throw Error(Reason::bad_key_store, "etcd has no count for the key " + short_id(id));
      key.ranges = within(shared.ranges, *set);
      key.signatures = key.ranges->used();
      key.needs_adopting = record.stateful() && !shared.ready && key.ranges->left() != 0;
    } else {
      key.signatures = count_in(copy.find(count_name(id)), id);
    }
  } catch (const Error& error) {
    if (error.reason() != Reason::bad_key_store) throw;
    key.problem = error.message();
  }
  return key;
}

KeyStore::Loaded EtcdStore::load(const KeyId& id) const {
  const Entry entry = mirror().find(key_name(id));
  KeyRecord record = key_in(entry, id);
  if (!record.sealed.empty() && !unseal(record, mirror().store_key()))
    throw Error(Reason::bad_key_store, "etcd's entry " + key_name(id) + " does not open with " +
                                           mirror().store_key().path());
  return {std::move(record), geteuid(), geteuid(), {entry.revision, stamp_of(entry)}};
}

bool EtcdStore::is_current(const Loaded& loaded) const {
  const Entry entry = mirror().find(key_name(loaded.record.reference.id()));
  return loaded.version == decltype(loaded.version){entry.revision, stamp_of(entry)};
}

// None is kept for later, since a machine that is rolled back would use that again.
std::vector<uint64_t> EtcdStore::take_indices(const KeyRecord& key, Demand demand) const {
  if (const std::string problem = why_out_of_touch(); !problem.empty())
    throw Error(Reason::bad_key_store, "no index can be reserved: " + problem);
  if (demand.most > 1) Witness::of(mirror().local().open(), true).make_room_in_log(demand.most);
  std::vector<uint64_t> indices;
  shared_->mirror.change_ranges(key, wanted_, Mirror::Damage::refuse,
                                [&](Transaction& transaction, SharedRanges& shared) {
                                  read_key(transaction, key.reference.id());
                                  check_ready(key, shared);
                                  if (wanted_ && !wanted_()) throw Error(Reason::cancelled);
                                  indices = take_from(shared.ranges, key, demand);
                                  shared.ready = true;
                                });
  return indices;
}

void EtcdStore::log_signatures(const KeyRecord& key, std::span<const UsedIndex> used,
                               const User& user) const {
  log_used(shared_->mirror.local().open(), key, used, user);
}

bool EtcdStore::add_signatures(const KeyId& id, uint64_t count, bool wait) const {
  if (shared_->follower) {
    shared_->follower->count(id, count);
    return true;
  }
  if (wait) add_to_counts(shared_->mirror, {{id, count}}, wanted_);
  return wait;
}

// A signer that is down has not said how far it went, so no record here is a living one.
void EtcdStore::adopt(const KeyId& id, const Adoption& adoption) const {
  const KeyRecord key = key_in(mirror().find(key_name(id)), id);
  if (const std::optional<TallSet>& set = key.reference.tall_set()) {
    mirror().change_ranges(
        key, wanted_, Mirror::Damage::replace, [&](Transaction& transaction, SharedRanges& shared) {
          const bool ready = shared.ready || (!key.stateful() && !shared.ranges.empty());
          if (shared.ranges.empty()) shared.ranges = Ranges::whole(*set);
          adopt_ranges(key, shared.ranges, adoption, ready, false);
          shared.ready = true;
          log_change(transaction, "adopt", id, key.label, details_of(key, shared.ranges));
        });
  } else {
    mirror().change({count_name(id)}, wanted_, [&](Transaction& transaction) {
      const Entry& entry = transaction.get(count_name(id));
      const uint64_t count =
          adopted_count(key, if_sound([&] { return count_in(entry, id); }), adoption);
      log_change(transaction, "adopt", id, key.label, {{"signatures", count}});
      transaction.put(count_name(id), CountRecord{id, count}.encode());
    });
  }
  let_change_spread();
}

std::optional<IndexRange> EtcdStore::give_away(const KeyId& id, std::optional<uint64_t> take,
                                               const std::array<uint8_t, 16>& range_id) const {
  const KeyRecord key = key_in(mirror().find(key_name(id)), id);
  std::optional<IndexRange> given;
  if (const std::optional<TallSet>& set = key.reference.tall_set()) {
    mirror().change_ranges(
        key, wanted_, Mirror::Damage::refuse, [&](Transaction& transaction, SharedRanges& shared) {
          check_ready(key, shared);
          shared.ranges = within(shared.ranges, *set);
          const IndexRange& range = given.emplace(shared.ranges.cut(take, range_id));
          log_change(transaction, "export", id, key.label, details_of(range));
        });
  } else {
    check_exported_whole(take);
    mirror().change({}, wanted_, [&](Transaction& transaction) {
      log_change(transaction, "export", id, key.label);
    });
  }
  let_change_spread();
  return given;
}

KeyStore::NodeReader EtcdStore::read_nodes(const KeyId& id) const {
  return read_nodes_in(shared_->mirror.local().open(), id);
}

void EtcdStore::replace_nodes(const KeyId& id, Bytes nodes) const {
  try {
    const StoreFolder folder = shared_->mirror.local().open();
    StoreFolder::Change(folder).put(nodes_file(id), nodes, StoreFolder::Change::Sync::no);
  } catch (const Error&) {
    return;  // the next signature builds them again
  }
}

}  // namespace hashgrove::etcd
