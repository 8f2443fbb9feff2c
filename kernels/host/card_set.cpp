#include "kernels/host/card_set.h"

namespace hashgrove::gpu {
namespace {

constexpr size_t kLongestRun = 256;

}  // namespace

CardSet::CardSet(const GpuOptions& options)
    : on_card_lost_(options.on_card_lost), pinned_(options.devices) {
  for (const GpuInfo& device : options.devices)
    cards_.push_back(std::make_unique<CardQueue>(device, options, *this));
}

GpuProblem CardSet::open(StartCheckpoint proceed) noexcept {
  for (const auto& card : cards_) {
    card->open(proceed);
    if (!proceed()) return kGpuStopped;
  }
  if (const GpuProblem of_all = problem()) return of_all;
  for (const auto& card : cards_) {
    if (const GpuProblem of_one = card->problem()) on_card_lost_(of_one.text);
  }
  return {};
}

// Each run of jobs goes to the card with the least to do.
void CardSet::submit(Jobs jobs) noexcept {
  for (const auto& card : cards_) card->reopen_if_due();
  const size_t share = cards_.size() == 1
                           ? jobs.size()
                           : std::min(kLongestRun, (jobs.size() - 1) / cards_.size() + 1);
  while (!jobs.empty()) {
    const size_t run = std::min(share, jobs.size());
    CardQueue* card = idlest();
    if (card == nullptr) {
      const GpuProblem reason = problem();
      if (!reason) continue;  // a card has just been reopened
      const Status status = reason.is_shortage() ? Status::out_of_memory : Status::unavailable;
      for (Job* job : jobs) job->finish(status, reason.text);
      return;
    }
    card->submit(jobs.first(run));
    jobs = jobs.subspan(run);
  }
}

void CardSet::drop_cancelled() noexcept {
  for (const auto& card : cards_) card->drop_cancelled();
}

void CardSet::stop() noexcept {
  for (const auto& card : cards_) card->stop();
  pinned_.close();
}

void CardSet::clear_cache() noexcept {
  for (const auto& card : cards_) card->clear_cache();
}

bool CardSet::pin(std::span<uint8_t> pages) noexcept {
  const CardQueue* card = idlest();
  return card != nullptr && pinned_.pin(pages, card->number());
}

BackendStats CardSet::stats() const noexcept {
  BackendStats total;
  for (const auto& card : cards_) total += card->stats();
  return total;
}

GpuProblem CardSet::card_problem(size_t index) const noexcept {
  return index < cards_.size() ? cards_[index]->problem() : GpuProblem{};
}

// Of those in service. Null if there is none.
CardQueue* CardSet::idlest() const {
  CardQueue* best = nullptr;
  for (const auto& card : cards_) {
    if (card->problem()) continue;
    if (best == nullptr || card->load() < best->load()) best = card.get();
  }
  return best;
}

GpuProblem CardSet::problem() const noexcept {
  GpuProblem mildest;
  for (const auto& card : cards_) {
    const GpuProblem own = card->problem();
    if (!own) return {};
    if (!mildest || own.is_shortage()) mildest = own;
  }
  return mildest;
}

}  // namespace hashgrove::gpu
