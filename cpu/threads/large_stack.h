// Hashing takes far more stack than a host's thread or an async job may have, which is 32 KiB.
#pragma once

namespace hashgrove::cpu {

void call_on_large_stack(void (*function)(const void*), const void* argument);

// Runs `body` on the calling thread, but on a stack of 1 MiB. It passes the body's exception on,
// and throws bad_alloc if there is no such stack. The body must not pause an async job.
template <class Body>
void on_large_stack(const Body& body) {
  call_on_large_stack([](const void* known) { (*static_cast<const Body*>(known))(); }, &body);
}

}  // namespace hashgrove::cpu
