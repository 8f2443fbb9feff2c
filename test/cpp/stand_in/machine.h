// The pretended cards, which a test sets up and watches through the module's symbol.
#pragma once

#include <atomic>
#include <cstdint>

#include "cpu/core/contract/job.h"

namespace hashgrove::stand_in {

// One flipped bit: in a batch's first or last copy as it is read, or in a result on the bus.
enum class Fault : uint8_t { seed, digest, body, reported_root };

struct Card {
  std::atomic<size_t> memory{size_t{4} << 30};
  std::atomic<bool> answers{true};
  std::atomic<bool> taken{false};            // by another process
  std::atomic<bool> launches_fail{false};    // those of real jobs, and not of self-tests
  std::atomic<uint32_t> miscounts_from{99};  // its signatures are wrong with trees of this height
  std::atomic<bool> miscounts_tall{false};
  std::atomic<Fault> fault{};
  std::atomic<Operation> faults_in{};  // filling the cache counts as key generation
  std::atomic<int> faults_left{0};
  std::atomic<int> tall_faults_left{0};  // each in a piece that is built backwards

  std::atomic<size_t> used{0};
  std::atomic<uint64_t> jobs{0};  // real ones
  std::atomic<uint64_t> checked_jobs{0};
  std::atomic<uint64_t> express_jobs{0};
  std::atomic<uint64_t> tall_nodes{0};

  void plan(Fault kind, Operation operation, int times = 1) {
    fault = kind;
    faults_in = operation;
    faults_left = times;
  }
};

struct Machine {
  static constexpr const char* kSymbol = "hashgrove_stand_in";

  std::atomic<int> card_count{1};
  std::atomic<int> multiprocessors{4};
  Card cards[3];
  std::atomic<bool> can_pin{true};
  std::atomic<bool> driver_hangs{false};  // as it starts
  std::atomic<bool> driver_was_asked{false};
  std::atomic<bool> booting{false};
  std::atomic<bool> tall_pieces_hang{false};

  // While this names their operation, batches stop on the card, and each needs a permit to go on.
  std::atomic<int> gated{-1};
  std::atomic<int> permits{0};
  std::atomic<uint64_t> batches_at_gate{0};  // in all
  std::atomic<uint32_t> last_size_at_gate{0};

  // Each flips one bit of a root, once: of a top tree that is built, or of a lower one in the
  // cache.
  std::atomic<bool> spoil_top_root{false};
  std::atomic<bool> spoil_cached_root{false};

  std::atomic<int> graphs{0};  // that are instantiated

  // Calls on a thread that is not the back end's, and uses of a stream with another card current.
  std::atomic<uint64_t> misplaced_calls{0};

  void gate(Operation operation) { gated = static_cast<int>(operation); }
  void open_gate() { gated = -1; }
};

}  // namespace hashgrove::stand_in

extern "C" [[gnu::visibility("default")]] hashgrove::stand_in::Machine hashgrove_stand_in;
