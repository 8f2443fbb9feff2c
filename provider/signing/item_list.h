// Runs any number of jobs in bounded memory: the pool's threads prepare them in chunks, and the
// back end starts on each chunk while the next is being prepared.
#pragma once

#include "provider/signing/runtime.h"

namespace hashgrove {

// Its functions are called on many threads at once, for different items.
class ItemList {
 public:
  ItemList() = default;
  ItemList(const ItemList&) = delete;
  ItemList& operator=(const ItemList&) = delete;
  virtual ~ItemList() = default;

  // How many items one thread prepares in a row, at most kMaxChunkItems.
  static constexpr size_t kMaxChunkItems = 128;
  virtual size_t chunk_items() const { return kMaxChunkItems; }
  // Fresh random bytes that each item needs, at most 3n.
  virtual size_t entropy_bytes() const { return 0; }
  // Returns false if the item is settled without a job. It may throw.
  virtual bool prepare(size_t index, JobPreparer& preparer, const uint8_t* entropy, Task& task) = 0;
  // One of these follows for each other item.
  virtual void complete(size_t index, const Task& task) = 0;
  virtual void reject(size_t index, Reason reason, const char* detail) noexcept = 0;
  // Asked on the calling thread, at least ten times a second, with the share that is done. After
  // false, the items that have not started are rejected as cancelled.
  virtual bool keep_going(double /*done*/) noexcept { return true; }
};

// Either all tasks are for a key that the service holds, or none is. It throws only before it has
// touched an item.
void run_items(Runtime& runtime, const Params& params, Operation operation, size_t count,
               ItemList& items);

}  // namespace hashgrove
