// What each function of hashgrove.h does at the edge: failures become results and text.
#pragma once

#include "cpu/threads/large_stack.h"
#include "provider/api/hashgrove.h"
#include "provider/base/attempt.h"
#include "provider/base/no_cancellation.h"
#include "provider/keys/key_file.h"
#include "provider/signing/runtime.h"

struct hashgrove_engine {
  hashgrove::Runtime runtime;
};

struct hashgrove_key {
  hashgrove::Key key;
  std::string name;
  size_t signature_bytes;
};

namespace hashgrove::api {

struct Outcome {
  hashgrove_result result = HASHGROVE_OK;
  std::array<char, 512> text{};

  Outcome() = default;
  Outcome(hashgrove_result code, const char* cause, const char* detail) noexcept;
  Outcome(Reason reason, const char* detail) noexcept;
};

// Keeps the text for hashgrove_last_error(), and returns the result.
hashgrove_result report(const Outcome& outcome) noexcept;

// Runs a body that returns nothing or an Outcome, whatever the caller's stack.
template <class Body>
hashgrove_result guarded(const Body& body) noexcept {
  const NoCancellation no_cancellation;
  Outcome outcome;
  attempt(
      [&] {
        cpu::on_large_stack([&] {
          if constexpr (std::is_void_v<decltype(body())>) {
            body();
          } else {
            outcome = body();
          }
        });
      },
      [&](Reason reason, const char* detail) {
        outcome = {reason, detail};
      });
  return report(outcome);
}

inline void expect(bool condition, const char* problem) {
  if (!condition) throw Error(Reason::invalid_parameter, problem);
}

// Null for an unknown set.
inline const Params* lookup(hashgrove_set set) {
  return static_cast<unsigned>(set) < kSetCount ? &kSets[set] : nullptr;
}

// Publishes the share that is done. False once the caller wants to stop.
bool keep_going(hashgrove_watch* watch, double done) noexcept;

}  // namespace hashgrove::api
