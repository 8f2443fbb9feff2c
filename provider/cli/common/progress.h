// A status line on standard error, shown only on a terminal.
#pragma once

#include <unistd.h>

#include <iostream>
#include <mutex>
#include <string>
#include <utility>

#include "cpu/core/contract/threads.h"
#include "provider/cli/common/printable.h"

namespace hashgrove::cli {

class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void show(const std::string& text) {
    const std::lock_guard lock(mutex_);
    if (terminal_) std::cerr << "\r\033[K" << text << std::flush;
    visible_ = terminal_;
  }

  void hide() {
    const std::lock_guard lock(mutex_);
    clear();
  }

  // True at most ten times a second.
  bool due() {
    const Clock::time_point now = Clock::now();
    const std::lock_guard lock(mutex_);
    if (!terminal_ || now - shown_ < std::chrono::milliseconds(100)) return false;
    shown_ = now;
    return true;
  }

  // Prints a line that stays.
  void print(std::ostream& stream, const std::string& line) {
    const std::lock_guard lock(mutex_);
    clear();
    stream << printable(line) << '\n' << std::flush;
  }

 private:
  void clear() {
    if (std::exchange(visible_, false)) std::cerr << "\r\033[K" << std::flush;
  }

  std::mutex mutex_;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  bool visible_ = false;
  Clock::time_point shown_;
};

}  // namespace hashgrove::cli
