// The part of FolderStore that counts signatures.

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cpu/core/hash/secret.h"
#include "provider/store/folder_store.h"
#include "provider/store/key_entry.h"
#include "provider/store/key_rules.h"
#include "provider/store/tall_count.h"

namespace hashgrove {
namespace {

// A FIPS 205 key's count only informs. It is overwritten under its own lock, which costs little.
struct PlainCount {
  PlainCount(const StoreFolder& in, const KeyId& of, int operation)
      : folder(in),
        id(of),
        name(count_file(of)),
        file(in.open(name, operation == LOCK_SH ? O_RDONLY : O_RDWR)) {
    if (!file) folder.refuse(name, "is missing");
    lock.emplace(file, operation, folder.path() + "/" + name, folder.wanted());
  }

  uint64_t read() const {
    const CountRecord record = folder.read(file, name, CountRecord::decode);
    if (record.id != id) folder.refuse(name, "is damaged: it holds another key's count");
    return record.signatures;
  }

  const StoreFolder& folder;
  KeyId id;
  std::string name;
  Descriptor file;
  std::optional<FileLock> lock;
};

void adopt_plain(const StoreFolder& folder, const StoreFolder::Change& change, const KeyRecord& key,
                 const Adoption& adoption) {
  const std::optional<uint64_t> before =
      if_sound([&] { return PlainCount(folder, key.count_id, LOCK_SH).read(); });
  const uint64_t after = adopted_count(key, before, adoption);
  log_event(folder, "adopt", key, {{"signatures", after}});
  change.put(count_file(key.count_id), CountRecord{key.count_id, after}.encode());
}

void adopt_tall(const StoreFolder& folder, const StoreFolder::Change& change, const KeyRecord& key,
                const Adoption& adoption) {
  const TallSet& set = *key.reference.tall_set();
  TallCount count(folder, key, &change);
  Ranges ranges = count.recorded().value_or(Ranges());
  if (!count.is_ready()) {
    // Those that came after the backup was taken, or all if the record is lost.
    for (const IndexRange& range : count.witnessed()) {
      if (!ranges.has(range) && (!count.recorded() || count.is_vouched_for(range)))
        ranges.push_back(range);
    }
  }
  if (ranges.empty()) ranges = Ranges::whole(set);
  const auto is_known = [&](const IndexRange& range) {
    return range.left() == 0 || count.is_vouched_for(range);
  };
  adopt_ranges(key, ranges, adoption, count.is_ready(), std::ranges::all_of(ranges, is_known));
  log_event(folder, "adopt", key, details_of(key, ranges));
  count.write(ranges);
}

ListedKey list_key(const StoreFolder& folder, const KeyId& id, bool may_wait) {
  ListedKey key{.id = id, .owner = folder.owner()};
  try {
    const KeyEntry entry(folder, id);
    KeyRecord& record = key.record.emplace(entry.read_even_if_deleted());
    wipe(record.secret.data(), record.secret.size());
    key.deleted = entry.is_deleted(record);
    if (key.deleted) entry.read();
    if (const std::optional<TallSet>& set = record.reference.tall_set()) {
      const TallCount count(folder, record, nullptr);
      key.ranges = within(count.ranges(), *set);
      key.signatures = key.ranges->used();
      key.needs_adopting = !count.is_ready() && key.ranges->left() != 0;
    } else if (may_wait) {
      key.signatures = PlainCount(folder, id, LOCK_SH).read();
    }
  } catch (const Error& error) {
    if (!key.deleted &&
        (error.reason() == Reason::unknown_key || error.reason() == Reason::cancelled))
      throw;
    key.problem = key.deleted ? error.what() : error.message();
  }
  return key;
}

}  // namespace

ListedKey FolderStore::describe(const KeyId& id) const { return list_key(open(), id, true); }

ListedKey FolderStore::describe_without_waiting(const KeyId& id) const {
  return list_key(open(), id, false);
}

std::vector<uint64_t> FolderStore::take_indices(const KeyRecord& key, Demand demand) const {
  const StoreFolder folder = open();
  const StoreFolder::Change change(folder);
  const KeyId& id = key.reference.id();
  if (!folder.has(key_file(id))) KeyEntry(folder, id).read();
  TallCount count(folder, key, &change);
  Ranges ranges = count.usable_ranges();
  std::vector<uint64_t> indices = take_from(ranges, key, demand);
  if (indices.size() > 1) Witness::of(folder, true).make_room_in_log(indices.size());
  // Its caller may have left while it waited for the locks.
  if (wanted_ && !wanted_()) throw Error(Reason::cancelled);
  count.write(ranges);
  return indices;
}

void FolderStore::log_signatures(const KeyRecord& key, std::span<const UsedIndex> used,
                                 const User& user) const {
  log_used(open(), key, used, user);
}

bool FolderStore::add_signatures(const KeyId& id, uint64_t signatures, bool wait) const {
  const StoreFolder folder = open();
  const PlainCount count(folder, id, wait ? LOCK_EX : LOCK_EX | LOCK_NB);
  if (!count.lock->held()) return false;
  folder.overwrite(count.file, count.name,
                   CountRecord{id, saturated_sum(count.read(), signatures)}.encode());
  return true;
}

void FolderStore::adopt(const KeyId& id, const Adoption& adoption) const {
  const StoreFolder folder = open();
  const StoreFolder::Change change(folder);
  const KeyEntry entry(folder, id);
  const KeyRecord key = adoption.force ? entry.read_even_if_deleted() : entry.read();
  (key.reference.tall_set() ? adopt_tall : adopt_plain)(folder, change, key, adoption);
  if (entry.is_deleted(key)) {
    log_event(folder, "undelete", key, nlohmann::ordered_json::object());
    entry.write(change, key);
  }
  change.commit();
}

std::optional<IndexRange> FolderStore::give_away(const KeyId& id, std::optional<uint64_t> take,
                                                 const std::array<uint8_t, 16>& range_id) const {
  const StoreFolder folder = open();
  const StoreFolder::Change change(folder);
  const KeyRecord key = KeyEntry(folder, id).read();
  if (!key.reference.tall_set()) {
    check_exported_whole(take);
    log_event(folder, "export", key, nlohmann::ordered_json::object());
    return std::nullopt;
  }
  TallCount count(folder, key, &change);
  Ranges ranges = within(count.usable_ranges(), *key.reference.tall_set());
  const IndexRange given = ranges.cut(take, range_id);
  log_event(folder, "export", key, details_of(given));
  count.write(ranges);
  return given;
}

}  // namespace hashgrove
