// A second record of what must never go back: counts, denials and deletions. It lies beside the
// store, where a restore of the store does not reach. Each fact is the name of an empty file, since
// unpacking an archive adds names and removes none. It has the store's log too.
#pragma once

#include "provider/base/line_log.h"
#include "provider/store/store_folder.h"

namespace hashgrove {

class Witness {
 public:
  // The store's own. Unless `create` is set there may be none, which then knows nothing.
  static Witness of(const StoreFolder& store, bool create);
  // There is none unless the folder is there and is the store's owner's.
  static Witness at(const StoreFolder& store, const std::string& path);
  // The places where a store's own may be, in the order of choice.
  static std::array<std::string, 2> places_for(const std::string& store);

  explicit operator bool() const { return static_cast<bool>(folder_); }
  const std::string& path() const { return path_; }

  // The facts about one count or key are a folder. Closed if it is absent and not to be made.
  Descriptor subject(const std::string& name, bool create) const;
  Descriptor new_file(const Descriptor& subject, const std::string& name) const;
  // Makes the subject's names durable.
  void commit(const Descriptor& subject) const;
  [[noreturn]] void fail() const { throw_system_error("writing in " + path_); }

  // Appends a line to the log, and syncs it.
  void log(const std::string& line) const;
  // Before many indices are taken, which a log that fails would all waste.
  void make_room_in_log(size_t lines) const;

 private:
  LineLog open_log() const;
  Witness(const StoreFolder& store, std::string path, Descriptor folder)
      : store_(&store), path_(std::move(path)), folder_(std::move(folder)) {}

  const StoreFolder* store_;
  std::string path_;
  Descriptor folder_;
};

}  // namespace hashgrove
