// Which known-answer tests the CPU has passed, so that a process pays only for the code it uses.
#pragma once

#include "cpu/core/contract/self_test.h"
#include "cpu/slh_dsa/hasher.h"

namespace hashgrove::cpu {

class SelfTests {
 public:
  // Tests the code that such a job runs, unless that has been done. Throws only bad_alloc.
  bool pass(const Context& context, Operation operation);

 private:
  std::atomic<bool> passed_[kSuiteCount][2][2] = {};  // by whether tall, and whether masked
};

}  // namespace hashgrove::cpu
