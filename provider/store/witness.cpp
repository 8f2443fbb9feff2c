#include "provider/store/witness.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

namespace hashgrove {
namespace {

constexpr const char* kLogFile = "log";

Descriptor open_subfolder(int parent, const std::string& name) {
  return Descriptor(openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// Under another name until it is the owner's, so that a kill of root's command leaves nothing that
// the owner cannot use.
bool make_subfolder(const StoreFolder& store, const Descriptor& parent, const std::string& name) {
  const std::string draft = name + ".unfinished";
  unlinkat(parent.get(), draft.c_str(), AT_REMOVEDIR);
  if (mkdirat(parent.get(), draft.c_str(), 0700) != 0) return false;
  const Descriptor made = open_subfolder(parent.get(), draft);
  if (made && store.make_private(made, 0700) &&
      renameat(parent.get(), draft.c_str(), parent.get(), name.c_str()) == 0) {
    return fsync(parent.get()) == 0;
  }
  const int cause = errno;
  unlinkat(parent.get(), draft.c_str(), AT_REMOVEDIR);
  errno = cause;
  return false;
}

// What lies beside a mount, such as a container's volume, may not last as long.
bool is_mount(const Descriptor& folder) {
  struct statx status {};
  return statx(folder.get(), "", AT_EMPTY_PATH, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

}  // namespace

std::array<std::string, 2> Witness::places_for(const std::string& store) {
  std::error_code unknown;
  const std::string real = std::filesystem::canonical(store, unknown);
  return {(unknown ? store : real) + ".witness", store + "/witness"};
}

Witness Witness::at(const StoreFolder& store, const std::string& path) {
  Descriptor folder = open_subfolder(AT_FDCWD, path);
  if (!folder && errno != ENOENT && errno != EACCES && errno != ENOTDIR && errno != ELOOP)
    throw_system_error("opening " + path);
  struct stat status {};
  const bool ours = folder && fstat(folder.get(), &status) == 0 && status.st_uid == store.owner();
  return {store, path, ours ? std::move(folder) : Descriptor()};
}

Witness Witness::of(const StoreFolder& store, bool create) {
  const auto [beside, inside] = places_for(store.path());
  for (const std::string& place : {beside, inside}) {
    if (Witness found = at(store, place)) return found;
  }
  if (!create) return {store, beside, Descriptor()};
  const std::filesystem::path path = beside;
  const Descriptor parent(open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const bool fits_beside = parent && !is_mount(store.descriptor()) &&
                           faccessat(parent.get(), ".", W_OK, AT_EACCESS) == 0 &&
                           faccessat(AT_FDCWD, beside.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) != 0;
  const std::string& place = fits_beside ? beside : inside;
  if (!make_subfolder(store, fits_beside ? parent : store.descriptor(),
                      std::filesystem::path(place).filename())) {
    throw_system_error("making the folder " + place);
  }
  Witness made = at(store, place);
  if (!made) made.fail();
  return made;
}

Descriptor Witness::subject(const std::string& name, bool create) const {
  if (!folder_) return Descriptor();
  Descriptor found = open_subfolder(folder_.get(), name);
  if (!found && errno == ENOENT && create && make_subfolder(*store_, folder_, name))
    found = open_subfolder(folder_.get(), name);
  if (!found && (create || errno != ENOENT)) throw_system_error("opening " + path_ + "/" + name);
  return found;
}

Descriptor Witness::new_file(const Descriptor& subject, const std::string& name) const {
  unlinkat(subject.get(), name.c_str(), 0);
  Descriptor file(
      openat(subject.get(), name.c_str(), O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || !store_->make_private(file, 0600)) fail();
  return file;
}

void Witness::commit(const Descriptor& subject) const {
  if (fsync(subject.get()) != 0) fail();
}

// Under the lock.
LineLog Witness::open_log() const {
  const std::string name = path_ + "/" + kLogFile;
  Descriptor file(
      openat(folder_.get(), kLogFile, O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno != ENOENT) throw_system_error("opening " + name);
  if (!file) {
    file = new_file(folder_, "unfinished");
    if (renameat(folder_.get(), "unfinished", folder_.get(), kLogFile) != 0) fail();
    commit(folder_);
  }
  return {std::move(file), name};
}

void Witness::make_room_in_log(size_t lines) const {
  const FileLock lock(folder_, LOCK_EX, path_, store_->wanted());
  open_log().make_room(lines);
}

void Witness::log(const std::string& line) const {
  std::optional<FileLock> lock(std::in_place, folder_, LOCK_EX, path_, store_->wanted());
  const LineLog lines = open_log();
  lines.append(line);
  lock.reset();  // so that one sync can serve several writers
  lines.sync();
}

}  // namespace hashgrove
