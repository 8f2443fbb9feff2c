// Who is at the other end of a Unix socket.
#pragma once

#include <sys/types.h>

#include <optional>

namespace hashgrove::protocol {

class Peers {
 public:
  // Reads the user namespace now, so that no file is opened later.
  static Peers of_this_process();

  // Empty if the kernel cannot name the user in this namespace.
  std::optional<uid_t> user_of(int socket) const;
  // The one number that the kernel gives for all such users, unless there are none.
  std::optional<uid_t> unmapped_number() const { return unmapped_number_; }

 private:
  std::optional<uid_t> unmapped_number_;
};

}  // namespace hashgrove::protocol
