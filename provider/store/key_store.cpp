// The keys themselves. key_counts.cpp has their counts.

#include "provider/store/key_store.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <thread>

#include "provider/store/key_entry.h"
#include "provider/store/placement.h"
#include "provider/store/seal.h"
#include "provider/store/tall_count.h"

namespace hashgrove {
namespace {

using Absent = StoreFolder::Absent;
using Change = StoreFolder::Change;
using Details = nlohmann::ordered_json;

// What the file `seal` has under the store key, so that no two keys of a store have different ones.
constexpr std::string_view kSealText = "hashgrove seal";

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

// The count is bound too, so that nobody without the store key can give a key another.
Sha256 purpose_of(const KeyRecord& record) {
  return sha256({record.reference.id(), record.count_id});
}

void mark_as_sealed(const StoreFolder& folder, const Change& change, const StoreKey& key) {
  if (folder.has(kSealFile)) return;
  change.put(kSealFile, key.seal(bytes_of(kSealText), bytes_of(kSealText)));
  change.commit();
}

Details names_of(const std::vector<User>& users) {
  Details names = Details::array();
  for (const User& user : users) names.push_back(user.name);
  return names;
}

KeyRecord merged(KeyRecord old, KeyRecord record) {
  if (record.has_secret()) {
    old.secret = std::move(record.secret);
    old.sealed = std::move(record.sealed);
  }
  if (!record.label.empty()) old.label = std::move(record.label);
  return old;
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

KeyStore::KeyStore(const Settings& settings, OSSL_LIB_CTX* library)
    : folder_(settings.keys.empty() ? default_store_folder() : settings.keys),
      is_default_(settings.keys.empty()) {
  if (!settings.store_key.empty())
    store_key_ = std::make_shared<StoreKey>(settings.store_key, library);
}

KeyStore KeyStore::while_wanted(StillWanted wanted) const {
  KeyStore same = *this;
  same.wanted_ = std::move(wanted);
  return same;
}

StoreFolder KeyStore::open() const { return {folder_, Absent::refuse, wanted_}; }

bool KeyStore::owns(const std::string& path) const {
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

const StoreKey& KeyStore::store_key_for(const StoreFolder& folder) const {
  if (!store_key_) folder.refuse("", "is sealed; name its key's file in the setting `store_key`");
  if (!folder.descriptor() || !folder.has(kSealFile)) return *store_key_;
  const SecureBytes sealed =
      folder.read(folder.open(kSealFile, O_RDONLY), kSealFile,
                  [](Bytes contents) { return SecureBytes(contents.begin(), contents.end()); });
  if (!store_key_->open(sealed, bytes_of(kSealText)))
    folder.refuse("", "was sealed with another key than " + store_key_->path());
  return *store_key_;
}

void KeyStore::check_writable() const {
  const StoreFolder folder(folder_, Absent::accept);
  if (is_default_) check_default_folder(folder_);
  std::filesystem::path path = folder_;
  while (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) {
    if (errno != ENOENT || !path.has_relative_path())
      throw_system_error("writing in " + path.string());
    path = path.parent_path();
  }
}

void KeyStore::add(KeyRecord record, const Arrival& arrival) const {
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
  if (std::optional<KeyRecord> old = if_sound([&] { return entry.read(); }))
    record = merged(std::move(*old), std::move(record));
  for (const User& user : arrival.allowed) record.allow(user);
  for (const User& user : arrival.allowed_for_tls) record.allow(user, true);
  record.encode();  // which checks its limits

  const auto write_key = [&] {
    Details details = {{"algorithm", record.reference.set_name()},
                       {"held", record.has_secret()},
                       {"users", names_of(arrival.allowed)},
                       {"tls_users", names_of(arrival.allowed_for_tls)}};
    if (arrival.range) details["range"] = {arrival.range->first, arrival.range->end};
    log_event(folder, arrival.event, record, details);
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

void KeyStore::set_right(const KeyId& id, const std::vector<User>& users, Right right) const {
  const bool allowed = right != Right::none;
  const StoreFolder folder = open();
  const Change change(folder);
  KeyEntry entry(folder, id);
  KeyRecord record = entry.read();
  for (const User& user : users) {
    // One whose account is gone can still be denied.
    if (!user.id && (allowed || !record.allowed.contains(user.name)))
      throw Error(Reason::invalid_parameter, "there is no user '" + user.name + "'");
    allowed ? record.allow(user, right == Right::tls) : record.deny(user, folder.owner());
  }
  record.encode();  // which checks its limits
  log_event(folder, allowed ? "allow" : "deny", record,
            {{right == Right::tls ? "tls_users" : "users", names_of(users)}});
  // A restore must not give back the wider right of a user who now has only TLS.
  if (right != Right::all) entry.witness_denials(users, record.revision);
  entry.write(change, std::move(record));
  commit_and_outwait_leases(change);
}

// A tall key's count has another name, and so it stays.
void KeyStore::remove(const KeyId& id) const {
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
size_t KeyStore::seal() const {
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

std::vector<KeyId> KeyStore::ids() const { return StoreFolder(folder_, Absent::accept).key_ids(); }

// The file is looked at before it is read, so a change between the two is seen the next time.
KeyStore::Loaded KeyStore::load(const KeyId& id) const {
  const auto version = version_of(folder_, id);
  const StoreFolder folder = open();
  KeyRecord record = KeyEntry(folder, id).read();
  if (!record.sealed.empty()) {
    std::optional<SecureBytes> secret =
        store_key_for(folder).open(record.sealed, purpose_of(record));
    if (!secret)
      folder.refuse(key_file(id), "does not open with the store key " + store_key_->path());
    record.secret = std::move(*secret);
  }
  return {std::move(record), folder.owner(), geteuid(), version};
}

bool KeyStore::is_current(const Loaded& loaded) const {
  const auto version = version_of(folder_, loaded.record.reference.id());
  if (version != decltype(version){}) return version == loaded.version;
  return loaded.reader != geteuid() && faccessat(AT_FDCWD, folder_.c_str(), X_OK, AT_EACCESS) != 0;
}

KeyStore::NodeReader KeyStore::read_nodes(const KeyId& id) const {
  const StoreFolder folder = open();
  const auto file = std::make_shared<Descriptor>(
      if_sound([&] { return folder.open(nodes_file(id), O_RDONLY); }).value_or(Descriptor()));
  return [file](uint64_t offset, std::span<uint8_t> out) {
    return pread(file->get(), out.data(), out.size(), static_cast<off_t>(offset)) ==
           std::ssize(out);
  };
}

void KeyStore::replace_nodes(const KeyId& id, Bytes nodes) const {
  try {
    const StoreFolder folder = open();
    const Change change(folder);
    if (folder.has(key_file(id))) change.put(nodes_file(id), nodes, Change::Sync::no);
  } catch (const Error&) {
    return;  // the next signature builds them again
  }
}

}  // namespace hashgrove
