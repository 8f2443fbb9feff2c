// A job on its way through the engine.
#pragma once

#include "cpu/core/hash/secret.h"
#include "provider/config/settings.h"
#include "provider/wire/remote_job.h"

namespace hashgrove {

class Engine;

struct Task : RemoteJob {
  // The engine steps in between a back end and the caller, and keeps the caller's on_done here.
  void (*callers_on_done)(Job&) noexcept = nullptr;
  Engine* engine = nullptr;
  Place place = Place::cpu;  // who did it, once complete
  uint8_t mismatches = 0;

  Task() = default;
  Task(const Task&) = default;
  Task& operator=(const Task&) = default;
  ~Task() { wipe(input.sk_seed, sizeof input.sk_seed); }
};

// A bad signature is no failure.
inline void throw_if_failed(const Task& task) {
  if (task.status <= Status::bad_signature) return;
  if (task.refusal && task.place == Place::service) throw Error(*task.refusal);
  throw Error(reason_for(task.status), task.reason == nullptr ? "" : task.reason);
}

}  // namespace hashgrove
