// What the C++ tests share.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "provider/signing/runtime.h"

namespace hashgrove::test {

using Blob = std::vector<uint8_t>;

std::string sha256_hex(Bytes bytes);
Blob random_bytes(std::mt19937_64& random, size_t size);

// HG_TEST_QUICK=1 leaves out the slowest work, for emulators and sanitizers.
bool quick();
std::string source_path(const std::string& relative);
std::string built_path(const std::string& relative);
std::string vectors_path(const std::string& relative);

const Params& set(const char* name);
std::vector<const Params*> sets_to_test();
Settings settings_with(const NamedValues& values);
// Null if there is a GPU.
const char* gpu_problem();
uint64_t counter(Runtime& runtime, const std::string& name);

// Waits up to 20 seconds.
bool eventually(const std::function<bool()>& condition);

// Whole operations. They throw Error as the front ends would report it.
Blob generate(Runtime& runtime, const Params& params, Bytes seed);
Blob sign(Runtime& runtime, const Params& params, Bytes private_key, const Message& message,
          const uint8_t* entropy = nullptr);
bool verify(Runtime& runtime, const Params& params, Bytes public_key, const Message& message,
            Bytes signature);

// A job at the level of the back-end contract, with a body of its own.
struct Case {
  Task task;
  Blob body;
};
// Signing jobs over `keys` different keys, which `reference` generates.
std::vector<Case> random_cases(Runtime& reference, const Params& params, size_t count, size_t keys,
                               uint64_t seed);
// Submits them all at once, a batch for each run of one set, and waits until they are complete.
void run_cases(std::vector<Case>& cases, Operation operation,
               const std::function<void(Jobs)>& submit);
std::vector<Case> run_all(Runtime& runtime, std::vector<Case> cases, Operation operation);
// Signs them one at a time on each of several threads, as blocking callers do.
std::vector<Case> sign_each(std::span<Runtime* const> one_for_each_thread, std::vector<Case> cases);
void expect_same(const std::vector<Case>& actual, const std::vector<Case>& expected);

template <class Body>
std::string error_of(const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.message();
  }
  return "no error";
}

// Runs a test on each instruction set of this architecture, and on the GPU.
class OnEachBackend : public testing::TestWithParam<std::string> {
 public:
  static std::vector<std::string> names();
  static std::string label(const testing::TestParamInfo<std::string>& info);

 protected:
  void SetUp() override;
  Settings settings(const NamedValues& more = {}) const;
};

#define ON_EACH_BACKEND(Suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(OnEachBackend::names()), \
                           OnEachBackend::label)

#define EXPECT_CONTAINS(text, part) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, part, std::string(text))

}  // namespace hashgrove::test
