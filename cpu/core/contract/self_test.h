// The known-answer test that a back end passes before its first real job.
#pragma once

#include <functional>

#include "cpu/core/contract/job.h"

namespace hashgrove {

struct SelfTestResult {
  Status status;
  const char* reason;
};

inline constexpr const char* kSelfTestFailed =
    "it failed its known-answer test and is out of service";

// Makes a key, signs and verifies with one suite's hashes, in a hypertree of toy size. A wrong
// answer gives Status::unavailable with kSelfTestFailed.
SelfTestResult self_test(uint32_t suite, const std::function<void(Jobs)>& submit);

}  // namespace hashgrove
