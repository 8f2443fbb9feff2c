// The cards that build tall trees. Each job has a thread of our own for each card.
#pragma once

#include <deque>
#include <mutex>

#include "cpu/tall/self_test.h"
#include "provider/config/settings.h"

namespace hashgrove {

class TallGpus {
 public:
  explicit TallGpus(const Settings& settings) : settings_(settings) {}

  // Null, or why no card could do it. If one fails the others start again, so nothing of its making
  // is kept. `report` is as TallBuilder's.
  const char* build(const tall::Tree& tree, tall::NodeRange nodes, uint8_t* out,
                    const std::function<void(double)>& report);

  bool found() const { return found_; }
  // For good.
  bool lost() const { return problem_ != nullptr; }

 private:
  struct Card {
    explicit Card(const GpuInfo& found) : device(found) {}
    const GpuInfo device;
    tall::SelfTests tests;
    std::atomic<const char*> problem{nullptr};  // a lasting one
  };

  const char* find();
  const char* build_on(Card& card, tall::TreeJob& job);

  const Settings& settings_;
  std::mutex finding_;
  std::atomic<bool> found_{false};
  std::atomic<const char*> problem_{nullptr};
  const tall::TallGpuModule* module_ = nullptr;
  std::deque<Card> cards_;
};

}  // namespace hashgrove
