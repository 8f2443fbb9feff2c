// A tall key's count: the store's record of its ranges, raised to the witness's.
#pragma once

#include "provider/store/witness.h"

namespace hashgrove {

// A range as a witness has it: ID-PLACE-FIRST-NEXT-END-HOME.
struct RangeMark {
  IndexRange range;
  uint64_t place = 0;  // in the order of use
  std::string home;    // the start of that of the very file

  std::string name() const;
  static std::optional<RangeMark> parse(const std::string& name);
};

class TallCount {
 public:
  // With a change it may be written, and other copies of the store that have the same witness wait.
  TallCount(const StoreFolder& folder, const KeyRecord& key, const StoreFolder::Change* change);

  // Empty if the store's record is missing or damaged.
  const std::optional<Ranges>& recorded() const { return recorded_; }
  bool is_missing() const { return !file_; }
  // These two throw if there is no record.
  Ranges ranges() const;
  // The same, but it also throws if the key waits to be adopted.
  Ranges usable_ranges() const;
  // False for a stateful key's count that is a copy, or was never known to be the only one.
  bool is_ready() const { return ready_; }

  // All that the witnesses know, whatever the store has.
  Ranges witnessed() const;
  // Whether the witness's record of the range is the living one, and no copy of an old one.
  bool is_vouched_for(const IndexRange& range) const;

  // The witness first, so that a kill leaves it ahead.
  void write(const Ranges& ranges);
  void write_store(const Ranges& ranges, bool ready);
  void write_witness(const Ranges& ranges);

 private:
  void read_record();
  void read_marks(const Descriptor& subject, const std::string& path);
  std::string home_of_mark(const Descriptor& subject, const Descriptor& file) const;

  struct Seen : RangeMark {
    bool living = false;
  };

  const StoreFolder& folder_;
  const KeyRecord& key_;
  const StoreFolder::Change* change_;
  const std::string name_;
  Descriptor file_;
  std::optional<Error> problem_;
  std::optional<Ranges> recorded_;
  std::string witness_path_;
  bool ready_ = false;
  std::optional<Witness> witness_;
  Descriptor subject_;
  std::optional<FileLock> lock_;
  std::vector<Seen> marks_;
};

}  // namespace hashgrove
