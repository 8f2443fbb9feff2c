// The paths that tall keys have used of late, with those of their neighbours. They are public, and
// a signature that takes one is still checked against the root.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "cpu/tall/bytes.h"

namespace hashgrove::tall {

class PathCache {
 public:
  // Whoever finds it empty fills it, while the others wait.
  struct Entry {
    const std::vector<uint8_t> public_key;
    const uint32_t first_leaf;
    std::mutex mutex{};
    std::vector<uint8_t> paths{};  // as StoredTree::find_paths() gives them
  };

  std::shared_ptr<Entry> entry(Bytes public_key, uint32_t first_leaf) {
    const std::lock_guard lock(mutex_);
    for (const std::shared_ptr<Entry>& known : entries_) {
      if (known->first_leaf == first_leaf && std::ranges::equal(known->public_key, public_key))
        return known;
    }
    if (entries_.size() == kMostEntries) entries_.pop_back();
    return entries_.emplace_front(new Entry{{public_key.begin(), public_key.end()}, first_leaf});
  }

 private:
  static constexpr size_t kMostEntries = 128;  // of at most 50 KiB

  std::mutex mutex_;
  std::deque<std::shared_ptr<Entry>> entries_;
};

}  // namespace hashgrove::tall
