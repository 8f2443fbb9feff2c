// A descriptor that one thread makes readable to wake another.
#pragma once

#include <sys/eventfd.h>

#include "cpu/core/contract/kept_descriptor.h"
#include "provider/base/error.h"

namespace hashgrove {

class Wakeup {
 public:
  Wakeup() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!descriptor_) throw_system_error("creating a wait descriptor");
  }

  int descriptor() const { return descriptor_.number(); }
  void signal() const noexcept { eventfd_write(descriptor_.get(), 1); }
  void clear() const noexcept {
    eventfd_t count = 0;
    eventfd_read(descriptor_.get(), &count);
  }

 private:
  KeptDescriptor descriptor_;
};

}  // namespace hashgrove
