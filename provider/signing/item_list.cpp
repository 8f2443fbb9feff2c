#include "provider/signing/item_list.h"

#include <algorithm>

#include "cpu/core/contract/latch.h"
#include "cpu/threads/large_stack.h"
#include "provider/base/attempt.h"

namespace hashgrove {
namespace {

constexpr size_t kChunkItems = ItemList::kMaxChunkItems;
constexpr size_t kMinChunkItems = 8;
constexpr size_t kItemsPerHelper = 1024;
constexpr size_t kMostItemsOfNormalPriority = 64;
constexpr auto kTimeBetweenQuestions = std::chrono::milliseconds(100);

// What the chunks of one call share.
struct Run {
  Runtime& runtime;
  Engine& engine;
  ItemList& items;
  size_t count;
  Priority priority;
  Latch outstanding{};
  std::atomic<bool> cancelled{false};
};

// Deletes itself with its last task.
class Chunk {
 public:
  Chunk(Run& run, size_t first, size_t count) : run_(run), first_(first), tasks_(count) {}

  void start(JobPreparer& preparer, const uint8_t* entropy) noexcept {
    ItemList& items = run_.items;
    Job* jobs[kChunkItems];
    size_t count = 0;
    for (size_t i = 0; i < tasks_.size(); ++i) {
      Task& task = tasks_[i];
      task.owner = this;
      task.priority = run_.priority;
      task.cancelled = &run_.cancelled;
      task.on_done = task_complete;
      attempt(
          [&] {
            if (items.prepare(first_ + i, preparer, entropy + i * items.entropy_bytes(), task))
              jobs[count++] = &task;
          },
          [&](Reason reason, const char* detail) { items.reject(first_ + i, reason, detail); });
    }
    running_ = count + 1;
    run_.engine.submit({jobs, count}, run_.count);
    release();
  }

 private:
  static void task_complete(Job& job) noexcept {
    auto& task = static_cast<Task&>(job);
    auto* chunk = static_cast<Chunk*>(task.owner);
    const size_t index = chunk->first_ + static_cast<size_t>(&task - chunk->tasks_.data());
    ItemList& items = chunk->run_.items;
    attempt(
        [&] {
          throw_if_failed(task);
          items.complete(index, task);
        },
        [&](Reason reason, const char* detail) { items.reject(index, reason, detail); });
    chunk->release();
  }

  void release() noexcept {
    if (--running_ != 0) return;
    Latch& outstanding = run_.outstanding;
    const size_t count = tasks_.size();
    delete this;
    outstanding.count_down(count);
  }

  Run& run_;
  size_t first_;
  std::vector<Task> tasks_;
  std::atomic<size_t> running_{0};
};

void start_chunk(Run& run, size_t first, size_t size) {
  attempt(
      [&] {
        Wiped<std::array<uint8_t, kChunkItems * 3 * kMaxN>> entropy;
        if (run.items.entropy_bytes() != 0)
          run.runtime.primitives().random({entropy.data(), size * run.items.entropy_bytes()});
        JobPreparer preparer = run.runtime.preparer();
        (new Chunk(run, first, size))->start(preparer, entropy.data());
      },
      [&](Reason reason, const char* detail) {
        for (size_t i = 0; i < size; ++i) run.items.reject(first + i, reason, detail);
        run.outstanding.count_down(size);
      });
}

// Until at most that many of the `started` items are outstanding.
void wait(Run& run, size_t started, size_t at_most, Clock::duration spin = {}) noexcept {
  do {
    const auto done = static_cast<double>(started - run.outstanding.count());
    if (!run.cancelled && !run.items.keep_going(done / static_cast<double>(run.count))) {
      run.cancelled = true;
      run.engine.drop_cancelled();
    }
  } while (!run.outstanding.wait_for(kTimeBetweenQuestions, at_most, std::exchange(spin, {})));
}

void run_in_steps(Runtime& runtime, const Params& params, Operation operation, size_t count,
                  ItemList& items) {
  Engine& engine = runtime.engine();
  // A small batch goes in pieces, so that its preparing, hashing and copying overlap too. Each
  // piece takes a thread of the GPU's.
  const size_t threads = engine.cpu().pool().threads();
  const size_t pieces = std::clamp<size_t>(threads / 2, 4, 8);
  const Clock::duration spin = engine.worthwhile_spin(params, operation, count);
  Run run{runtime, engine, items, count,
          count > kMostItemsOfNormalPriority ? Priority::bulk : Priority::normal};
  if (operation == Operation::sign && spin != Clock::duration{} && threads >= 2 * pieces)
    run.priority = Priority::urgent;

  // The window is asked for anew each time, because the GPU may become ready on the way.
  size_t next = 0;
  while (next < count) {
    const size_t window = engine.window(params, operation, count);
    const size_t step = std::min(window / 4, count - next);
    wait(run, next, window - step);
    if (run.cancelled) break;
    run.outstanding.add(step);
    const size_t size =
        std::min(items.chunk_items(), std::max(kMinChunkItems, (step + pieces - 1) / pieces));
    const size_t chunks = (step + size - 1) / size;
    // Waking a helper takes longer than preparing a few short messages.
    const size_t helpers = size == 1 ? chunks : step / kItemsPerHelper;
    engine.cpu().pool().parallel_for(
        chunks,
        [&](size_t chunk) {
          start_chunk(run, next + chunk * size, std::min(size, step - chunk * size));
        },
        helpers);
    next += step;
  }
  wait(run, next, 0, spin);
  for (; next < count; ++next) items.reject(next, Reason::cancelled, "");
}

}  // namespace

void run_items(Runtime& runtime, const Params& params, Operation operation, size_t count,
               ItemList& items) {
  if (count == 0) return;
  cpu::on_large_stack([&] { run_in_steps(runtime, params, operation, count, items); });
}

}  // namespace hashgrove
