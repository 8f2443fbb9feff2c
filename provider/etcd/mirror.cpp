#include "provider/etcd/mirror.h"

#include <nlohmann/json.hpp>

#include "provider/base/events.h"
#include "provider/base/line_log.h"

namespace hashgrove::etcd {
namespace {

using std::chrono::steady_clock;

// Until `attempt` returns true.
template <class Attempt>
void persist(const Attempt& attempt) {
  const steady_clock::time_point deadline = steady_clock::now() + kPatience;
  while (!attempt()) {
    if (steady_clock::now() > deadline)
      throw Error(Reason::bad_key_store,
                  "others keep changing the same entries in etcd; try again");
  }
}

// A full disk here must not keep a denial from being seen.
template <class Write>
void if_possible(const Write& write) {
  try {
    write();
  } catch (const Error& error) {
    if (error.reason() != Reason::system_failed) throw;
  }
}

Entry entry_in(const Entries& entries, const std::string& name) {
  const auto entry = entries.find(name);
  return entry == entries.end() ? Entry() : entry->second;
}

// Damaged ones tell nothing, and are left for `key adopt`.
std::optional<SharedRanges> sound_ranges(const Entry& entry, const KeyId& count_id,
                                         uint64_t generation) {
  return if_sound([&] { return SharedRanges::in(entry, count_id, generation); });
}

}  // namespace

Mirror::Mirror(const Settings& settings, OSSL_LIB_CTX* library) : gateway_(settings) {
  if (!settings.store_key.empty()) store_key_.emplace(settings.store_key, library);
}

const StoreKey& Mirror::store_key() const {
  if (store_key_) return *store_key_;
  throw Error(Reason::invalid_setting,
              "a store in etcd is always sealed; name a file of 32 random bytes in the setting "
              "`store_key`");
}

steady_clock::duration Mirror::age() const {
  const std::lock_guard lock(mutex_);
  return refreshed_ ? steady_clock::now() - *refreshed_ : steady_clock::duration::max();
}

Entry Mirror::find(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return entry_in(entries_, name);
}

std::vector<KeyId> Mirror::key_ids() const {
  const std::lock_guard lock(mutex_);
  std::vector<KeyId> ids;
  for (const auto& [name, entry] : entries_) {
    if (const std::optional<KeyId> id = id_in(name, kKeyPrefix); id && has_key(entry))
      ids.push_back(*id);
  }
  return ids;
}

uint64_t Mirror::generation() const {
  const std::lock_guard lock(mutex_);
  return position_.generation;
}

const LocalFolder& Mirror::local() const {
  const std::lock_guard lock(mutex_);
  if (!local_) throw Error(Reason::unknown_key, "etcd has no key store yet");
  return *local_;
}

void Mirror::refresh(const StillWanted& wanted) {
  const std::lock_guard refreshing(refreshing_);
  if (local_ || find_store(wanted)) persist([&] { return try_refresh(wanted); });
}

bool Mirror::find_store(const StillWanted& wanted) {
  const StoreKey& key = store_key();
  const steady_clock::time_point asked = steady_clock::now();
  const Entry format = Transaction(gateway_, {kFormatName}, wanted).get(kFormatName);
  if (format) check_format(format.value, key);
  const std::lock_guard lock(mutex_);
  if (format) local_.emplace(format.value);
  if (!format) refreshed_ = asked;
  format_ = format.value;
  return local_.has_value();
}

Transaction Mirror::begin(std::vector<std::string> names, const StillWanted& wanted) {
  names.insert(names.end(), {kFormatName, kGenerationName});
  Transaction transaction(gateway_, names, wanted);
  if (transaction.get(kFormatName).value != format_)
    throw Error(Reason::bad_key_store,
                "etcd no longer has the store that this process has been using");
  return transaction;
}

void Mirror::declare_restored(Transaction& transaction, uint64_t generation) {
  transaction.put(kGenerationName, encode_generation(generation + 1));
  transaction.log(nlohmann::ordered_json{{"time", time_for_log()}, {"event", "restored"}}.dump());
  report_event(Event::store_restored, nullptr);
}

// What has been seen is taken before the cluster is asked, since another process may add to it.
// False if it has changed the cluster, and must look again.
bool Mirror::try_refresh(const StillWanted& wanted) {
  const Position seen = std::max(position_, local().position());
  Transaction head = begin({}, wanted);
  const Position now{generation_in(head.get(kGenerationName)), head.revision()};
  if (now < seen) {
    declare_restored(head, seen.generation);
    head.commit();
    return false;
  }
  bool whole = now.generation != position_.generation || position_.revision == 0;
  Entries fetched;
  if (!whole && now != position_)
    fetched = gateway_.read_changes(kStorePrefix, position_.revision + 1, wanted);
  whole = whole || !has_our_past(wanted);
  if (whole) fetched = gateway_.read_changes(kStorePrefix, 0, wanted);
  if (whole || now != position_) {
    if (!mend_keys(fetched, whole, now, wanted) || !mend_ranges(fetched, whole, wanted))
      return false;
    if_possible([&] { local().note(now); });
  }
  const std::lock_guard lock(mutex_);
  if (whole) entries_.clear();
  for (auto& [name, entry] : fetched) {
    if (entry.revision > entry_in(entries_, newest_).revision) newest_ = name;
    entries_[name] = std::move(entry);
  }
  position_ = now;
  refreshed_ = steady_clock::now();
  return true;
}

// A restored cluster's revision may have passed ours again, but it has then lost the newest change
// that we know. Where compaction hides that, all is read and compared.
bool Mirror::has_our_past(const StillWanted& wanted) {
  const Entry ours = entry_in(entries_, newest_);
  const std::string request =
      request_for_past(newest_, std::max(position_.revision, ours.revision));
  return entry_in(gateway_.send(request, wanted).entries, newest_) == ours;
}

// New keys, denials and deletions since the snapshot come back from memory.
bool Mirror::mend_keys(const Entries& fetched, bool whole, Position now,
                       const StillWanted& wanted) {
  bool sound = true;
  for (const auto& listed : whole ? entries_ : fetched) {
    const std::string& name = listed.first;
    if (!id_in(name, kKeyPrefix)) continue;
    const Entry ours = entry_in(entries_, name);
    if (stamp_of(entry_in(fetched, name)) >= stamp_of(ours)) continue;
    sound = false;
    Transaction transaction = begin({name}, wanted);
    if (stamp_of(transaction.get(name)) >= stamp_of(ours)) continue;
    transaction.put(name, bytes_of(ours.value));
    if (now.generation == position_.generation &&
        generation_in(transaction.get(kGenerationName)) == now.generation)
      declare_restored(transaction, now.generation);
    transaction.commit();
  }
  return sound;
}

bool Mirror::mend_ranges(const Entries& fetched, bool whole, const StillWanted& wanted) {
  std::set<KeyId> ids;
  if (whole) std::ranges::copy(local().count_ids(), std::inserter(ids, ids.end()));
  for (const auto& [name, entry] : fetched) {
    if (const std::optional<KeyId> id = id_in(name, kRangesPrefix)) ids.insert(*id);
  }
  bool sound = true;
  for (const KeyId& id : ids) {
    const std::string name = ranges_name(id);
    const Ranges ours = local().ranges(id);
    std::optional<SharedRanges> theirs = sound_ranges(entry_in(fetched, name), id, 0);
    if (!theirs) continue;
    if (!theirs->absorb(ours)) {
      if (theirs->ranges != ours) if_possible([&] { local().note(id, theirs->ranges); });
      continue;
    }
    // Ours may only be newer than what was fetched.
    Transaction transaction = begin({name}, wanted);
    if (!put_back(transaction, id, ours)) continue;
    transaction.commit();
    sound = false;
  }
  return sound;
}

// False if the cluster's are not behind ours.
bool Mirror::put_back(Transaction& transaction, const KeyId& count_id, const Ranges& ours) {
  const uint64_t generation = generation_in(transaction.get(kGenerationName));
  std::optional<SharedRanges> theirs =
      sound_ranges(transaction.get(ranges_name(count_id)), count_id, generation);
  if (!theirs || !theirs->absorb(ours)) return false;
  if (std::exchange(theirs->ready, false)) declare_restored(transaction, generation);
  transaction.put(ranges_name(count_id), theirs->encode(count_id, generation));
  return true;
}

// Returns where the cluster has been seen to be. It makes the store if there is none.
Position Mirror::prepare(const StillWanted& wanted) {
  const auto position = [&] {
    const std::lock_guard lock(mutex_);
    return position_;
  };
  persist([&] {
    if (position().revision == 0) refresh(wanted);
    if (position().revision != 0) return true;
    Transaction making(gateway_, {kFormatName}, wanted);
    if (!making.get(kFormatName)) making.put(kFormatName, bytes_of(new_format(store_key())));
    making.commit();
    return false;
  });
  return position();
}

// Empty if the cluster was not where it had been seen, which has then been dealt with.
std::optional<Transaction> Mirror::begin_in_step(const std::vector<std::string>& names,
                                                 const StillWanted& wanted) {
  const Position seen = prepare(wanted);
  Transaction transaction = begin(names, wanted);
  if (generation_in(transaction.get(kGenerationName)) == seen.generation &&
      transaction.revision() >= seen.revision)
    return transaction;
  refresh(wanted);
  return std::nullopt;
}

void Mirror::change(const std::vector<std::string>& names, const StillWanted& wanted,
                    const std::function<void(Transaction&)>& body) {
  persist([&] {
    std::optional<Transaction> transaction = begin_in_step(names, wanted);
    if (!transaction) return false;
    body(*transaction);
    return transaction->commit();
  });
}

void Mirror::change_ranges(const KeyRecord& key, const StillWanted& wanted, Damage damage,
                           const std::function<void(Transaction&, SharedRanges&)>& body) {
  const KeyId& id = key.count_id;
  const std::string name = ranges_name(id);
  prepare(wanted);
  persist([&] {
    const Ranges ours = local().ranges(id);
    std::optional<Transaction> transaction =
        begin_in_step({name, key_name(key.reference.id())}, wanted);
    if (!transaction) return false;
    if (put_back(*transaction, id, ours)) {
      transaction->commit();
      return false;
    }
    const uint64_t generation = generation_in(transaction->get(kGenerationName));
    const Entry& entry = transaction->get(name);
    SharedRanges shared = damage == Damage::refuse
                              ? SharedRanges::in(entry, id, generation)
                              : sound_ranges(entry, id, generation).value_or(SharedRanges{ours});
    body(*transaction, shared);
    transaction->put(name, shared.encode(id, generation));
    if (!transaction->commit()) return false;
    local().note(id, shared.ranges);
    return true;
  });
}

}  // namespace hashgrove::etcd
