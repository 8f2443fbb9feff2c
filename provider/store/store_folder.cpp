#include "provider/store/store_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include "provider/config/settings.h"

namespace hashgrove {
namespace {

constexpr mode_t kOthersWrite = S_IWGRP | S_IWOTH;
constexpr const char* kFormatFile = "format";
// Changes take turns, so one name serves, and the next change clears what a kill has left.
constexpr const char* kUnfinishedFile = "unfinished";

Descriptor open_folder(const std::filesystem::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

void make_folders(const std::filesystem::path& path) {
  if (access(path.c_str(), F_OK) == 0) return;
  if (errno == ENOENT && path.has_relative_path()) make_folders(path.parent_path());
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST)
    throw_system_error("making the folder " + path.string());
  const Descriptor parent = open_folder(path.parent_path());
  if (parent && fsync(parent.get()) != 0) throw_system_error("making the folder " + path.string());
}

}  // namespace

bool is_store_file(std::string_view name) {
  const std::optional<KeyId> id = key_id_from_hex(name.substr(0, name.find('.')));
  if (!id) return name == kFormatFile || name == kUnfinishedFile || name == kSealFile;
  return name == key_file(*id) || name == count_file(*id) || name == nodes_file(*id);
}

std::vector<std::string> names_in(const Descriptor& folder, const std::string& path) {
  std::vector<std::string> names;
  if (!folder) return names;
  const int again = openat(folder.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (again < 0) throw_system_error("listing " + path);
  const Owned<DIR, closedir> listing(fdopendir(again));
  if (!listing) {
    close(again);
    throw std::bad_alloc();
  }
  while (true) {
    errno = 0;
    const dirent* entry = readdir(listing.get());
    if (entry == nullptr && errno != 0) throw_system_error("listing " + path);
    if (entry == nullptr) return names;
    const std::string_view name = entry->d_name;
    if (name != "." && name != ".." && name != "lost+found") names.emplace_back(name);
  }
}

StoreFolder::StoreFolder(std::string path, Absent absent, StillWanted wanted)
    : path_(std::move(path)), wanted_(std::move(wanted)) {
  if (path_.empty()) {
    throw Error(absent == Absent::refuse ? Reason::unknown_key : Reason::invalid_setting,
                "this user has no home folder for a key store; set `keys` or `service`");
  }
  if (names_etcd(path_)) {
    throw Error(Reason::invalid_setting,
                "only the service and the hashgrove command reach keys in etcd; make the key with "
                "`hashgrove key new`, and sign with its reference through `service`");
  }
  if (absent == Absent::create) make_folders(path_);
  folder_ = open_folder(path_);
  if (!folder_ && errno == ENOENT) {
    if (absent == Absent::accept) return;
    throw Error(Reason::unknown_key,
                "there is no key store at " + path_ + "; set `keys` or `service` to the holder");
  }
  struct stat status {};
  if (!folder_ || fstat(folder_.get(), &status) != 0) fail("opening", "");
  owner_ = status.st_uid;
  group_ = status.st_gid;
  if (geteuid() != 0 && geteuid() != owner_) {
    errno = EACCES;
    fail("opening", "");
  }
  if (!has(kFormatFile)) {
    // The second look is for a store that another process is making now.
    if (!key_ids().empty() && !has(kFormatFile)) refuse(kFormatFile, "is missing");
    if (absent != Absent::create) return;
    initialize();
    if (fstat(folder_.get(), &status) != 0) fail("opening", "");
  }
  if ((status.st_mode & kOthersWrite) != 0) refuse("", "can be written by others; chmod 700 it");
  is_old_ = !read(open(kFormatFile, O_RDONLY), kFormatFile, check_store_format);
}

void StoreFolder::initialize() const {
  const Change change(*this);
  if (has(kFormatFile)) return;
  change.remove(kUnfinishedFile);
  // A folder that has other uses keeps its permissions.
  if (names_in(folder_, path_).empty() && fchmod(folder_.get(), 0700) != 0)
    fail("making private", "");
  struct stat status {};
  if (fstat(folder_.get(), &status) != 0 || (status.st_mode & kOthersWrite) != 0) return;
  change.put(kFormatFile, bytes_of(kStoreFormat));
  change.commit();
}

bool StoreFolder::make_private(const Descriptor& file, mode_t mode) const {
  return fchmod(file.get(), mode) == 0 &&
         (geteuid() == owner_ || fchown(file.get(), owner_, group_) == 0);
}

std::vector<KeyId> StoreFolder::key_ids() const {
  std::vector<KeyId> ids;
  for (const std::string& name : names_in(folder_, path_)) {
    const std::optional<KeyId> id = key_id_from_hex(name.substr(0, name.find('.')));
    if (id && name == key_file(*id)) ids.push_back(*id);
  }
  std::ranges::sort(ids);
  return ids;
}

bool StoreFolder::has(const std::string& name) const {
  struct stat status {};
  if (fstatat(folder_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return true;
  if (errno != ENOENT) fail("looking for", name);
  return false;
}

Descriptor StoreFolder::open(const std::string& name, int access) const {
  Descriptor file(
      openat(folder_.get(), name.c_str(), access | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno == ENOENT) return file;
  if (!file && errno != ELOOP && errno != EISDIR) fail("opening", name);
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode))
    refuse(name, "is not a plain file");
  // Not as bad_key_store, which would let a change take the file for damaged and replace it.
  if (name.ends_with(".key") && (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    throw Error(Reason::refused, path_ + "/" + name + " is open to others; chmod 600 it");
  return file;
}

SecureBytes StoreFolder::read_all(const Descriptor& file, const std::string& name) const {
  if (!file) refuse(name, "is missing");
  struct stat status {};
  if (fstat(file.get(), &status) != 0) fail("reading", name);
  if (static_cast<size_t>(status.st_size) > kMaxRecordBytes)
    refuse(name, "is damaged: it is too long");
  SecureBytes contents(status.st_size);
  const ssize_t count = pread(file.get(), contents.data(), contents.size(), 0);
  if (count < 0) fail("reading", name);
  contents.resize(count);
  return contents;
}

void StoreFolder::overwrite(const Descriptor& file, const std::string& name, Bytes contents) const {
  for (size_t done = 0; done < contents.size();) {
    const ssize_t count =
        pwrite(file.get(), &contents[done], contents.size() - done, static_cast<off_t>(done));
    if (count < 0 && errno != EINTR) fail("writing", name);
    if (count > 0) done += count;
  }
}

void StoreFolder::refuse(const std::string& name, const std::string& problem) const {
  throw Error(Reason::bad_key_store, path_ + (name.empty() ? "" : "/") + name + " " + problem);
}

void StoreFolder::fail(const char* action, const std::string& name) const {
  const int code = errno;
  if (code == EACCES && name.empty()) {
    throw Error(Reason::not_allowed, "user " + std::to_string(geteuid()) +
                                         " may not open the key store " + path_ +
                                         "; others than its owner sign through `service`");
  }
  const std::string what =
      action + (name.empty() ? " the key store " + path_ : " " + path_ + "/" + name);
  errno = code;
  throw_system_error(what);
}

StoreFolder::Change::SignalsWait::SignalsWait() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, &before);
}

StoreFolder::Change::SignalsWait::~SignalsWait() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }

// The version is the whole migration: it keeps out an earlier release, which knows no witness.
StoreFolder::Change::Change(const StoreFolder& folder)
    : folder_(folder), lock_(folder.folder_, LOCK_EX, folder.path_, folder.wanted_) {
  if (!folder.is_old_) return;
  put(kFormatFile, bytes_of(kStoreFormat));
  commit();
}

void StoreFolder::Change::put(const std::string& name, Bytes contents, Sync sync) const {
  put(
      name, [&](const Descriptor& file) { folder_.overwrite(file, name, contents); }, sync);
}

void StoreFolder::Change::put(const std::string& name,
                              const std::function<void(const Descriptor&)>& fill, Sync sync) const {
  const int folder = folder_.folder_.get();
  remove(kUnfinishedFile);
  const Descriptor file(
      openat(folder, kUnfinishedFile, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) folder_.fail("writing", name);
  try {
    if (!folder_.make_private(file, 0600)) folder_.fail("making private", name);
    fill(file);
    if ((sync == Sync::yes && fsync(file.get()) != 0) ||
        renameat(folder, kUnfinishedFile, folder, name.c_str()) != 0) {
      folder_.fail("writing", name);
    }
  } catch (const std::exception&) {
    unlinkat(folder, kUnfinishedFile, 0);
    throw;
  }
}

void StoreFolder::Change::remove(const std::string& name) const {
  for (const char* each : {name.c_str(), kUnfinishedFile}) {
    if (unlinkat(folder_.folder_.get(), each, 0) != 0 && errno != ENOENT)
      folder_.fail("changing", name == kUnfinishedFile ? "" : name);
  }
}

void StoreFolder::Change::commit() const {
  if (fsync(folder_.folder_.get()) != 0) folder_.fail("syncing", "");
}

}  // namespace hashgrove
