// Room for the chains of a signature's signing leaves, so that signing needs no more hashing.
#pragma once

#include <memory>

#include "cpu/slh_dsa/wots.h"

namespace hashgrove::cpu {

// One block serves both computations of a checked signature: glibc would give two such blocks back
// to the kernel after each signature, and fault their pages in again for the next.
class Traces {
 public:
  // For that many forests, of up to `trees` each.
  Traces(const Context& context, size_t forests, size_t trees)
      : task_rows_(context.params.tree_height <= kMaxHeight && context.masks == nullptr
                       ? wots_trace_rows(context.params)
                       : 0),
        memory_(
            std::make_unique_for_overwrite<uint8_t[]>((forests * rows(trees) + 1) * sizeof(Row))),
        first_(reinterpret_cast<Row*>(
            &memory_[-reinterpret_cast<uintptr_t>(memory_.get()) % alignof(Row)])) {}
  Traces(const Traces&) = delete;
  Traces& operator=(const Traces&) = delete;
  ~Traces() { wipe(first_, taken_ * sizeof(Row)); }

  // Empty where signatures are not traced.
  std::span<Row> take(size_t trees) {
    taken_ += rows(trees);
    return {first_ + taken_ - rows(trees), rows(trees)};
  }

 private:
  // Above this height a signing leaf is so small a part of its tree that a trace saves nothing.
  static constexpr uint32_t kMaxHeight = 4;

  size_t rows(size_t trees) const { return (trees + kLanes - 1) / kLanes * task_rows_; }

  size_t task_rows_;
  // Aligned by hand: glibc leaves a sliver beside each aligned block, and once a host's small
  // objects lie in those, the freed blocks are too short to be used again.
  std::unique_ptr<uint8_t[]> memory_;
  Row* first_;
  size_t taken_ = 0;
};

}  // namespace hashgrove::cpu
