// A key store's folder, opened for one operation: its lock, and files that change whole or not at
// all. The folder may be another user's while root works in it, so no link in it is followed.
#pragma once

#include <csignal>
#include <functional>

#include "provider/base/error.h"
#include "provider/store/file_lock.h"
#include "provider/store/records.h"

namespace hashgrove {

class StoreFolder {
 public:
  enum class Absent : uint8_t { refuse, accept, create };
  // Throws if it is not a store that this user and this release can use.
  StoreFolder(std::string path, Absent absent, StillWanted wanted = {});

  const std::string& path() const { return path_; }
  const Descriptor& descriptor() const { return folder_; }
  uid_t owner() const { return owner_; }
  const StillWanted& wanted() const { return wanted_; }
  // Gives a new file or folder this mode, and the store's owner.
  bool make_private(const Descriptor& file, mode_t mode) const;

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

  // The sole right to change the folder, which becomes one of today's version. Signals to end the
  // process wait until it is over.
  class Change {
   public:
    explicit Change(const StoreFolder& folder);
    Change(const Change&) = delete;
    Change& operator=(const Change&) = delete;

    enum class Sync : uint8_t { no, yes };
    void put(const std::string& name, Bytes contents, Sync sync = Sync::yes) const;
    void put(const std::string& name, const std::function<void(const Descriptor&)>& fill,
             Sync sync = Sync::yes) const;
    void remove(const std::string& name) const;
    // Makes the puts and removals so far durable.
    void commit() const;

   private:
    const StoreFolder& folder_;
    struct SignalsWait {
      SignalsWait();
      ~SignalsWait();
      sigset_t before{};
    };

    FileLock lock_;
    SignalsWait signals_;
  };

 private:
  SecureBytes read_all(const Descriptor& file, const std::string& name) const;
  void initialize() const;

  std::string path_;
  StillWanted wanted_;
  Descriptor folder_;
  bool is_old_ = false;
  uid_t owner_ = 0;
  gid_t group_ = 0;
};

inline std::string key_file(const KeyId& id) { return to_hex(id) + ".key"; }
inline std::string count_file(const KeyId& id) { return to_hex(id) + ".count"; }
inline std::string nodes_file(const KeyId& id) { return to_hex(id) + ".nodes"; }
inline constexpr const char* kSealFile = "seal";
bool is_store_file(std::string_view name);

// What a folder has. `path` is for errors.
std::vector<std::string> names_in(const Descriptor& folder, const std::string& path);

// Empty if the file is missing or damaged.
template <class Read>
auto if_sound(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error& error) {
    if (error.reason() != Reason::bad_key_store && error.reason() != Reason::unknown_key) throw;
    return std::nullopt;
  }
}

}  // namespace hashgrove
