// The memory that clients' jobs and answers take, by purpose and in all.
#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace hashgrove::service {

// One session's, for one purpose.
struct MemoryAccount {
  std::atomic<size_t>& all_sessions;
  std::atomic<size_t>& users_sessions;
  size_t bytes = 0;
};

// Counts bytes for as long as it lives.
class Charge {
 public:
  Charge(MemoryAccount& account, size_t bytes) : account_(&account), bytes_(bytes) {
    account.bytes += bytes;
    account.all_sessions += bytes;
    account.users_sessions += bytes;
  }
  Charge(Charge&& other) noexcept
      : account_(other.account_), bytes_(std::exchange(other.bytes_, 0)) {}
  Charge& operator=(Charge&& other) noexcept {
    std::swap(account_, other.account_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() {
    if (bytes_ == 0) return;
    account_->bytes -= bytes_;
    account_->all_sessions -= bytes_;
    account_->users_sessions -= bytes_;
  }

 private:
  MemoryAccount* account_;
  size_t bytes_;
};

}  // namespace hashgrove::service
