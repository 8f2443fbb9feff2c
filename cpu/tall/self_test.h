// A known answer for each kernel, which a back end must give before it builds a key's tree.
#pragma once

#include <functional>

#include "cpu/tall/tree_job.h"

namespace hashgrove::tall {

inline constexpr const char* kSelfTestFailed = "the known-answer test of a tall tree failed";

// Remembers which kernels of one back end have passed.
class SelfTests {
 public:
  // Tests the kernel that would build `tree`, on a few short chains. `build` does a job.
  bool pass(const Tree& tree, const std::function<void(TreeJob&)>& build);

 private:
  std::atomic<uint32_t> passed_{0};
};

}  // namespace hashgrove::tall
