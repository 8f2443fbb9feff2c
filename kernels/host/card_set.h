// One back end over all the cards' queues.
#pragma once

#include "kernels/host/card_queue.h"
#include "kernels/host/pinned_pages.h"

namespace hashgrove::gpu {

class CardSet final : public GpuBackend {
 public:
  // This and open() call CUDA on the calling thread.
  explicit CardSet(const GpuOptions& options);
  ~CardSet() override { stop(); }

  // It fails if no card is then in service.
  GpuProblem open(StartCheckpoint proceed) noexcept;

  void submit(Jobs jobs) noexcept override;
  void drop_cancelled() noexcept override;
  void stop() noexcept override;
  void clear_cache() noexcept override;
  bool pin(std::span<uint8_t> pages) noexcept override;
  void unpin(std::span<uint8_t> pages) noexcept override { pinned_.unpin(pages.data()); }
  BackendStats stats() const noexcept override;
  GpuProblem card_problem(size_t index) const noexcept override;
  GpuProblem problem() const noexcept override;

 private:
  CardQueue* idlest() const;

  void (*const on_card_lost_)(const char* reason) noexcept;
  std::vector<std::unique_ptr<CardQueue>> cards_;
  PinnedPages pinned_;
};

}  // namespace hashgrove::gpu
