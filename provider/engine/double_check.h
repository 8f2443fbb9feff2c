// fault_check: a result is computed twice, and released only if both agree. A signature with a
// wrong tree still verifies, so verifying it would prove nothing.
#pragma once

#include <atomic>
#include <vector>

#include "provider/engine/task.h"

namespace hashgrove {

// Lives on the heap, and deletes itself when it completes the original task.
class DoubleCheck {
 public:
  explicit DoubleCheck(Task& original);
  ~DoubleCheck() { wipe(bodies_.data(), bodies_.size()); }

  Task& replica(size_t index) { return replicas_[index]; }

 private:
  static void replica_complete(Job& task) noexcept;
  void release();

  Task& original_;
  Task replicas_[2];
  std::vector<uint8_t> bodies_;
  std::atomic<int> running_{2};
};

}  // namespace hashgrove
