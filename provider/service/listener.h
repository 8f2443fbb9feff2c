// A socket on which the service accepts clients.
#pragma once

#include <sys/stat.h>

#include <string>

#include "provider/base/handles.h"

namespace hashgrove::service {

class Listener {
 public:
  // On a path, or on `@name`. A path's mode keeps others out unless it is `open_to_others`.
  Listener(const std::string& name, bool open_to_others);
  // One that is listening already. It is left in place.
  explicit Listener(Descriptor socket);
  Listener(Listener&& other) noexcept = default;
  Listener& operator=(Listener&&) = delete;
  ~Listener();

  int descriptor() const { return socket_.get(); }

 private:
  Descriptor socket_;
  std::string path_;  // to remove at the end, if it still names `file_`
  struct stat file_ {};
};

}  // namespace hashgrove::service
