// Ctrl-C and its like, at a moment when they leave nothing half made.
#pragma once

namespace hashgrove::cli {

// A signal that would end the process does so when no thread has one of these any more. After such
// a signal, making a thread's first one throws.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted();

  // For long work to give up by.
  static bool signal_waits();
};

}  // namespace hashgrove::cli
