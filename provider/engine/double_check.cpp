#include "provider/engine/double_check.h"

#include <algorithm>

#include "provider/engine/engine.h"

namespace hashgrove {

DoubleCheck::DoubleCheck(Task& original)
    : original_(original),
      replicas_{original, original},
      bodies_(original.operation == Operation::sign ? 2 * original.params->body_bytes() : 0) {
  for (size_t i = 0; i < 2; ++i) {
    replicas_[i].replica = static_cast<uint8_t>(1 + i);
    replicas_[i].body = bodies_.data() + i * bodies_.size() / 2;
    replicas_[i].owner = this;
    replicas_[i].on_done = replica_complete;
  }
}

void DoubleCheck::replica_complete(Job& task) noexcept {
  auto* check = static_cast<DoubleCheck*>(task.owner);
  if (--check->running_ != 0) return;
  Task& original = check->original_;
  check->release();
  delete check;
  original.on_done(original);
}

void DoubleCheck::release() {
  auto& [first, second] = replicas_;
  const Task& worse = first.status > second.status ? first : second;
  original_.status = worse.status;
  original_.reason = worse.reason;
  original_.place = first.place;
  if (worse.status >= Status::fault_detected) return;

  if (first.status != second.status || !std::ranges::equal(first.output(), second.output())) {
    original_.status = Status::fault_detected;
    original_.reason = "nothing was released, and the tree caches were emptied";
    original_.engine->report_fault();
  } else if (first.status == Status::ok) {
    std::ranges::copy(first.output(), original_.output().begin());
  }
}

}  // namespace hashgrove
