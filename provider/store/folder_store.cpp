// The keys themselves. folder_counts.cpp has their counts.

#include "provider/store/folder_store.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <thread>

#include "provider/store/key_entry.h"
#include "provider/store/key_rules.h"
#include "provider/store/placement.h"
#include "provider/store/seal.h"
#include "provider/store/tall_count.h"

namespace hashgrove {
namespace {

using Absent = StoreFolder::Absent;
using Change = StoreFolder::Change;
using Details = nlohmann::ordered_json;

// All zeros if the file cannot be seen.
std::array<uint64_t, 5> version_of(const std::string& folder, const KeyId& id) {
  struct stat file {};
  if (lstat((folder + "/" + key_file(id)).c_str(), &file) != 0) return {};
  return {file.st_dev, file.st_ino, static_cast<uint64_t>(file.st_size),
          static_cast<uint64_t>(file.st_ctim.tv_sec), static_cast<uint64_t>(file.st_ctim.tv_nsec)};
}

// Under the lock, so that no two versions of a key's file have one time.
void commit_and_outwait_leases(const Change& change) {
  change.commit();
  std::this_thread::sleep_for(kKeyLease);
}

void mark_as_sealed(const StoreFolder& folder, const Change& change, const StoreKey& key) {
  if (folder.has(kSealFile)) return;
  change.put(kSealFile, key.seal(bytes_of(kSealText), bytes_of(kSealText)));
  change.commit();
}

// A kill between the two writes leaves the range with its file, which can be imported again.
void add_with_range(const StoreFolder& folder, const Change& change, const KeyRecord& record,
                    const IndexRange& range, const std::function<void()>& write_key) {
  TallCount count(folder, record, &change);
  count.witnessed().check_is_new(range);
  Ranges ranges = count.is_missing() ? Ranges() : count.usable_ranges();
  ranges.receive(range);
  write_key();
  count.write_store(ranges, true);
  count.write_witness(ranges);
}

// Returns whether it has written one. A key that has lost its count has still signed, so only
// adopt() gives it another.
bool start_count(const StoreFolder& folder, const Change& change, const KeyRecord& record,
                 bool fresh) {
  const std::string name = count_file(record.count_id);
  if (folder.has(name) || folder.has(key_file(record.reference.id()))) return false;
  if (!record.reference.tall_set()) {
    change.put(name, CountRecord{record.count_id}.encode());
    return true;
  }
  TallCount count(folder, record, &change);
  Ranges ranges = count.witnessed();
  if (ranges.empty()) ranges = Ranges::whole(*record.reference.tall_set());
  fresh ? count.write(ranges) : count.write_store(ranges, false);
  return true;
}

}  // namespace

FolderStore::FolderStore(const Settings& settings, OSSL_LIB_CTX* library)
    : folder_(settings.keys.empty() ? default_store_folder() : settings.keys),
      is_default_(settings.keys.empty()) {
  if (!settings.store_key.empty())
    store_key_ = std::make_shared<StoreKey>(settings.store_key, library);
}

KeyStorePointer FolderStore::while_wanted(StillWanted wanted) const {
  auto same = std::make_shared<FolderStore>(*this);
  same->wanted_ = std::move(wanted);
  return same;
}

StoreFolder FolderStore::open() const { return {folder_, Absent::refuse, wanted_}; }

bool FolderStore::owns(const std::string& path) const {
  namespace fs = std::filesystem;
  std::error_code absent;
  const fs::path parent = fs::absolute(path).parent_path();
  const auto is_witness = [&](const std::string& place) {
    return fs::equivalent(parent, place, absent);
  };
  return (is_store_file(fs::path(path).filename().string()) &&
          fs::equivalent(parent, folder_, absent)) ||
         std::ranges::any_of(Witness::places_for(folder_), is_witness) ||
         (store_key_ && fs::equivalent(path, store_key_->path(), absent));
}

const StoreKey& FolderStore::store_key_for(const StoreFolder& folder) const {
  if (!store_key_) folder.refuse("", "is sealed; name its key's file in the setting `store_key`");
  if (!folder.descriptor() || !folder.has(kSealFile)) return *store_key_;
  const SecureBytes sealed =
      folder.read(folder.open(kSealFile, O_RDONLY), kSealFile,
                  [](Bytes contents) { return SecureBytes(contents.begin(), contents.end()); });
  if (!store_key_->open(sealed, bytes_of(kSealText)))
    folder.refuse("", "was sealed with another key than " + store_key_->path());
  return *store_key_;
}

void FolderStore::check_writable() const {
  const StoreFolder folder(folder_, Absent::accept);
  if (is_default_) check_default_folder(folder_);
  std::filesystem::path path = folder_;
  while (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) {
    if (errno != ENOENT || !path.has_relative_path())
      throw_system_error("writing in " + path.string());
    path = path.parent_path();
  }
}

std::string FolderStore::why_out_of_touch() const {
  try {
    open();
    return "";
  } catch (const Error& error) {
    // A service that has no store holds no keys, and lacks nothing.
    return error.reason() == Reason::unknown_key || is_default_ ? "" : error.what();
  }
}

void FolderStore::add(KeyRecord record, const Arrival& arrival) const {
  if (is_default_ && !folder_.empty()) check_default_folder(folder_);
  const StoreFolder folder(folder_, Absent::create, wanted_);
  const Change change(folder);
  const KeyId id = record.reference.id();
  if (record.has_secret() && (store_key_ || folder.has(kSealFile))) {
    record.sealed = store_key_for(folder).seal(record.secret, purpose_of(record));
    mark_as_sealed(folder, change, *store_key_);
  }
  const KeyEntry entry(folder, id);
  const bool was_there = folder.has(key_file(id));
  record = on_arrival(if_sound([&] { return entry.read(); }), std::move(record), arrival);

  const auto write_key = [&] {
    log_event(folder, arrival.event, record, details_of(record, arrival));
    entry.write(change, record);
    was_there ? commit_and_outwait_leases(change) : change.commit();
    if (!arrival.nodes.empty()) change.put(nodes_file(id), arrival.nodes, Change::Sync::no);
  };
  if (arrival.range) return add_with_range(folder, change, record, *arrival.range, write_key);
  const bool started_count = start_count(folder, change, record, arrival.fresh);
  try {
    write_key();
  } catch (const std::exception&) {
    if (!was_there) change.remove(key_file(id));
    if (started_count) change.remove(count_file(record.count_id));
    throw;
  }
}

void FolderStore::set_right(const KeyId& id, const std::vector<User>& users, Right right) const {
  const StoreFolder folder = open();
  const Change change(folder);
  KeyEntry entry(folder, id);
  KeyRecord record = entry.read();
  change_rights(record, users, right, folder.owner());
  log_event(folder, right == Right::none ? "deny" : "allow", record, details_of(users, right));
  // A restore must not give back the wider right of a user who now has only TLS.
  if (right != Right::all) entry.witness_denials(users, record.revision);
  entry.write(change, std::move(record));
  commit_and_outwait_leases(change);
}

// A tall key's count has another name, and so it stays.
void FolderStore::remove(const KeyId& id) const {
  const StoreFolder folder = open();
  const Change change(folder);
  KeyEntry entry(folder, id);
  if (!folder.has(key_file(id))) entry.read();
  const std::optional<KeyRecord> record = if_sound([&] { return entry.read_even_if_deleted(); });
  log_event(folder, "delete", id, record ? record->label : "", Details::object(),
            User::with_id(geteuid()));
  entry.witness_deletion(record ? record->revision : 0);
  for (const std::string& name : {nodes_file(id), key_file(id), count_file(id)})
    change.remove(name);
  commit_and_outwait_leases(change);
}

// What is left of a deleted key is sealed too, and stays deleted.
size_t FolderStore::seal() const {
  if (!store_key_)
    throw Error(Reason::invalid_setting,
                "name a file of 32 random bytes in the setting `store_key`");
  const StoreFolder folder(folder_, Absent::create, wanted_);
  const Change change(folder);
  const StoreKey& key = store_key_for(folder);
  mark_as_sealed(folder, change, key);
  size_t count = 0;
  for (const KeyId& id : folder.key_ids()) {
    const KeyEntry entry(folder, id);
    KeyRecord record = entry.read_even_if_deleted();
    if (record.secret.empty()) continue;
    record.sealed = key.seal(record.secret, purpose_of(record));
    log_event(folder, "seal", record, Details::object());
    entry.is_deleted(record) ? change.put(key_file(id), record.encode())
                             : entry.write(change, record);
    ++count;
  }
  commit_and_outwait_leases(change);
  return count;
}

std::vector<KeyId> FolderStore::ids() const {
  return StoreFolder(folder_, Absent::accept).key_ids();
}

// The file is looked at before it is read, so a change between the two is seen the next time.
KeyStore::Loaded FolderStore::load(const KeyId& id) const {
  const auto version = version_of(folder_, id);
  const StoreFolder folder = open();
  KeyRecord record = KeyEntry(folder, id).read();
  if (!record.sealed.empty() && !unseal(record, store_key_for(folder)))
    folder.refuse(key_file(id), "does not open with the store key " + store_key_->path());
  return {std::move(record), folder.owner(), geteuid(), version};
}

bool FolderStore::is_current(const Loaded& loaded) const {
  const auto version = version_of(folder_, loaded.record.reference.id());
  if (version != decltype(version){}) return version == loaded.version;
  return loaded.reader != geteuid() && faccessat(AT_FDCWD, folder_.c_str(), X_OK, AT_EACCESS) != 0;
}

KeyStore::NodeReader FolderStore::read_nodes(const KeyId& id) const {
  return read_nodes_in(open(), id);
}

KeyStore::NodeReader read_nodes_in(const StoreFolder& folder, const KeyId& id) {
  const auto file = std::make_shared<Descriptor>(
      if_sound([&] { return folder.open(nodes_file(id), O_RDONLY); }).value_or(Descriptor()));
  return [file](uint64_t offset, std::span<uint8_t> out) {
    return pread(file->get(), out.data(), out.size(), static_cast<off_t>(offset)) ==
           std::ssize(out);
  };
}

void FolderStore::replace_nodes(const KeyId& id, Bytes nodes) const {
  try {
    const StoreFolder folder = open();
    const Change change(folder);
    if (folder.has(key_file(id))) change.put(nodes_file(id), nodes, Change::Sync::no);
  } catch (const Error&) {
    return;  // the next signature builds them again
  }
}

}  // namespace hashgrove
