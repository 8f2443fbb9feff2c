// Has the CPU or the GPUs build tall trees, as the settings say. The GPUs start apart from the
// FIPS 205 back end, whose cache and buffers a tall tree does not need.
#pragma once

#include <functional>
#include <memory>

#include "cpu/cpu_backend.h"
#include "cpu/tall/tree.h"
#include "provider/engine/counters.h"
#include "provider/engine/gpu_launcher.h"

namespace hashgrove {

namespace tall {
class CpuTree;
}

class TallBuilder {
 public:
  // Starts nothing. All must outlive it.
  TallBuilder(const Settings& settings, cpu::CpuBackend& cpu, const GpuLauncher& gpu,
              Counters& counters);
  ~TallBuilder();

  // The tree's CPU kernel, which has passed its self-test.
  tall::CpuTree on_cpu(const tall::Tree& tree);

  // Returns who did it, or throws Error. `report` is called on this thread as soon as a card has
  // the work, and some ten times a second. It may throw to end the work.
  using Report = std::function<void(double done)>;
  Place build(const tall::Tree& tree, tall::NodeRange nodes, uint8_t* out, const Report& report,
              bool second_pass = false);
  // After two passes on the GPUs have differed.
  void count_gpu_mismatch();

 private:
  struct State;
  bool wants_gpu(const tall::Tree& tree, tall::NodeRange nodes);

  const Settings& settings_;
  cpu::CpuBackend& cpu_;
  const GpuLauncher& gpu_;
  Counters& counters_;
  const std::unique_ptr<State> state_;
};

}  // namespace hashgrove
