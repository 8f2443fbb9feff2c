#include "provider/base/forks.h"

#include <pthread.h>

#include <atomic>

namespace hashgrove {
namespace {

std::atomic<uint64_t> forks{0};
const bool kForksAreCounted = pthread_atfork(nullptr, nullptr, [] { ++forks; }) == 0;

}  // namespace

uint64_t fork_count() { return forks.load(std::memory_order_relaxed); }
bool forks_are_counted() { return kForksAreCounted; }

}  // namespace hashgrove
