// One operation on a tall key: its counts, its progress, and its second computations.
#pragma once

#include <array>

#include "cpu/tall/stored_tree.h"
#include "provider/engine/engine.h"
#include "provider/signing/tall_keys.h"

namespace hashgrove {

class TallWork {
 public:
  TallWork(Engine& engine, Operation operation, bool checked, const TallProgress& progress);
  TallWork(const TallWork&) = delete;
  TallWork& operator=(const TallWork&) = delete;
  ~TallWork();

  bool checked() const { return checked_; }
  Place complete();

  tall::CpuTree on_cpu(const tall::Tree& tree);
  // Empty for a set that has only the plain code. They have passed its self-test.
  std::optional<cpu::Isa> lanes_for(const TallSet& set);

  // Calls `attempt` again, a few times at most, while it ends in a mismatch. No other error is
  // tried again.
  void with_retries(const std::function<void()>& attempt);
  // In work that only the CPU does. `where` is in static storage.
  [[noreturn]] static void mismatch(const char* where);
  // Between two passes, which a card may have built.
  [[noreturn]] void tree_mismatch() const;
  // For a mismatch that is mended on the spot.
  void count_mismatch(const char* where) { engine_.count_fault(where); }

  // Builds nodes for that one of so many passes. `chore` is done within the first build, where a
  // card would otherwise leave this thread waiting.
  tall::BuildNodes builder(uint32_t pass, uint32_t passes, std::function<void()> chore = nullptr);

  // Returns compute(pass, build_nodes) of the passes 0 and 1, which are equal. Unchecked work has
  // only the first, and leaves the second empty. A pass sets up its own tree, from the seed.
  template <class Compute>
  auto twice(const Compute& compute, std::function<void()> chore = nullptr) {
    const uint32_t passes = checked_ ? 2 : 1;
    report(0);
    auto first = compute(0, builder(0, passes, std::move(chore)));
    auto second = checked_ ? compute(1, builder(1, passes)) : decltype(first){};
    if (checked_ && !(first == second)) tree_mismatch();
    report(1);
    return std::array{std::move(first), std::move(second)};
  }

  // Throws if the caller has lost interest.
  void report(double done) const;

 private:
  Engine& engine_;
  const Operation operation_;
  const bool checked_;
  const TallProgress& progress_;
  Place place_ = Place::cpu;
  bool completed_ = false;
};

}  // namespace hashgrove
