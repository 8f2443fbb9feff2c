#include "provider/store/file_lock.h"

#include <sys/file.h>

#include <algorithm>
#include <thread>

#include "cpu/core/contract/threads.h"
#include "provider/base/error.h"
#include "provider/base/events.h"

namespace hashgrove {

// It polls, since only a signal ends a blocking flock(), and signals are the host's.
FileLock::FileLock(const Descriptor& file, int operation, const std::string& what,
                   const StillWanted& wanted)
    : file_(file.get()) {
  using namespace std::chrono_literals;
  const Clock::time_point start = Clock::now();
  for (Clock::duration next_question = 100ms; flock(file_, operation | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK && errno != EINTR) throw_system_error("locking " + what);
    if ((operation & LOCK_NB) != 0) return;
    const Clock::duration waited = Clock::now() - start;
    if (waited >= next_question) {
      if (wanted && !wanted()) throw Error(Reason::cancelled);
      if (waited >= 1s) report_event(Event::store_locked, what.c_str());
      next_question = waited + 100ms;
    }
    std::this_thread::sleep_for(std::clamp<Clock::duration>(waited / 16, 50us, 5ms));
  }
  held_ = true;
}

// Closing would not release it, if another thread has forked meanwhile.
FileLock::~FileLock() {
  if (held_) flock(file_, LOCK_UN);
}

}  // namespace hashgrove
