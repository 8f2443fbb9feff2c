#include "provider/signing/batch.h"

#include <algorithm>

#include "cpu/core/contract/latch.h"
#include "cpu/threads/large_stack.h"
#include "provider/base/attempt.h"

namespace hashgrove {
namespace {

constexpr size_t kChunkItems = 128;
constexpr size_t kMinChunkItems = 8;
constexpr size_t kItemsPerHelper = 1024;
constexpr size_t kMostItemsOfNormalPriority = 64;
// Tall signatures that one thread verifies between two questions.
constexpr size_t kTallItemsPerThread = 16;
constexpr auto kTimeBetweenQuestions = std::chrono::milliseconds(100);

// What the items of one call share.
struct Run {
  Runtime& runtime;
  Engine& engine;
  Batch& batch;
  Algorithm algorithm;
  Operation operation;
  size_t count;
  std::vector<Bytes> pinned = {};
  Priority priority = Priority::normal;
  Latch outstanding{};
  std::atomic<bool> cancelled{false};
  std::atomic<bool> system_failed{false};

  // False if the item has failed.
  template <class Step>
  bool try_step(size_t index, const Step& step) noexcept {
    bool done = true;
    attempt(step, [&](Reason reason, const char* detail) {
      done = false;
      if (reason == Reason::system_failed) system_failed = true;
      batch.fail(index, reason, detail);
    });
    return done;
  }

  bool keep_going_at(double index) const {
    return batch.keep_going(index / static_cast<double>(count));
  }
};

class PendingItem final : public Task, BatchItem {
 public:
  // True if the engine is to have the task, and end() is to follow. Otherwise the item has ended.
  bool begin(Run& run, size_t index, Workspace& workspace) noexcept {
    run_ = &run;
    workspace_ = &workspace;
    if (!run.try_step(index, [&] { run.batch.begin(index, *this); })) return false;
    if (!needs_task_) end(index);
    return needs_task_;
  }

  void end(size_t index) noexcept {
    run_->try_step(index, [&] {
      if (signer_ && needs_task_) signer_->finish(*this, out_);
      throw_if_failed(*this);
      if (status == Status::bad_signature)
        return run_->batch.fail(index, Reason::bad_signature, reason != nullptr ? reason : "");
      if (operation == Operation::keygen) std::ranges::copy(output(), out_.begin());
      run_->batch.succeed(index);
    });
  }

 private:
  void sign(const Key& key, const Request& request, std::span<uint8_t> signature) override {
    signer_ = run_->runtime.keyring().signer(key);
    out_ = signature;
    needs_task_ = signer_->begin(*workspace_, request, signature, *this);
  }

  void verify(const Key& key, const Request& request, Bytes signature) override {
    needs_task_ = Keyring::begin_verifying(*workspace_, key, request, signature, *this);
    pinned = lies_within(run_->pinned, signature);
  }

  void generate(const uint8_t* seed, uint8_t* private_key) override {
    const Params& set = run_->algorithm.params();
    std::memmove(private_key, seed != nullptr ? seed : workspace_->fresh(set.seed_bytes()).data(),
                 set.seed_bytes());
    JobPreparer::keygen(*this, set, private_key);
    out_ = {private_key + set.seed_bytes(), set.n};
    needs_task_ = true;
  }

  Run* run_ = nullptr;
  Workspace* workspace_ = nullptr;  // only within begin()
  SignerPointer signer_;
  std::span<uint8_t> out_;
  bool needs_task_ = false;
};

// Deletes itself with its last task.
class Chunk {
 public:
  Chunk(Run& run, size_t first, size_t count) : run_(run), first_(first), items_(count) {}

  void start(Workspace& workspace) noexcept {
    Job* jobs[kChunkItems];
    size_t count = 0;
    for (size_t i = 0; i < items_.size(); ++i) {
      PendingItem& item = items_[i];
      item.owner = this;
      item.priority = run_.priority;
      item.cancelled = &run_.cancelled;
      item.on_done = task_complete;
      if (item.begin(run_, first_ + i, workspace)) jobs[count++] = &item;
    }
    running_ = count + 1;
    run_.engine.submit({jobs, count}, run_.count);
    release();
  }

 private:
  static void task_complete(Job& job) noexcept {
    auto& item = static_cast<PendingItem&>(job);
    auto* chunk = static_cast<Chunk*>(item.owner);
    item.end(chunk->first_ + static_cast<size_t>(&item - chunk->items_.data()));
    chunk->release();
  }

  void release() noexcept {
    if (--running_ != 0) return;
    Latch& outstanding = run_.outstanding;
    const size_t count = items_.size();
    delete this;
    outstanding.count_down(count);
  }

  Run& run_;
  size_t first_;
  std::vector<PendingItem> items_;
  std::atomic<size_t> running_{0};
};

void start_chunk(Run& run, size_t first, size_t size) {
  attempt(
      [&] {
        Workspace workspace(run.runtime, size);
        (new Chunk(run, first, size))->start(workspace);
      },
      [&](Reason reason, const char* detail) {
        for (size_t i = 0; i < size; ++i) run.batch.fail(first + i, reason, detail);
        run.outstanding.count_down(size);
      });
}

// Until at most that many of the `started` items are outstanding.
void wait(Run& run, size_t started, size_t at_most, Clock::duration spin = {}) noexcept {
  do {
    const auto done = static_cast<double>(started - run.outstanding.count());
    if (!run.cancelled && !run.keep_going_at(done)) {
      run.cancelled = true;
      run.engine.drop_cancelled();
    }
  } while (!run.outstanding.wait_for(kTimeBetweenQuestions, at_most, std::exchange(spin, {})));
}

// These three return how many items they have started.
size_t run_as_tasks(Run& run) {
  Engine& engine = run.engine;
  const Params& params = run.algorithm.params();
  const Operation operation = run.operation;
  const size_t count = run.count;
  if (operation == Operation::verify) run.pinned = engine.buffers().pinned();
  // A small batch goes in pieces, so that its preparing, hashing and copying overlap too. Each
  // piece takes a thread of the GPU's.
  const size_t threads = engine.cpu().pool().threads();
  const size_t pieces = std::clamp<size_t>(threads / 2, 4, 8);
  const Clock::duration spin = engine.worthwhile_spin(params, operation, count);
  if (count > kMostItemsOfNormalPriority) run.priority = Priority::bulk;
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
    const size_t size = run.batch.reads_slowly()
                            ? 1
                            : std::clamp((step + pieces - 1) / pieces, kMinChunkItems, kChunkItems);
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
  return next;
}

// The items for which a tall key takes its indices at once.
class TallItems final : BatchItem {
 public:
  TallItems(Run& run, size_t first, size_t count) : run_(run), first_(first), count_(count) {}

  void sign_all() noexcept {
    for (index_ = first_; index_ < first_ + count_; ++index_)
      run_.try_step(index_, [&] { run_.batch.begin(index_, *this); });
    // So far no index is at stake.
    run_.system_failed = false;
    try {
      Workspace workspace(run_.runtime, 1, [this](double done) {
        return run_.keep_going_at(static_cast<double>(first_) + done * static_cast<double>(count_));
      });
      if (items_.empty()) return;
      signer_->sign_together(workspace, {items_, [this](std::span<Signing> some) { end(some); },
                                         run_.batch.all_or_none(), true});
    } catch (const std::exception&) {
      const std::span rest = std::span(items_).subspan(ended_);
      for (Signing& item : rest) item.attempt([] { throw; });
      end(rest);
    }
  }

 private:
  void sign(const Key& key, const Request& request, std::span<uint8_t> signature) override {
    if (!signer_) signer_ = run_.runtime.keyring().signer(key);
    items_.push_back({.request = request, .signature = signature, .number = index_});
  }
  void verify(const Key&, const Request&, Bytes) override {
    throw Error(Reason::invalid_parameter);
  }
  void generate(const uint8_t*, uint8_t*) override { throw Error(Reason::invalid_parameter); }

  void end(std::span<Signing> some) noexcept {
    for (const Signing& item : some) {
      run_.try_step(item.number, [&] {
        if (item.failure) std::rethrow_exception(item.failure);
        run_.batch.succeed(item.number);
      });
    }
    ended_ += some.size();
  }

  Run& run_;
  const size_t first_, count_;
  size_t index_ = 0;
  SignerPointer signer_;
  std::vector<Signing> items_;
  size_t ended_ = 0;
};

// Once a full disk or the like has wasted indices, each further item would waste another.
size_t sign_in_groups(Run& run) {
  size_t next = 0;
  while (next < run.count && !run.system_failed && run.keep_going_at(static_cast<double>(next))) {
    const size_t count = std::min(run.batch.group_size(), run.count - next);
    TallItems(run, next, count).sign_all();
    next += count;
  }
  for (; run.system_failed && next < run.count; ++next)
    run.batch.fail(next, Reason::system_failed,
                   "not tried after that of an earlier item, to spare the key's indices");
  return next;
}

void verify_tall_item(Run& run, size_t index) noexcept {
  run.try_step(index, [&] {
    Workspace workspace(run.runtime);
    PendingItem().begin(run, index, workspace);
  });
}

size_t verify_on_the_pool(Run& run) {
  cpu::ThreadPool& pool = run.engine.cpu().pool();
  size_t next = 0;
  while (next < run.count && run.keep_going_at(static_cast<double>(next))) {
    const size_t step = std::min(kTallItemsPerThread * pool.threads(), run.count - next);
    pool.parallel_for(step, [&](size_t i) { verify_tall_item(run, next + i); });
    next += step;
  }
  return next;
}

}  // namespace

void run_batch(Runtime& runtime, Algorithm algorithm, Operation operation, size_t count,
               Batch& batch) {
  if (count == 0) return;
  cpu::on_large_stack([&] {
    Run run{runtime, runtime.engine(), batch, algorithm, operation, count};
    const auto tall_way = operation == Operation::sign ? sign_in_groups : verify_on_the_pool;
    for (size_t next = algorithm.tall() ? tall_way(run) : run_as_tasks(run); next < count; ++next)
      batch.fail(next, Reason::cancelled, "");
  });
}

}  // namespace hashgrove
