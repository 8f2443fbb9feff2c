#include "cpu/tall/stored_tree.h"

#include <algorithm>
#include <cstring>

namespace hashgrove::tall {
namespace {

constexpr uint32_t kLevelsApart = 4;

// Every stored tree depends on this table, so no row may ever change. Its levels leave a signature
// about half a millisecond of work below them. All other sets start at level 4, where the tallest
// tree takes 68 MiB.
constexpr uint32_t kUsualLowestLevel = 4;
constexpr struct {
  TreeKind kind;
  Family family;
  uint32_t n, lg_w;
  uint32_t level;
} kLowestLevels[] = {
    {TreeKind::wots, Family::sha2, 16, 2, 7},   // SLH-DSA-SHA2-128-24
    {TreeKind::wots, Family::sha2, 24, 3, 6},   // SLH-DSA-SHA2-192-24
    {TreeKind::wots, Family::sha2, 32, 2, 5},   // SLH-DSA-SHA2-256-24
    {TreeKind::wots, Family::shake, 16, 2, 5},  // SLH-DSA-SHAKE-128-24
    {TreeKind::lms, Family::sha2, 32, 1, 5},    // LMOTS_SHA256_N32_W1
    {TreeKind::lms, Family::sha2, 32, 2, 6},    // LMOTS_SHA256_N32_W2
    {TreeKind::lms, Family::sha2, 32, 4, 5},    // LMOTS_SHA256_N32_W4
    {TreeKind::lms, Family::sha2, 24, 1, 6},    // LMOTS_SHA256_N24_W1
    {TreeKind::lms, Family::sha2, 24, 2, 6},    // LMOTS_SHA256_N24_W2
    {TreeKind::lms, Family::sha2, 24, 4, 5},    // LMOTS_SHA256_N24_W4
};

uint32_t lowest_level(const Tree& tree) {
  uint32_t level = kUsualLowestLevel;
  for (const auto& row : kLowestLevels) {
    if (row.kind == tree.kind && row.family == tree.family && row.n == tree.n &&
        1U << row.lg_w == tree.known.steps + 1)
      level = row.level;
  }
  return std::min(level, tree.known.height - 1);
}

}  // namespace

StoredTree::StoredTree(const CpuTree& cpu)
    : cpu_(cpu), n_(cpu.tree().n), height_(cpu.tree().known.height) {
  for (uint32_t stored = lowest_level(cpu.tree()); stored < height_; stored += kLevelsApart) {
    levels_.push_back(stored);
  }
}

size_t StoredTree::offset(size_t row) const {
  size_t nodes = 0;
  for (size_t below = 0; below < row; ++below) nodes += whole(below).count;
  return nodes * n_;
}

StoredTree::Contents StoredTree::build(const BuildNodes& build_nodes) const {
  Contents contents{std::vector<uint8_t>(bytes()), {}};
  build_nodes(cpu_.tree(), whole(0), contents.nodes.data());
  complete(contents);
  return contents;
}

// Makes all the rest from the lowest row.
void StoredTree::complete(Contents& contents) const {
  contents.root.resize(n_);
  for (size_t row = 1; row <= levels_.size(); ++row) {
    cpu_.parents(whole(row), level(row) - level(row - 1), &contents.nodes[offset(row - 1)],
                 row < levels_.size() ? &contents.nodes[offset(row)] : contents.root.data());
  }
}

StoredTree::Contents StoredTree::repair(const ReadNodes& read, Bytes root,
                                        const BuildNodes& build_nodes) const {
  const auto sound = [&](const Contents& contents) {
    return std::equal(root.begin(), root.end(), contents.root.begin());
  };
  if (Contents contents{std::vector<uint8_t>(bytes()), {}};
      read(0, Output(contents.nodes).first(offset(1)))) {
    complete(contents);
    if (sound(contents)) return contents;
    std::vector<uint8_t> above(whole(1).count * n_);
    if (levels_.size() > 1 && read(offset(1), above)) {
      const auto damaged = [&](uint32_t i) {
        return i < whole(1).count &&
               std::memcmp(&above[i * n_], &contents.nodes[offset(1) + i * n_], n_) != 0;
      };
      for (uint32_t first = 0, end = 0; first < whole(1).count; first = ++end) {
        while (damaged(end)) ++end;
        if (end == first) continue;
        const NodeRange run{level(0), first << kLevelsApart, (end - first) << kLevelsApart};
        build_nodes(cpu_.tree(), run, &contents.nodes[run.first * n_]);
      }
      complete(contents);
      if (sound(contents)) return contents;
    }
  }
  return build(build_nodes);
}

std::vector<uint8_t> StoredTree::find_paths(uint32_t first_leaf, const ReadNodes& read,
                                            Bytes root) const {
  const size_t path_bytes = height_ * n_;
  std::vector<uint8_t> upper(path_bytes);
  std::vector<std::vector<uint8_t>> groups(levels_.size());
  std::vector<CpuTree::Stage> stages;
  std::vector<uint8_t> expected;  // each stage's root, as the next stage has it
  for (size_t row = 0; row < groups.size(); ++row) {
    const uint32_t levels = level(row + 1) - level(row);
    groups[row].resize(n_ << levels);
    stages.push_back({first_leaf, level(row), levels, groups[row], upper});
    const size_t first = first_leaf >> level(row + 1) << levels;
    if (!read(offset(row) + first * n_, groups[row])) return {};
    const uint8_t* own = &groups[row][((first_leaf >> level(row)) - first) * n_];
    expected.insert(expected.end(), own, own + n_);
  }
  expected.insert(expected.end(), root.begin(), root.end());
  const uint32_t leaves = leaves_together();
  std::vector<uint8_t> rows((2 * leaves - 1) * n_);
  cpu_.subtree({0, first_leaf, leaves}, rows.data());
  cpu_.climb(stages);
  std::vector<uint8_t> found(rows.end() - static_cast<ptrdiff_t>(n_), rows.end());
  for (const std::vector<uint8_t>& group : groups)
    found.insert(found.end(), group.data(), group.data() + n_);
  if (found != expected) return {};

  std::vector<uint8_t> paths;
  paths.reserve(leaves * path_bytes);
  for (uint32_t leaf = 0; leaf < leaves; ++leaf) {
    for (uint32_t up = 0, row = 0; up < level(0); row += leaves >> up++)
      std::copy_n(&rows[(row + ((leaf >> up) ^ 1)) * n_], n_, &upper[up * n_]);
    paths.insert(paths.end(), upper.begin(), upper.end());
  }
  return paths;
}

void find_fors_paths(const CpuTree& cpu, std::span<const uint32_t> leaves,
                     const BuildNodes& build_nodes, const std::function<Output(uint32_t)>& paths) {
  const Tree& tree = cpu.tree();
  const uint32_t height = tree.known.height;
  const uint32_t middle = std::min((height + 1) / 2, kMaxBuiltLevel);
  const auto count = static_cast<uint32_t>(leaves.size());
  const size_t lower_bytes = size_t{tree.n} << middle;
  const size_t upper_bytes = size_t{tree.n} << (height - middle);
  std::vector<uint8_t> lower(count * lower_bytes);
  std::vector<uint8_t> upper(count * upper_bytes);
  build_nodes(tree, {middle, 0, count << (height - middle)}, upper.data());
  std::vector<CpuTree::Stage> stages;
  for (uint32_t i = 0; i < count; ++i) {
    stages.push_back({leaves[i], 0, middle, {&lower[i * lower_bytes], lower_bytes}, paths(i)});
    stages.push_back(
        {leaves[i], middle, height - middle, {&upper[i * upper_bytes], upper_bytes}, paths(i)});
  }
  cpu.climb(stages);
}

}  // namespace hashgrove::tall
