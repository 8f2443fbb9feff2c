#include "provider/store/key_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "provider/config/paths.h"
#include "provider/store/store_folder.h"

namespace hashgrove {
namespace {

using Absent = StoreFolder::Absent;
using Change = StoreFolder::Change;

// Empty if this user has no home.
std::string default_folder() {
  const char* state = secure_getenv("XDG_STATE_HOME");
  if (state != nullptr && *state == '/') return std::string(state) + "/hashgrove/keys";
  const std::string home = home_folder();
  return home.empty() ? "" : home + "/.local/state/hashgrove/keys";
}

// All zeros if the file cannot be seen.
std::array<uint64_t, 5> version_of(const std::string& folder, const KeyId& id) {
  struct stat file {};
  if (lstat((folder + "/" + key_file(id)).c_str(), &file) != 0) return {};
  return {file.st_dev, file.st_ino, static_cast<uint64_t>(file.st_size),
          static_cast<uint64_t>(file.st_ctim.tv_sec), static_cast<uint64_t>(file.st_ctim.tv_nsec)};
}

[[noreturn]] void unknown(const StoreFolder& folder, const KeyId& id) {
  throw Error(Reason::unknown_key,
              "the key store " + folder.path() + " has no key " + short_id(id));
}

KeyRecord read_key(const StoreFolder& folder, const KeyId& id) {
  const std::string name = key_file(id);
  const Descriptor file = folder.open(name, O_RDONLY);
  if (!file) unknown(folder, id);
  KeyRecord record = folder.read(file, name, KeyRecord::decode);
  if (record.reference.id() != id) folder.refuse(name, "is damaged: it holds another key");
  return record;
}

// Null if the file is missing or damaged.
template <class Read>
auto if_sound(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error& error) {
    if (error.reason() != Reason::bad_key_store && error.reason() != Reason::unknown_key) throw;
    return std::nullopt;
  }
}

// A stateful key's count is replaced under the folder's lock, so that the file of an older count
// never comes back unnoticed. Any other is overwritten under its own lock, which costs less.
struct Count {
  Count(const StoreFolder& in, const KeyId& of, int access = O_RDWR)
      : folder(in), id(of), name(count_file(of)), file(in.open(name, access)) {
    if (!file) folder.refuse(name, "is missing");
  }

  CountRecord read() const {
    const CountRecord record = folder.read(file, name, CountRecord::decode);
    if (record.id != id) folder.refuse(name, "is damaged: it holds another key's count");
    return record;
  }
  void overwrite(uint64_t signatures) const {
    folder.overwrite(file, name, CountRecord{id, signatures}.encode());
  }
  void sync() const {
    if (fdatasync(file.get()) != 0) folder.fail("writing", name);
  }
  // A backup of hard links still has the replaced file, which must not pass for the present one.
  void retire(uint64_t signatures) const {
    struct stat status {};
    if (fstat(file.get(), &status) == 0 && status.st_nlink == 0) return;
    overwrite(signatures);
    sync();
  }

  const StoreFolder& folder;
  KeyId id;
  std::string name;
  Descriptor file;
};

void put_count(const StoreFolder& folder, const Change& change, const KeyRecord& key,
               uint64_t signatures) {
  const KeyId id = key.count_id();
  change.put(count_file(id), [&](const Descriptor& file) {
    const CountRecord record{id, signatures, key.stateful() ? folder.home_of(file) : Sha256{}};
    folder.overwrite(file, count_file(id), record.encode());
  });
}

void check_not_spent(const KeyRecord& key, uint64_t signatures) {
  const uint64_t limit = key.reference.tall_set()->max_signatures();
  if (signatures < limit) return;
  throw Error(Reason::key_spent, "the key " + short_id(key.reference.id()) +
                                     " is spent: " + key.reference.set_name() + " makes " +
                                     std::to_string(limit) + " signatures");
}

uint64_t saturated_sum(uint64_t a, uint64_t b) { return a + std::min(b, UINT64_MAX - a); }

// Under the lock, so that no two versions of a key's file have one time.
void commit_and_outwait_leases(const Change& change) {
  change.commit();
  std::this_thread::sleep_for(kKeyLease);
}

void describe(const StoreFolder& folder, ListedKey& key) {
  KeyRecord& record = key.record.emplace(read_key(folder, key.id));
  const KeyId count_id = record.count_id();
  SecureBytes().swap(record.secret);
  std::set<uid_t> users = record.allowed;
  users.insert({0, folder.owner()});
  for (const uid_t user : users) {
    if (record.allows(user, folder.owner())) key.signers.push_back(user);
  }
  const Count count(folder, count_id, O_RDONLY);
  const FileLock lock(count.file, LOCK_SH);
  const CountRecord counted = count.read();
  key.signatures = counted.signatures;
  key.needs_adopting = record.stateful() && counted.home != folder.home_of(count.file);
}

}  // namespace

KeyStore::KeyStore(const Settings& settings)
    : folder_(settings.keys.empty() ? default_folder() : settings.keys) {}

bool KeyStore::owns(const std::string& path) const {
  namespace fs = std::filesystem;
  std::error_code absent;
  return is_store_file(fs::path(path).filename().string()) &&
         fs::equivalent(fs::absolute(path).parent_path(), folder_, absent);
}

void KeyStore::check_writable() const {
  const StoreFolder folder(folder_, Absent::accept);
  std::filesystem::path path = folder_;
  while (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) {
    if (errno != ENOENT || !path.has_relative_path())
      throw_system_error("writing in " + path.string());
    path = path.parent_path();
  }
}

void KeyStore::add(KeyRecord record, Bytes nodes) const {
  const StoreFolder folder(folder_, Absent::create);
  const Change change(folder);
  const KeyId id = record.reference.id();
  const bool was_there = folder.has(key_file(id));
  if (std::optional<KeyRecord> old = if_sound([&] { return read_key(folder, id); })) {
    for (const uid_t user : record.allowed) old->denied.erase(user);
    old->allowed.merge(record.allowed);
    record = std::move(*old);
  }
  const SecureBytes contents = record.encode();
  // A key that has lost its count has still signed, so only adopt() gives it another.
  const std::string count = count_file(record.count_id());
  const bool starts_count =
      !folder.has(count) && std::ranges::none_of(folder.key_ids(), [&](const KeyId& other) {
        if (other == id || !record.stateful()) return other == id;
        return if_sound([&] { return read_key(folder, other).count_id(); }) == record.count_id();
      });
  try {
    if (starts_count) put_count(folder, change, record, 0);
    change.put(key_file(id), contents);
    was_there ? commit_and_outwait_leases(change) : change.commit();
    if (!nodes.empty()) change.put(nodes_file(id), nodes, Change::Sync::no);
  } catch (const std::exception&) {
    if (!was_there) change.remove(key_file(id));
    if (starts_count) change.remove(count);
    throw;
  }
}

void KeyStore::set_allowed(const KeyId& id, const std::vector<uid_t>& users, bool allowed) const {
  const StoreFolder folder(folder_, Absent::refuse);
  const Change change(folder);
  KeyRecord record = read_key(folder, id);
  for (const uid_t user : users) {
    (allowed ? record.denied : record.allowed).erase(user);
    if (allowed) record.allowed.insert(user);
    if (!allowed && record.allows(user, folder.owner())) record.denied.insert(user);
  }
  change.put(key_file(id), record.encode());
  commit_and_outwait_leases(change);
}

// A tall key's count has another name, and so it stays.
void KeyStore::remove(const KeyId& id) const {
  const StoreFolder folder(folder_, Absent::refuse);
  const Change change(folder);
  if (!folder.has(key_file(id))) unknown(folder, id);
  for (const std::string& name : {nodes_file(id), key_file(id), count_file(id)})
    change.remove(name);
  commit_and_outwait_leases(change);
}

std::vector<KeyId> KeyStore::ids() const { return StoreFolder(folder_, Absent::refuse).key_ids(); }

std::vector<ListedKey> KeyStore::list() const {
  const StoreFolder folder(folder_, Absent::accept);
  std::vector<ListedKey> keys;
  for (const KeyId& id : folder.key_ids()) {
    try {
      describe(folder, keys.emplace_back(ListedKey{id}));
    } catch (const Error& error) {
      keys.back().problem = error.message();
      if (error.reason() == Reason::unknown_key) keys.pop_back();
    }
  }
  return keys;
}

// The file is looked at before it is read, so a change between the two is seen the next time.
KeyStore::Loaded KeyStore::load(const KeyId& id) const {
  const auto version = version_of(folder_, id);
  const StoreFolder folder(folder_, Absent::refuse);
  return {read_key(folder, id), folder.owner(), geteuid(), version};
}

bool KeyStore::is_current(const Loaded& loaded) const {
  const auto version = version_of(folder_, loaded.record.reference.id());
  if (version != decltype(version){}) return version == loaded.version;
  return loaded.reader != geteuid() && faccessat(AT_FDCWD, folder_.c_str(), X_OK, AT_EACCESS) != 0;
}

uint64_t KeyStore::take_index(const KeyRecord& key) const {
  const StoreFolder folder(folder_, Absent::refuse);
  const Change change(folder);
  const KeyId& id = key.reference.id();
  if (!folder.has(key_file(id))) unknown(folder, id);
  const Count count(folder, key.count_id());
  const FileLock lock(count.file, LOCK_EX);
  const CountRecord before = count.read();
  check_not_spent(key, before.signatures);
  if (!key.stateful()) {
    count.overwrite(before.signatures + 1);
    count.sync();
    return before.signatures;
  }
  if (before.home != folder.home_of(count.file)) {
    throw Error(Reason::key_not_adopted,
                "the key " + short_id(id) + " may have signed since its count was " +
                    std::to_string(before.signatures) + "; run `hashgrove key adopt " +
                    short_id(id) + " --skip N`, where N is at least the signatures made since");
  }
  put_count(folder, change, key, before.signatures + 1);
  change.commit();
  count.retire(before.signatures + 1);
  return before.signatures;
}

bool KeyStore::add_signatures(const KeyId& id, uint64_t signatures, bool wait) const {
  const StoreFolder folder(folder_, Absent::refuse);
  const Count count(folder, id);
  const FileLock lock(count.file, wait ? LOCK_EX : LOCK_EX | LOCK_NB);
  if (lock.held()) count.overwrite(saturated_sum(count.read().signatures, signatures));
  return lock.held();
}

uint64_t KeyStore::adopt(const KeyId& id, uint64_t skip, std::optional<uint64_t> least) const {
  const StoreFolder folder(folder_, Absent::refuse);
  const Change change(folder);
  const KeyRecord key = read_key(folder, id);
  const std::optional<Count> count = if_sound([&] { return Count(folder, key.count_id()); });
  std::optional<uint64_t> before;
  if (count) {
    const FileLock lock(count->file, LOCK_SH);
    before = if_sound([&] { return count->read().signatures; });
  }
  if (!before && !least) {
    folder.refuse(count_file(key.count_id()),
                  "is damaged or missing, so there is no count to skip from; give --count N, where "
                  "N is at least all the signatures that the key has ever made");
  }
  const uint64_t after = std::max(saturated_sum(before.value_or(0), skip), least.value_or(0));
  put_count(folder, change, key, after);
  change.commit();
  if (before && key.stateful()) count->retire(after);
  return after;
}

KeyStore::NodeReader KeyStore::read_nodes(const KeyId& id) const {
  const StoreFolder folder(folder_, Absent::refuse);
  const auto file = std::make_shared<Descriptor>(
      if_sound([&] { return folder.open(nodes_file(id), O_RDONLY); }).value_or(Descriptor()));
  return [file](uint64_t offset, std::span<uint8_t> out) {
    return pread(file->get(), out.data(), out.size(), static_cast<off_t>(offset)) ==
           std::ssize(out);
  };
}

void KeyStore::replace_nodes(const KeyId& id, Bytes nodes) const {
  try {
    const StoreFolder folder(folder_, Absent::refuse);
    const Change change(folder);
    if (folder.has(key_file(id))) change.put(nodes_file(id), nodes, Change::Sync::no);
  } catch (const Error&) {
    return;  // the next signature builds them again
  }
}

}  // namespace hashgrove
