#include "provider/store/placement.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>

#include "provider/base/error.h"
#include "provider/config/paths.h"

namespace hashgrove {
namespace {

constexpr uint32_t kGfs2Magic = 0x01161970;
constexpr uint32_t kLustreMagic = 0x0bd00bd0;
constexpr uint32_t kSharedFileSystems[] = {
    NFS_SUPER_MAGIC,   SMB_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC, CEPH_SUPER_MAGIC,
    AFS_SUPER_MAGIC,   AFS_FS_MAGIC,    CODA_SUPER_MAGIC, V9FS_MAGIC,       FUSE_SUPER_MAGIC,
    OCFS2_SUPER_MAGIC, kGfs2Magic,      kLustreMagic};

struct statfs file_system_of(const Descriptor& folder) {
  struct statfs system {};
  if (fstatfs(folder.get(), &system) != 0) throw_system_error("looking at the key store");
  return system;
}

// No tool can give a copy these. An inode's number alone is soon used again.
std::optional<std::array<uint64_t, 4>> birth_of(const Descriptor& file) {
  struct statx status {};
  if (statx(file.get(), "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) != 0)
    return std::nullopt;
  uint64_t generation = 0;
  const bool has_generation = ioctl(file.get(), FS_IOC_GETVERSION, &generation) == 0;
  if ((status.stx_mask & STATX_BTIME) == 0) {
    if (!has_generation) return std::nullopt;
    status.stx_btime = {};
  }
  return {{status.stx_ino, static_cast<uint64_t>(status.stx_btime.tv_sec), status.stx_btime.tv_nsec,
           generation}};
}

std::array<uint8_t, 32> machine_id() {
  std::array<uint8_t, 32> id{};
  const Descriptor file(open("/etc/machine-id", O_RDONLY | O_CLOEXEC));
  if (file ? read(file.get(), id.data(), id.size()) < 0 : errno != ENOENT)
    throw_system_error("reading /etc/machine-id");
  return id;
}

}  // namespace

std::string default_store_folder() {
  const char* state = secure_getenv("XDG_STATE_HOME");
  if (state != nullptr && *state == '/') return std::string(state) + "/hashgrove/keys";
  const std::string home = home_folder();
  return home.empty() ? "" : home + "/.local/state/hashgrove/keys";
}

void check_default_folder(const std::string& path) {
  std::filesystem::path nearest = path;
  struct stat status {};
  while (stat(nearest.c_str(), &status) != 0 && nearest.has_relative_path())
    nearest = nearest.parent_path();
  struct statfs system {};
  if (statfs(nearest.c_str(), &system) != 0) return;
  const auto refuse = [&](const char* problem) {
    throw Error(Reason::invalid_setting,
                "the default key store " + path + " is " + problem +
                    "; name a lasting folder in the setting `keys`, or in HASHGROVE_KEYS");
  };
  const auto type = static_cast<uint32_t>(system.f_type);
  if (type == TMPFS_MAGIC || type == RAMFS_MAGIC) refuse("in memory, and would be lost");
  if (type == OVERLAYFS_SUPER_MAGIC) refuse("in a container's layer, and would be lost with it");
  if (status.st_uid != geteuid() && status.st_uid != 0) refuse("in another user's folder");
}

void check_locks_hold(const Descriptor& folder, const std::string& path) {
  if (std::ranges::count(kSharedFileSystems,
                         static_cast<uint32_t>(file_system_of(folder).f_type)) == 0)
    return;
  throw Error(Reason::bad_key_store,
              path +
                  " is on a network or FUSE file system, where two machines could take one "
                  "index of a stateful key; give each a range with `hashgrove key export`");
}

// A snapshot of btrfs keeps the births, but is a volume of its own. Other file systems' identifiers
// may change at a boot.
std::optional<Sha256> home_of(const Descriptor& folder, const Descriptor& file, bool version_1) {
  const auto folder_birth = birth_of(folder);
  const auto file_birth = birth_of(file);
  if (!folder_birth || !file_birth) return std::nullopt;
  const std::array births = {*folder_birth, *file_birth};
  const struct statfs system = file_system_of(folder);
  const bool has_volumes = !version_1 && static_cast<uint32_t>(system.f_type) == BTRFS_SUPER_MAGIC;
  return sha256(
      {{reinterpret_cast<const uint8_t*>(births.data()), sizeof births},
       machine_id(),
       {reinterpret_cast<const uint8_t*>(&system.f_fsid), has_volumes ? sizeof system.f_fsid : 0}});
}

}  // namespace hashgrove
