// What one thread brings to the requests that it begins, one after another.
#pragma once

#include "provider/signing/tall_keys.h"

namespace hashgrove {

class Workspace {
 public:
  // Randomness is drawn for that many requests at once. A workspace for several must not outlive
  // the call that made it, or a fork could use the same bytes twice.
  explicit Workspace(Runtime& runtime, size_t requests = 1, TallProgress progress = {});
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  Runtime& runtime() const { return runtime_; }
  JobPreparer& preparer() { return preparer_; }
  // For work that blocks this thread for long.
  const TallProgress& progress() const { return progress_; }
  // Random bytes, valid until the next call.
  Bytes fresh(size_t size);

 private:
  Runtime& runtime_;
  JobPreparer preparer_;
  const size_t requests_;
  const TallProgress progress_;
  std::array<uint8_t, 3 * kMaxN> for_one_;
  std::vector<uint8_t> for_many_;
  std::span<uint8_t> random_;
  size_t used_ = 0;
};

}  // namespace hashgrove
