#include "provider/signing/runtime.h"

#include "provider/base/events.h"
#include "provider/base/forks.h"

namespace hashgrove {

Runtime::Runtime(Settings settings, OSSL_LIB_CTX* library)
    : settings_(std::move(settings)),
      primitives_(library, [this]() -> Engine& { return engine(); }),
      keyring_(*this, library) {
  if (!forks_are_counted()) throw std::bad_alloc();
  allow_syslog(settings_.syslog);
}

Runtime::~Runtime() {
  const Incarnation* current = current_;
  if (current != nullptr && current->forks == fork_count()) delete current;
}

Engine& Runtime::engine() {
  Incarnation* current = current_.load(std::memory_order_acquire);
  if (current != nullptr && current->forks == fork_count()) return current->engine;
  auto* fresh = new Incarnation{fork_count(), Engine(settings_), current};
  if (current_.compare_exchange_strong(current, fresh)) return fresh->engine;
  delete fresh;
  return current->engine;
}

}  // namespace hashgrove
