// The nodes of a key's tree that are kept, so that a signature need not build it again.
//
// They are every fourth level from the lowest stored one up, the root left out, each level from
// left to right, and nothing else. A signature makes what lies below from the secret, and reads 16
// nodes of each stored level.
#pragma once

#include <vector>

#include "cpu/tall/cpu_trees.h"

namespace hashgrove::tall {

// Makes nodes from the secret, on whichever back end suits that much work.
using BuildNodes = std::function<void(const Tree&, NodeRange, uint8_t* out)>;
using ReadNodes = std::function<bool(uint64_t offset, Output out)>;

class StoredTree {
 public:
  explicit StoredTree(const CpuTree& cpu);

  size_t bytes() const { return offset(levels_.size()); }

  struct Contents {
    std::vector<uint8_t> nodes;
    std::vector<uint8_t> root;
    bool operator==(const Contents&) const = default;
  };
  Contents build(const BuildNodes& build_nodes) const;
  // Builds again only what is damaged, as far as the level above shows it, and otherwise all. The
  // result has another root only if the secret is not the key's.
  Contents repair(const ReadNodes& read, Bytes root, const BuildNodes& build_nodes) const;

  // The paths of the leaves under one of the lowest stored nodes, one after another. They cost
  // little more than one does, and serve a stateful key's next signatures.
  uint32_t leaves_together() const { return 1U << level(0); }
  // Empty unless what it read leads from those leaves to `root`.
  std::vector<uint8_t> find_paths(uint32_t first_leaf, const ReadNodes& read, Bytes root) const;

 private:
  size_t offset(size_t row) const;
  uint32_t level(size_t row) const { return row < levels_.size() ? levels_[row] : height_; }
  NodeRange whole(size_t row) const { return {level(row), 0, 1U << (height_ - level(row))}; }
  void complete(Contents& contents) const;

  const CpuTree& cpu_;
  const size_t n_;
  const uint32_t height_;
  std::vector<uint32_t> levels_;
};

// Fills the path of each FORS tree's leaf. `paths(tree)` is where it goes.
void find_fors_paths(const CpuTree& cpu, std::span<const uint32_t> leaves,
                     const BuildNodes& build_nodes, const std::function<Output(uint32_t)>& paths);

}  // namespace hashgrove::tall
