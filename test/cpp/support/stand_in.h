// Tests of the CUDA module's host code, on the stand-in for the device.
#pragma once

#include <dlfcn.h>

#include "test/cpp/stand_in/machine.h"
#include "test/cpp/support/support.h"

namespace hashgrove::test {

class OnStandIn : public testing::Test {
 protected:
  static std::string module() { return built_path("test/stand-in-gpu.so"); }

  static Settings stand_in_settings(const char* backend, const NamedValues& more = {}) {
    Settings settings =
        settings_with({{"backend", backend}, {"cuda_module", module()}, {"gpu_cache_mib", "0"}});
    settings.fault_check = false;  // which halves the batches that tests count on
    settings.set_all(more);
    return settings;
  }

  static void start_and_settle(Runtime& runtime) {
    runtime.engine().gpu().start();
    ASSERT_TRUE(eventually([&] { return !runtime.engine().gpu().starting(); }));
  }

  // Each test finds one sound card, and must leave all memory free but the room for a tall tree's
  // secret, which stays with the context.
  void SetUp() override { std::construct_at(&machine_); }
  void TearDown() override {
    EXPECT_EQ(machine_.misplaced_calls, 0U);
    for (const stand_in::Card& card : machine_.cards)
      EXPECT_TRUE(eventually([&] { return card.used <= sizeof(tall::TreeSecret); }));
  }

  stand_in::Machine& machine_ = *static_cast<stand_in::Machine*>(
      dlsym(dlopen(module().c_str(), RTLD_NOW), stand_in::Machine::kSymbol));
};

// With a few jobs and their right results.
class SigningOnStandIn : public OnStandIn {
 protected:
  void expect_signs(Runtime& runtime) {
    expect_same(run_all(runtime, cases_, Operation::sign), expected_);
  }

  Runtime cpu_{settings_with({{"cache_mib", "0"}}), nullptr};
  std::vector<Case> cases_ = random_cases(cpu_, set("SHA2-128f"), 4, 1, 1);
  std::vector<Case> expected_ = run_all(cpu_, cases_, Operation::sign);
};

}  // namespace hashgrove::test
