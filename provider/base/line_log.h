// A log that has only whole lines.
#pragma once

#include <string>

#include "provider/base/handles.h"

namespace hashgrove {

class LineLog {
 public:
  // A file must be open to read and to append, with no other writer. What a crash has left of its
  // last line is cut off. `name` is for errors.
  LineLog(Descriptor file, std::string name);

  int descriptor() const { return file_.get(); }
  // Adds the line's end. If it throws, the file is as it was.
  void append(std::string line) const;
  void sync() const;
  // Throws if the disk has no room for so many lines.
  void make_room(size_t lines) const;

 private:
  Descriptor file_;
  std::string name_;
};

// In UTC, to the microsecond.
std::string time_for_log();

}  // namespace hashgrove
