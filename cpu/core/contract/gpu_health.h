// What can keep a GPU from working, and the one record of the cards that are lost.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "cpu/core/contract/threads.h"

namespace hashgrove {

// Its kind decides what happens. Its text, in static storage, is only for people.
struct GpuProblem {
  enum class Kind : uint8_t {
    none,
    shortage,  // it may pass, so whatever it stopped is tried again
    stopped,   // the back end or the process is ending, and no card is to blame
    lasting,
  };

  Kind kind = Kind::none;
  const char* text = nullptr;

  // No problem if the text is null.
  static constexpr GpuProblem lasting(const char* text) {
    return {text != nullptr ? Kind::lasting : Kind::none, text};
  }
  explicit operator bool() const { return kind != Kind::none; }
  bool is_shortage() const { return kind == Kind::shortage; }
  bool is_lasting() const { return kind == Kind::lasting; }
};

inline constexpr GpuProblem kGpuStopped{GpuProblem::Kind::stopped, "the GPU back end has stopped"};
inline constexpr GpuProblem kGpuOutOfMemory{GpuProblem::Kind::shortage, "the GPU is out of memory"};
inline constexpr GpuProblem kGpuTaken{GpuProblem::Kind::shortage,
                                      "another process has the GPU to itself"};
inline constexpr GpuProblem kGpuNotReady{GpuProblem::Kind::shortage,
                                         "the NVIDIA driver is still starting"};
inline constexpr GpuProblem kNoRoomForGpu{GpuProblem::Kind::shortage,
                                          "no memory or no thread for the GPU back end"};

inline constexpr GpuProblem kKeepsMismatching =
    GpuProblem::lasting("its two computations of one result keep differing");

inline constexpr size_t kMaxGpus = 64;

// FIPS 205 and tall trees share it: a card that fails one of them does no more work for either.
class CardHealth {
 public:
  GpuProblem problem() const { return GpuProblem::lasting(lost_); }
  // For good. True if the card was in service until now.
  bool lose(const char* reason) {
    const char* none = nullptr;
    return lost_.compare_exchange_strong(none, reason);
  }
  // For each batch in which the copies of a checked job differ. True if the card is to be lost for
  // it: at the third, unless an hour without one lay between.
  bool count_mismatch(Clock::time_point now = Clock::now()) {
    if (now - last_mismatch_.exchange(now) >= kForgivenAfter) mismatches_ = 0;
    return ++mismatches_ >= kMostMismatches;
  }

 private:
  static constexpr uint32_t kMostMismatches = 3;
  static constexpr std::chrono::hours kForgivenAfter{1};

  std::atomic<const char*> lost_{nullptr};
  std::atomic<uint32_t> mismatches_{0};
  std::atomic<Clock::time_point> last_mismatch_{};
};

// By the cards' numbers.
using GpuHealth = std::array<CardHealth, kMaxGpus>;

// When to try again after a shortage. A failed try can take a good part of a second.
class Backoff {
 public:
  bool is_over() const { return delay_ == Clock::duration{} || Clock::now() >= end_; }
  void reset() { delay_ = {}; }
  void lengthen() {
    delay_ = std::clamp<Clock::duration>(2 * delay_, kShortest, kLongest);
    end_ = Clock::now() + delay_;
  }

 private:
  static constexpr std::chrono::milliseconds kShortest{250}, kLongest{8000};
  Clock::duration delay_{};
  Clock::time_point end_;
};

}  // namespace hashgrove
