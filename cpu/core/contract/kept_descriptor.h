// A descriptor that stays open while the host runs. Daemons close all descriptors and open their
// own under the same numbers, so each use first checks that this one is still ours.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <utility>

namespace hashgrove {

class KeptDescriptor {
 public:
  KeptDescriptor() = default;
  // Takes one that was just opened, or -1.
  explicit KeptDescriptor(int number) noexcept : number_(number) {
    if (number < 0) return;
    // All eventfds share one inode, so each also gets a mark: the signal that O_ASYNC would send,
    // which is never set. Successive holders of one number get different marks.
    static std::atomic<unsigned> uses[1024];
    fcntl(number, F_SETSIG, 64 - static_cast<int>(uses[number % 1024]++ % 64));
    identity_ = identify(number);
  }
  KeptDescriptor(KeptDescriptor&& other) noexcept { *this = std::move(other); }
  KeptDescriptor& operator=(KeptDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    std::swap(identity_, other.identity_);
    return *this;
  }
  ~KeptDescriptor() {
    if (get() >= 0) close(number_);
  }

  // -1 once it is no longer ours, which makes any system call fail.
  int get() const noexcept { return number_ >= 0 && identify(number_) == identity_ ? number_ : -1; }
  // Unchecked, and so only to wait on.
  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  struct Identity {
    dev_t device = 0;
    ino_t inode = 0;
    int mark = 0;
    bool operator==(const Identity&) const = default;
  };

  static Identity identify(int number) {
    struct stat status {};
    if (fstat(number, &status) != 0) return {};
    return {status.st_dev, status.st_ino, S_ISSOCK(status.st_mode) ? 0 : fcntl(number, F_GETSIG)};
  }

  int number_ = -1;
  Identity identity_;
};

}  // namespace hashgrove
