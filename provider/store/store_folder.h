// A key store's folder, opened for one operation: its lock, and files that change whole or not at
// all. The folder may be another user's while root works in it, so no link in it is followed.
#pragma once

#include <csignal>
#include <functional>

#include "provider/base/error.h"
#include "provider/store/records.h"

namespace hashgrove {

// flock(), for a scope.
class FileLock {
 public:
  FileLock(const Descriptor& file, int operation);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  // False only if LOCK_NB was asked for.
  bool held() const { return held_; }

 private:
  int file_;
  bool held_ = false;
};

class StoreFolder {
 public:
  enum class Absent : uint8_t { refuse, accept, create };
  // Throws if it is not a store that this user and this release can use.
  StoreFolder(std::string path, Absent absent);

  const std::string& path() const { return path_; }
  uid_t owner() const { return owner_; }

  std::vector<KeyId> key_ids() const;
  bool has(const std::string& name) const;
  // Closed if there is no such file.
  Descriptor open(const std::string& name, int access) const;

  template <class Decode>
  auto read(const Descriptor& file, const std::string& name, const Decode& decode) const {
    const SecureBytes contents = read_all(file, name);
    try {
      return decode(contents);
    } catch (const Error& error) {
      refuse(name, error.what());
    }
  }
  void overwrite(const Descriptor& file, const std::string& name, Bytes contents) const;
  [[noreturn]] void refuse(const std::string& name, const std::string& problem) const;
  [[noreturn]] void fail(const char* action, const std::string& name) const;

  // What tells this file, in this folder and on this machine, from any copy of it.
  Sha256 home_of(const Descriptor& file) const;

  // The sole right to change the folder. Signals to end the process wait until it is over.
  class Change {
   public:
    explicit Change(const StoreFolder& folder);
    Change(const Change&) = delete;
    Change& operator=(const Change&) = delete;
    ~Change();

    enum class Sync : uint8_t { no, yes };
    void put(const std::string& name, Bytes contents, Sync sync = Sync::yes) const;
    void put(const std::string& name, const std::function<void(const Descriptor&)>& fill,
             Sync sync = Sync::yes) const;
    void remove(const std::string& name) const;
    // Makes the puts and removals so far durable.
    void commit() const;

   private:
    const StoreFolder& folder_;
    FileLock lock_;
    sigset_t signals_before_{};
  };

 private:
  SecureBytes read_all(const Descriptor& file, const std::string& name) const;
  std::vector<std::string> names() const;
  void initialize() const;

  std::string path_;
  Descriptor folder_;
  uid_t owner_ = 0;
  gid_t group_ = 0;
};

inline std::string key_file(const KeyId& id) { return to_hex(id) + ".key"; }
inline std::string count_file(const KeyId& id) { return to_hex(id) + ".count"; }
inline std::string nodes_file(const KeyId& id) { return to_hex(id) + ".nodes"; }
bool is_store_file(std::string_view name);

}  // namespace hashgrove
