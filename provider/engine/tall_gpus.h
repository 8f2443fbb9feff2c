// The cards that build tall trees. Each job has a thread of our own for each card.
#pragma once

#include <deque>
#include <mutex>

#include "cpu/core/contract/gpu_module.h"
#include "cpu/tall/self_test.h"
#include "provider/config/settings.h"

namespace hashgrove {

class TallGpus {
 public:
  TallGpus(const Settings& settings, GpuHealth& health) : settings_(settings), health_(health) {}

  // Returns why no card could do it. If one fails the others start again, so nothing of its making
  // is kept. `report` is as TallBuilder's.
  GpuProblem build(const tall::Tree& tree, tall::NodeRange nodes, uint8_t* out,
                   const std::function<void(double)>& report, bool second_pass);
  // Nobody knows which card made the wrong node, so it counts against each.
  void count_mismatch();

  bool found() const { return found_; }
  // Why there will never be a card to build on.
  GpuProblem lost() const;

 private:
  struct Card {
    Card(const GpuInfo& found, CardHealth& record) : device(found), health(record) {}
    const GpuInfo device;
    CardHealth& health;
    tall::SelfTests tests;
  };

  GpuProblem find();
  GpuProblem build_on(Card& card, tall::TreeJob& job);

  const Settings& settings_;
  GpuHealth& health_;
  std::mutex finding_;
  std::atomic<bool> found_{false};
  std::atomic<const char*> never_found_{nullptr};  // why
  const GpuModule* module_ = nullptr;
  std::deque<Card> cards_;
};

}  // namespace hashgrove
