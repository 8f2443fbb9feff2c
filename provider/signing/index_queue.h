// Threads that want indices of one key at the same time get them with one write to the store.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>

#include "provider/base/error.h"
#include "provider/store/key_store.h"

namespace hashgrove {

class IndexQueue {
 public:
  // As KeyStore::take_indices(). `wanted` is asked on the calling thread alone.
  std::vector<uint64_t> take(const KeyStore& store, const KeyRecord& key, Demand demand,
                             const StillWanted& wanted);

 private:
  struct Ticket {
    const KeyId key;
    const Demand demand;
    bool is_writing = false;
    bool goes_alone = false;  // since the key has too few for all
    std::atomic<bool> has_left{false};
    std::vector<uint64_t> indices = {};
    std::optional<std::pair<Reason, std::string>> failure = {};

    bool is_served() const { return failure || !indices.empty(); }
  };
  using Tickets = std::list<std::shared_ptr<Ticket>>;

  void write(std::unique_lock<std::mutex>& lock, const KeyStore& store, const KeyRecord& key,
             Ticket& own, const StillWanted& wanted);

  std::mutex mutex_;
  std::condition_variable written_;
  Tickets tickets_;
};

}  // namespace hashgrove
