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

Runtime::Incarnation& Runtime::incarnation() {
  Incarnation* current = current_.load(std::memory_order_acquire);
  if (current != nullptr && current->forks == fork_count()) return *current;
  auto* fresh = new Incarnation{fork_count(), Engine(settings_), current};
  if (current_.compare_exchange_strong(current, fresh)) return *fresh;
  delete fresh;
  return *current;
}

}  // namespace hashgrove
