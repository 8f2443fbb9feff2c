#include "cpu/tall/cpu_trees.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "cpu/core/contract/fault_injection.h"
#include "cpu/core/contract/threads.h"
#include "cpu/core/hash/secret.h"
#include "cpu/threads/large_stack.h"

namespace hashgrove::tall {
namespace {

using namespace std::chrono_literals;

// A node is spread over 2^4 lanes, so that even one fills the widest vectors.
constexpr uint32_t kSpreadLevels = 4;
constexpr uint32_t kMaxPieceNodes = 16;
constexpr double kPieceCost = 100'000;
constexpr auto kRoundTime = 100ms;
constexpr uint32_t kRoundPiecesPerThread = 512;
static_assert(kMaxBuiltLevel - kSpreadLevels <= 8);

}  // namespace

// The instructions are those that the FIPS 205 code has chosen for the hash that does the most.
const Kernels& choose_kernels(const Tree& tree, const cpu::Isa& isa) {
  const bool sha2 = tree.family == Family::sha2;
  const TreeWork work = tree_work(tree, 1);
  const cpu::UnitPair& units = !sha2                           ? isa.keccak
                               : 3 * work.sha512 > work.sha256 ? isa.sha512
                                                               : isa.sha256;
  using enum cpu::Instructions;
  [[maybe_unused]] const cpu::Instructions chosen = units.bulk->instructions;
  [[maybe_unused]] const cpu::Instructions for_sha256 = isa.sha256.bulk->instructions;
#ifdef __x86_64__
  if (chosen == avx512) return sha2 ? kAvx512Sha2 : kAvx512Shake;
  if (chosen == avx2) return sha2 ? kAvx2Sha2 : kAvx2Shake;
  if (sha2 && for_sha256 == sha_ni) return kShaNiSha2;
#elif defined(__aarch64__)
  if (sha2 && for_sha256 == arm_sha2) return kArmSha2;
  if (!sha2 && chosen == arm_sha3) return kArmShake;
  if (chosen == neon) return sha2 ? kNeonSha2 : kNeonShake;
#endif
  return sha2 ? kPortableSha2 : kPortableShake;
}

[[gnu::noinline]] void wipe_kernel_stack() noexcept {
  unsigned char area[48 << 10];
  wipe(area, sizeof area);
}

CpuTree::CpuTree(const Tree& tree, const cpu::Isa& isa, cpu::ThreadPool& pool)
    : tree_(tree), kernel_(choose_kernels(tree, isa).trees), pool_(pool) {}

// In rounds, because a helper that has given way to other jobs comes back only for a new loop.
void CpuTree::build(TreeJob& job, const std::function<void()>& between) const {
  const auto most =
      static_cast<uint32_t>(std::clamp<double>(kPieceCost / job.node_cost(), 1, kMaxPieceNodes));
  const uint32_t pieces =
      std::min((job.nodes().count + most - 1) / most, kRoundPiecesPerThread * pool_.threads());
  while (!job.complete()) {
    const Clock::time_point deadline = Clock::now() + kRoundTime;
    cpu::on_large_stack([&] {
      pool_.parallel_for(pieces, [&](size_t) {
        if (Clock::now() > deadline) return;
        const NodeRange piece = job.take(most);
        if (piece.count != 0) build_piece(piece, job.place_of(piece));
        job.count_done(piece);
      });
    });
    between();
  }
}

void CpuTree::build_piece(NodeRange piece, uint8_t* out) const noexcept {
  uint8_t nodes[(kMaxPieceNodes << kSpreadLevels) * kMaxN];
  const uint32_t spread = std::min(piece.level, kSpreadLevels);
  const auto below = [&](uint32_t levels) {
    return NodeRange{piece.level - levels, piece.first << levels, piece.count << levels};
  };
  kernel_(tree_, below(spread), piece.level - spread, nullptr, nodes);
  wipe_kernel_stack();
  for (uint32_t levels = spread; levels-- != 0;) kernel_(tree_, below(levels), 1, nodes, nodes);
  const size_t size = size_t{piece.count} * tree_.n;
  declassify(nodes, size);
  fault_point(tree_.kind == TreeKind::fors ? FaultSite::fors : FaultSite::tree, nodes, size);
  std::memcpy(out, nodes, size);
}

void CpuTree::subtree(NodeRange leaves, uint8_t* rows) const {
  cpu::on_large_stack([&] {
    make_leaves(leaves, rows);
    for (NodeRange row = leaves; row.count > 1;) {
      uint8_t* below = std::exchange(rows, rows + size_t{row.count} * tree_.n);
      row = {row.level + 1, row.first / 2, row.count / 2};
      kernel_(tree_, row, 1, below, rows);
    }
  });
}

void CpuTree::make_leaves(NodeRange leaves, uint8_t* out) const noexcept {
  kernel_(tree_, leaves, 0, nullptr, out);
  wipe_kernel_stack();
  declassify(out, size_t{leaves.count} * tree_.n);
}

void CpuTree::parents(NodeRange nodes, uint32_t levels, const uint8_t* sources,
                      uint8_t* out) const {
  constexpr uint32_t kShare = 256;
  cpu::on_large_stack([&] {
    pool_.parallel_for((nodes.count + kShare - 1) / kShare, [&](size_t share) {
      const uint32_t done = static_cast<uint32_t>(share) * kShare;
      const size_t offset = size_t{done} * tree_.n;
      kernel_(tree_, {nodes.level, nodes.first + done, std::min(kShare, nodes.count - done)},
              levels, sources + (offset << levels), out + offset);
    });
  });
}

void CpuTree::climb(std::span<const Stage> stages) const {
  // Other threads are not worth waking for the few hashes of a stored tree's upper stages.
  const size_t helpers = tree_.kind == TreeKind::fors ? SIZE_MAX : 0;
  cpu::on_large_stack([&] {
    pool_.parallel_for(
        stages.size(), [&](size_t i) { climb_stage(stages[i]); }, helpers);
  });
}

void CpuTree::climb_stage(const Stage& stage) const noexcept {
  const uint32_t top = stage.level + stage.levels;
  const auto row = [&](uint32_t level) {
    return NodeRange{level, stage.leaf >> top << (top - level), 1U << (top - level)};
  };
  uint8_t* nodes = stage.nodes.data();
  if (stage.level == 0) make_leaves(row(0), nodes);
  for (uint32_t level = stage.level; level < top; ++level) {
    const size_t sibling = ((stage.leaf >> level) ^ 1) - row(level).first;
    std::memcpy(&stage.path[size_t{level} * tree_.n], nodes + sibling * tree_.n, tree_.n);
    kernel_(tree_, row(level + 1), 1, nodes, nodes);
  }
}

}  // namespace hashgrove::tall
