#include "provider/api/item_list.h"

#include "cpu/core/contract/latch.h"

namespace hashgrove {
namespace {

constexpr size_t kChunkItems = ItemList::kMaxChunkItems;
constexpr size_t kMinChunkItems = 8;
constexpr size_t kItemsPerHelper = 2048;

// Calls `reject` with the reason if `body` throws.
template <class Body, class Reject>
void attempt(const Body& body, const Reject& reject) noexcept {
  try {
    body();
  } catch (const Error& error) {
    reject(error.reason(), error.what());
  } catch (const std::exception&) {
    reject(Reason::out_of_memory, "");
  }
}

// Deletes itself with its last task.
class Chunk {
 public:
  Chunk(ItemList& items, Latch& outstanding, size_t first, size_t count)
      : items_(items), outstanding_(outstanding), first_(first), tasks_(count) {}

  void start(Engine& engine, JobPreparer& preparer, const uint8_t* entropy, size_t batch_size,
             bool urgent) noexcept {
    Job* jobs[kChunkItems];
    size_t count = 0;
    for (size_t i = 0; i < tasks_.size(); ++i) {
      Task& task = tasks_[i];
      task.owner = this;
      task.priority = urgent ? Priority::urgent : Priority::normal;
      task.on_done = task_complete;
      attempt(
          [&] {
            if (items_.prepare(first_ + i, preparer, entropy + i * items_.entropy_bytes(), task))
              jobs[count++] = &task;
          },
          [&](Reason reason, const char* detail) { items_.reject(first_ + i, reason, detail); });
    }
    running_ = count + 1;
    engine.submit({jobs, count}, batch_size);
    release();
  }

 private:
  static void task_complete(Job& job) noexcept {
    auto& task = static_cast<Task&>(job);
    auto* chunk = static_cast<Chunk*>(task.owner);
    const size_t index = chunk->first_ + static_cast<size_t>(&task - chunk->tasks_.data());
    if (task.status <= Status::bad_signature) {
      chunk->items_.complete(index, task);
    } else {
      chunk->items_.reject(index, reason_for(task.status),
                           task.reason != nullptr ? task.reason : "");
    }
    chunk->release();
  }

  void release() noexcept {
    if (--running_ != 0) return;
    Latch& outstanding = outstanding_;
    const size_t count = tasks_.size();
    delete this;
    outstanding.count_down(count);
  }

  ItemList& items_;
  Latch& outstanding_;
  size_t first_;
  std::vector<Task> tasks_;
  std::atomic<size_t> running_{0};
};

}  // namespace

void run_items(Runtime& runtime, const Params& params, Operation operation, size_t count,
               ItemList& items) {
  Engine& engine = runtime.engine();
  // A small batch goes in pieces, so that its preparing, hashing and copying overlap too. Each
  // piece takes a thread of the GPU's.
  const size_t threads = engine.cpu().pool().threads();
  const size_t pieces = std::clamp<size_t>(threads / 2, 4, 8);
  const Clock::duration spin = engine.worthwhile_spin(params, operation, count);
  const bool urgent =
      operation == Operation::sign && spin != Clock::duration{} && threads >= 2 * pieces;
  Latch outstanding;
  const auto start_chunk = [&](size_t first, size_t size) {
    attempt(
        [&] {
          Wiped<std::array<uint8_t, kChunkItems * 3 * kMaxN>> entropy;
          if (items.entropy_bytes() != 0)
            runtime.primitives().random({entropy.data(), size * items.entropy_bytes()});
          JobPreparer preparer = runtime.preparer();
          (new Chunk(items, outstanding, first, size))
              ->start(engine, preparer, entropy.data(), count, urgent);
        },
        [&](Reason reason, const char* detail) {
          for (size_t i = 0; i < size; ++i) items.reject(first + i, reason, detail);
          outstanding.count_down(size);
        });
  };

  // The window is asked for anew each time, because the GPU may become ready on the way.
  for (size_t next = 0; next < count;) {
    const size_t window = engine.window(params, operation, count);
    const size_t step = std::min(window / 4, count - next);
    outstanding.wait(window - step);
    outstanding.add(step);
    const size_t size =
        std::min(items.chunk_items(), std::max(kMinChunkItems, (step + pieces - 1) / pieces));
    const size_t chunks = (step + size - 1) / size;
    // Waking a helper takes longer than preparing a few short messages.
    const size_t helpers = size == 1 ? chunks : step / kItemsPerHelper;
    engine.cpu().pool().parallel_for(
        chunks,
        [&](size_t chunk) {
          start_chunk(next + chunk * size, std::min(size, step - chunk * size));
        },
        helpers);
    next += step;
  }
  outstanding.wait(0, spin);
}

}  // namespace hashgrove
