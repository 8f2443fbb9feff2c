// A task whose caller may walk away. It runs as a copy that owns all that a back end touches, and
// it is cancelled if this ends first.
#pragma once

#include "provider/engine/engine.h"

namespace hashgrove {

// How a handshake with such a key would fare now. It never waits.
protocol::Health handshake_health(Engine& engine, const Params& params, bool held);

class DetachedTask {
 public:
  class Listener {
   public:
    // At most once, on any thread, and never after the DetachedTask has ended.
    virtual void task_ended() noexcept = 0;

   protected:
    ~Listener() = default;
  };

  // Submits it, and wipes the caller's copy of SK.seed. Throws if it is a handshake's and would
  // wait too long.
  DetachedTask(Engine& engine, Task& task, Listener& listener);
  DetachedTask(const DetachedTask&) = delete;
  DetachedTask& operator=(const DetachedTask&) = delete;
  ~DetachedTask();

  // Ends it as cancelled, unless its work has begun.
  void cancel();

  // Whether the process has forked since. The task then stayed with the parent.
  bool inherited() const;
  // If it has ended, this gives its result to the task that it was made from.
  bool collect(Task& task) const;

 private:
  struct State;
  static void ended(Job& job) noexcept;

  Engine& engine_;
  const uint64_t forks_;
  std::shared_ptr<State> state_;
};

}  // namespace hashgrove
