#include "kernels/tall/tall_card.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <map>
#include <mutex>

#include "cpu/core/hash/secret.h"
#include "cpu/tall/tree_job.h"
#include "kernels/host/cuda_handles.h"
#include "kernels/tall/piece.h"

namespace hashgrove::tall {
namespace {

using namespace std::chrono_literals;
using gpu::check;

constexpr size_t kSlots = 16;
constexpr uint32_t kSlotNodes = 4096;
// What is queued for each thread, in SHA-256 calls: about 10 ms.
constexpr double kQueuedCost = 8000;
constexpr auto kTurn = 100ms;

class TallCard {
 public:
  explicit TallCard(const GpuInfo& device) : multiprocessors_(device.multiprocessors) {
    for (gpu::Stream& stream : streams_) stream = gpu::create_stream();
    for (Slot& slot : slots_) {
      slot.ended = gpu::create_event(cudaEventBlockingSync | cudaEventDisableTiming);
    }
  }

  // Jobs take turns in the order of their arrival.
  void build(TreeJob& job) {
    for (bool more = true; more;) {
      std::unique_lock lock(mutex_);
      const uint64_t ticket = tickets_++;
      next_turn_.wait(lock, [&] { return serving_ == ticket; });
      lock.unlock();
      try {
        more = take_turn(job, ticket);
      } catch (...) {
        end_turn();
        throw;
      }
      end_turn();
    }
  }

 private:
  struct Slot {
    gpu::Event ended;
    NodeRange nodes;
  };

  uint8_t* output(size_t slot) const {
    return pinned_.get() + sizeof(TreeSecret) + slot * kSlotNodes * kMaxN;
  }

  // True if it gave way before the job's end.
  bool take_turn(TreeJob& job, uint64_t ticket) {
    const Tree& tree = job.tree();
    std::memcpy(pinned_.get(), &tree.secret, sizeof(TreeSecret));
    check(cudaMemcpyAsync(secret_.get(), pinned_.get(), sizeof(TreeSecret), cudaMemcpyHostToDevice,
                          streams_[0].get()));
    check(cudaStreamSynchronize(streams_[0].get()));

    Piece piece{tree.known, reinterpret_cast<const TreeSecret*>(secret_.get()), job.nodes()};
    piece.backwards = job.is_second_pass();
    const size_t streams = streams_for(tree.kind);
    const uint32_t most =
        std::min(kSlotNodes, multiprocessors_ * block_threads(tree.kind) >> piece.warp_levels());
    const double thread_cost = job.node_cost() / (1U << piece.warp_levels());
    const auto depth = static_cast<size_t>(
        std::clamp<double>(kQueuedCost / thread_cost, 2.0 * static_cast<double>(streams), kSlots));
    const Clock::time_point deadline = Clock::now() + kTurn;
    size_t launched = 0;
    size_t collected = 0;
    bool give_way = false;
    while (!give_way && (piece.nodes = job.take(most)).count != 0) {
      const size_t slot = launched % kSlots;
      cudaStream_t stream = streams_[launched++ % streams].get();
      piece.out = reinterpret_cast<uint32_t*>(output(slot));
      // The last piece is spread over all the multiprocessors too.
      piece.threads_in_block = ((piece.threads() - 1) / (32 * multiprocessors_) + 1) * 32;
      slots_[slot].nodes = piece.nodes;
      const auto launch =
          tree.family == Family::sha2 ? launch_piece<Family::sha2> : launch_piece<Family::shake>;
      launch(tree, piece, stream);
      check(cudaGetLastError());
      check(cudaEventRecord(slots_[slot].ended.get(), stream));
      if (launched - collected == depth) collect(job, collected++ % kSlots);
      give_way = tickets_ != ticket + 1 && Clock::now() > deadline;
    }
    while (collected != launched) collect(job, collected++ % kSlots);
    return give_way;
  }

  void collect(TreeJob& job, size_t slot) {
    const NodeRange& nodes = slots_[slot].nodes;
    check(cudaEventSynchronize(slots_[slot].ended.get()));
    std::memcpy(job.place_of(nodes), output(slot), size_t{nodes.count} * job.tree().n);
    job.count_done(nodes);
  }

  // After a failure there may be pieces still running, and these calls may fail too.
  void end_turn() noexcept {
    for (const gpu::Stream& stream : streams_) cudaStreamSynchronize(stream.get());
    wipe(pinned_.get(), sizeof(TreeSecret));
    cudaMemsetAsync(secret_.get(), 0, sizeof(TreeSecret), streams_[0].get());
    cudaGetLastError();
    const std::lock_guard lock(mutex_);
    ++serving_;
    next_turn_.notify_all();
  }

  const uint32_t multiprocessors_;
  const gpu::DeviceMemory secret_ = gpu::allocate_device(sizeof(TreeSecret));
  const gpu::PinnedMemory pinned_ =
      gpu::allocate_pinned(sizeof(TreeSecret) + kSlots * kSlotNodes * kMaxN);
  gpu::Stream streams_[kMaxStreams];
  Slot slots_[kSlots];
  std::mutex mutex_;
  std::condition_variable next_turn_;
  std::atomic<uint64_t> tickets_{0};
  uint64_t serving_ = 0;
};

// A card holds 2 MiB and no secret, and stays for as long as CUDA's context does.
TallCard& card_for(const GpuInfo& device) {
  static std::mutex mutex;
  static auto* const cards = new std::map<int, TallCard>;
  const std::lock_guard lock(mutex);
  return cards->try_emplace(device.number, device).first->second;
}

}  // namespace

GpuProblem build_on_card(const GpuInfo& device, TreeJob& job) noexcept {
  return gpu::guarded([&]() -> GpuProblem {
    check(cudaSetDevice(device.number));
    card_for(device).build(job);
    return {};
  });
}

}  // namespace hashgrove::tall
