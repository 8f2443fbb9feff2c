#include "provider/cli/common/files.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <filesystem>
#include <map>
#include <random>

#include "provider/base/error.h"
#include "provider/cli/common/interruption.h"

namespace hashgrove::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kReadBytes = 128 << 10;
constexpr size_t kMostKeptInMemory = 4 << 20;

// Many devices take a seek and ignore it.
bool can_rewind(const struct stat& file) { return S_ISREG(file.st_mode) || S_ISBLK(file.st_mode); }

size_t read_some(int file, std::span<uint8_t> out) {
  while (true) {
    const ssize_t count = read(file, out.data(), out.size());
    if (count >= 0) return count;
    if (errno != EINTR) throw_system_error("reading");
  }
}

void write_all(int file, Bytes bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t count = write(file, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw_system_error("writing " + name);
    if (count > 0) bytes = bytes.subspan(count);
  }
}

// A new file beside where it is wanted, removed again unless it has been renamed.
class TemporaryFile {
 public:
  TemporaryFile(const fs::path& folder, mode_t mode, const std::string& purpose)
      : path_(folder / (".hashgrove-" + std::to_string(getpid()) + "-" +
                        std::to_string(std::random_device()()))),
        file_(open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode)) {
    if (!file_) throw_system_error("writing " + purpose);
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { unlink(path_.c_str()); }

  const fs::path& path() const { return path_; }
  Descriptor& file() { return file_; }

 private:
  Uninterrupted while_it_has_this_name_;
  fs::path path_;
  Descriptor file_;
};

}  // namespace

Descriptor open_for_reading(const std::string& path) {
  Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_system_error("opening " + path);
  return file;
}

SecretBytes read_small_file(const std::string& path, size_t limit) {
  const Descriptor file = open_for_reading(path);
  SecretBytes contents;
  contents.resize(limit + 1);
  size_t size = 0;
  while (const size_t count = read_some(file.get(), std::span(contents).subspan(size)))
    size += count;
  contents.resize(size);
  return contents;
}

bool is_stream(const std::string& path) {
  std::error_code absent;
  return path == "-" || path == "/dev/stdout" || path == "/dev/stderr" ||
         path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/") ||
         fs::is_other(fs::status(path, absent));
}

void check_writable(const std::string& path) {
  if (is_stream(path)) return;
  if (std::error_code absent; path.empty() || fs::is_directory(path, absent)) {
    errno = path.empty() ? ENOENT : EISDIR;
  } else if (access((fs::path(path).parent_path() / ".").c_str(), W_OK) == 0) {
    return;
  }
  throw_system_error("writing " + path);
}

bool has_room(const std::string& path, size_t files, size_t bytes_each) {
  struct statvfs disk {};
  if (is_stream(path)) return false;
  // A folder that is not there is reported for its own file, which then takes no index.
  if (statvfs((fs::path(path).parent_path() / ".").c_str(), &disk) != 0) return true;
  return disk.f_bavail * disk.f_frsize >= files * (bytes_each + disk.f_frsize) &&
         (disk.f_files == 0 || disk.f_favail >= files);
}

void write_atomically(const std::string& path, Bytes contents) {
  if (path == "-") return write_all(STDOUT_FILENO, contents, "standard output");
  if (is_stream(path)) {
    const Descriptor device(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!device) throw_system_error("writing " + path);
    return write_all(device.get(), contents, path);
  }
  TemporaryFile temporary(fs::path(path).parent_path(), 0666, path);
  write_all(temporary.file().get(), contents, path);
  if (fsync(temporary.file().get()) != 0 || rename(temporary.path().c_str(), path.c_str()) != 0) {
    throw_system_error("writing " + path);
  }
}

void write_secret_file(const std::string& path, size_t most,
                       const std::function<SecureBytes()>& make) {
  if (is_stream(path)) {
    const Uninterrupted until_it_is_written;
    return write_atomically(path, make());
  }
  const fs::path folder = fs::path(path).parent_path() / ".";
  TemporaryFile temporary(folder, 0600, path);
  const int file = temporary.file().get();
  write_all(file, std::vector<uint8_t>(most), path);
  if (fsync(file) != 0 || lseek(file, 0, SEEK_SET) != 0) throw_system_error("writing " + path);
  const SecureBytes contents = make();
  write_all(file, contents, path);
  const Descriptor parent(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (ftruncate(file, std::ssize(contents)) != 0 || fsync(file) != 0 ||
      rename(temporary.path().c_str(), path.c_str()) != 0 || (parent && fsync(parent.get()) != 0)) {
    throw_system_error("writing " + path);
  }
}

void check_read_once(std::span<const std::string> paths) {
  std::map<std::pair<dev_t, ino_t>, std::string> streams;
  for (const std::string& path : paths) {
    struct stat status {};
    // If it is closed, the next file that we open would take its place.
    if (path == "-" && fstat(STDIN_FILENO, &status) != 0)
      throw_system_error("reading standard input");
    if (path != "-" && (stat(path.c_str(), &status) != 0 || can_rewind(status))) continue;
    const auto [first, is_new] = streams.emplace(std::pair(status.st_dev, status.st_ino), path);
    if (is_new || S_ISDIR(status.st_mode)) continue;
    const bool is_stdin = path == "-" || first->second == "-";
    throw Error(Reason::invalid_parameter,
                (is_stdin ? "standard input" : path) + " can be read only once");
  }
}

InputFile::InputFile(const std::string& path) : file_(open_for_reading(path)) {
  if (fstat(file_.get(), &opened_) != 0) throw_system_error("reading");
  errno = EISDIR;
  if (S_ISDIR(opened_.st_mode)) throw_system_error("reading");
  if (const off_t start = lseek(file_.get(), 0, SEEK_CUR); start >= 0 && can_rewind(opened_))
    start_ = start;
  if (start_ && !is_stream(path)) path_ = path;
}

// /tmp is often memory, so /var/tmp is the default.
void InputFile::keep() {
  if (start_ || kept_) return;
  const char* chosen = secure_getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
  const std::string purpose = "a temporary copy in " + folder;
  std::vector<uint8_t> bytes;
  Descriptor copy;
  read([&](Bytes more) {
    bytes.insert(bytes.end(), more.begin(), more.end());
    if (!copy && bytes.size() <= kMostKeptInMemory) return;
    if (!copy) copy = std::move(TemporaryFile(folder, 0600, purpose).file());
    write_all(copy.get(), bytes, purpose);
    bytes.clear();
  });
  if (!copy) {
    kept_ = std::move(bytes);
    return;
  }
  file_ = std::move(copy);
  start_ = 0;
  if (fstat(file_.get(), &opened_) != 0) throw_system_error("reading " + purpose);
}

void InputFile::close_between_readings() {
  if (!path_.empty()) file_ = Descriptor();
}

void InputFile::read(const Message::Sink& sink, bool must_stay_unchanged) {
  if (kept_) return sink(*kept_);
  if (std::exchange(used_, true) && !start_)
    throw Error(Reason::message_changed, "it cannot be read a second time");
  const Descriptor again = file_ ? Descriptor() : open_for_reading(path_);
  const Descriptor& file = file_ ? file_ : again;
  if (start_ && lseek(file.get(), *start_, SEEK_SET) < 0) throw_system_error("rewinding");
  const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(kReadBytes);
  while (const size_t count = read_some(file.get(), {buffer.get(), kReadBytes}))
    sink({buffer.get(), count});
  if (must_stay_unchanged) check_unchanged(file);
}

void InputFile::check_unchanged(const Descriptor& file) const {
  struct stat now {};
  if (fstat(file.get(), &now) != 0) throw_system_error("reading");
  if (now.st_ino != opened_.st_ino) throw Error(Reason::message_changed);
  if (S_ISREG(now.st_mode) &&
      (now.st_size != opened_.st_size || now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
       now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec)) {
    throw Error(Reason::message_changed);
  }
}

}  // namespace hashgrove::cli
