// A job on its way through the engine.
#pragma once

#include "cpu/core/contract/job.h"
#include "cpu/core/hash/secret.h"
#include "provider/config/settings.h"

namespace hashgrove {

class Engine;

// The engine takes Job::on_done for itself. `owner` stays the caller's.
struct Task : Job {
  void (*on_complete)(Task&) noexcept = nullptr;
  Engine* engine = nullptr;
  Place place = Place::cpu;  // who did it, once complete

  Task() = default;
  Task(const Task&) = default;
  Task& operator=(const Task&) = default;
  ~Task() { wipe(input.sk_seed, sizeof input.sk_seed); }
};

}  // namespace hashgrove
