// flock(), for a scope.
#pragma once

#include <functional>
#include <string>

#include "provider/base/handles.h"

namespace hashgrove {

// Asked some ten times a second while a call waits for a lock. False ends it as cancelled.
using StillWanted = std::function<bool()>;

class FileLock {
 public:
  // A long wait is reported, by the name of `what` is locked.
  FileLock(const Descriptor& file, int operation, const std::string& what,
           const StillWanted& wanted);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  // False only if LOCK_NB was asked for.
  bool held() const { return held_; }

 private:
  int file_;
  bool held_ = false;
};

}  // namespace hashgrove
