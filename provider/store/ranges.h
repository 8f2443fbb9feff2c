// The indices that one copy of a tall key owns. Ranges are used up in the order of their arrival,
// so the newest signature tells how far all of them are. One that is used up or given away stays,
// to be known if it comes again.
#pragma once

#include "provider/keys/tall_secret.h"

namespace hashgrove {

struct Ranges : std::vector<IndexRange> {
  static constexpr size_t kMost = 1024;

  static Ranges whole(const TallSet& set);

  uint64_t used() const;
  uint64_t left() const;
  // Such as "5 to 31", for those that are left.
  std::string describe() const;

  // Takes in another record of a range that is here: the further one wins.
  void raise(const IndexRange& other);
  bool has(const IndexRange& other) const;

  // At least one must be left.
  uint64_t take();
  void skip(uint64_t count);
  // The index is used, and so are all that come before it in the order of use.
  void go_after(uint64_t index);
  // From this index on, none is left.
  void end_at(uint64_t index);
  // These throw Reason::invalid_parameter, and then change nothing.
  // Each lower index is used.
  void go_to(uint64_t index);
  // Gives away the end of the last range, or all that is left of it.
  IndexRange cut(std::optional<uint64_t> count, const std::array<uint8_t, 16>& id);
  // Refuses one that it has had, or that has a used index.
  void check_is_new(const IndexRange& range) const;
  void receive(const IndexRange& range);
};

}  // namespace hashgrove
