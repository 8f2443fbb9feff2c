// A hash of a message, made once or, under fault_check, twice from one reading.
#pragma once

#include <array>

#include "provider/base/error.h"
#include "provider/engine/message.h"

namespace hashgrove {

// How often work outside the back ends is tried, while its two computations differ.
inline constexpr int kTriesAfterFaults = 3;

class MessagePasses {
 public:
  MessagePasses(Primitives& primitives, const Message& message, bool checked)
      : primitives_(primitives), message_(message), count_(checked ? 2 : 1) {}

  size_t count() const { return count_; }

  // Returns each pass's result, and they are equal. A pass is start(pass), add(pass, bytes) for
  // each piece, and finish(pass), and it must share no state with the other.
  //
  // After a mismatch the message is read again. That reading counts only if it gives one of the
  // first two results, so a pipe that has run dry or a file that has changed is never signed.
  template <class Start, class Add, class Finish>
  auto hash(const Start& start, const Add& add, const Finish& finish) const {
    const auto read = [&] {
      for (size_t pass = 0; pass < count_; ++pass) start(pass);
      message_.feed([&](Bytes bytes) {
        if (count_ == 1) return add(0, bytes);
        primitives_.side_by_side(bytes.size(), [&](size_t pass) { add(pass, bytes); });
      });
      const auto result = finish(0);
      return std::array{result, count_ == 1 ? result : finish(1)};
    };
    const auto first = read();
    auto last = first;
    for (int tries = 1; count_ == 2 && last[0] != last[1]; ++tries) {
      primitives_.count_fault(kInMessageHash);
      if (tries == kTriesAfterFaults) throw Error(Reason::fault_detected, kInMessageHash);
      last = read();
      if (last[0] == last[1] && last[0] != first[0] && last[0] != first[1])
        throw Error(Reason::fault_detected, "in the message's hash, and it cannot be read again");
    }
    return last;
  }

 private:
  Primitives& primitives_;
  const Message& message_;
  const size_t count_;
};

}  // namespace hashgrove
