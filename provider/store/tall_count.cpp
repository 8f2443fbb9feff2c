#include "provider/store/tall_count.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>

#include "provider/store/placement.h"

namespace hashgrove {

std::string RangeMark::name() const {
  std::string text = to_hex(range.id);
  for (const uint64_t number : {place, range.first, range.next, range.end})
    text += "-" + std::to_string(number);
  return text + "-" + home;
}

std::optional<RangeMark> RangeMark::parse(const std::string& name) {
  RangeMark mark;
  const size_t digits = 2 * mark.range.id.size();
  if (name.size() < digits) return std::nullopt;
  for (size_t i = 0; i < mark.range.id.size(); ++i)
    std::from_chars(&name[2 * i], &name[2 * i] + 2, mark.range.id[i], 16);
  const char* next = name.data() + digits;
  const char* end = name.data() + name.size();
  for (uint64_t* number : {&mark.place, &mark.range.first, &mark.range.next, &mark.range.end}) {
    uint32_t value = 0;
    if (next != end) next = std::from_chars(next + 1, end, value).ptr;
    *number = value;
  }
  if (next != end) mark.home.assign(next + 1, end);
  if (mark.name() != name || mark.range.first > mark.range.next) return std::nullopt;
  return mark;
}

// A copy of a store on this machine keeps the witness of its origin, so neither repeats the other.
TallCount::TallCount(const StoreFolder& folder, const KeyRecord& key,
                     const StoreFolder::Change* change)
    : folder_(folder), key_(key), change_(change), name_(count_file(key.count_id)) {
  const bool writing = change != nullptr;
  if (writing && key.stateful()) check_locks_hold(folder.descriptor(), folder.path());
  read_record();
  const std::string subject = to_hex(key.count_id);
  Witness own = Witness::of(folder, writing);
  if (!witness_path_.empty() && witness_path_ != own.path())
    witness_ = Witness::at(folder, witness_path_);
  if (witness_ && *witness_) {
    read_marks(own.subject(subject, false), own.path());
    for (Seen& mark : marks_) mark.living = false;
  } else {
    witness_ = std::move(own);
  }
  subject_ = witness_->subject(subject, writing);
  if (writing) lock_.emplace(subject_, LOCK_EX, witness_->path(), folder.wanted());
  read_marks(subject_, witness_->path());
  if (!recorded_) return;
  for (const Seen& mark : marks_) recorded_->raise(mark.range);
}

void TallCount::read_record() {
  try {
    file_ = folder_.open(name_, change_ != nullptr ? O_RDWR : O_RDONLY);
    TallCountRecord record = folder_.read(file_, name_, [&](Bytes contents) {
      return TallCountRecord::decode(contents, *key_.reference.tall_set());
    });
    if (record.id != key_.count_id)
      folder_.refuse(name_, "is damaged: it holds another key's count");
    ready_ = !key_.stateful() ||
             record.home == home_of(folder_.descriptor(), file_, record.witness.empty());
    recorded_ = std::move(record.ranges);
    witness_path_ = std::move(record.witness);
  } catch (const Error& error) {
    if (error.reason() != Reason::bad_key_store) throw;
    problem_ = error;
  }
}

std::string TallCount::home_of_mark(const Descriptor& subject, const Descriptor& file) const {
  return short_id(home_of(subject, file).value_or(Sha256{}));
}

void TallCount::read_marks(const Descriptor& subject, const std::string& path) {
  for (const std::string& name : names_in(subject, path)) {
    const std::optional<RangeMark> mark = RangeMark::parse(name);
    if (!mark) continue;
    const Descriptor file(
        openat(subject.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    marks_.push_back({*mark, file && mark->home == home_of_mark(subject, file)});
  }
  std::ranges::stable_sort(marks_, {}, &RangeMark::place);
}

Ranges TallCount::ranges() const {
  if (!recorded_) throw Error(*problem_);
  return *recorded_;
}

Ranges TallCount::usable_ranges() const {
  Ranges known = ranges();
  if (ready_ || known.left() == 0) return known;
  const std::string id = short_id(key_.reference.id());
  throw Error(Reason::key_not_adopted,
              "the key " + id +
                  " may have signed elsewhere, since its count is a copy or it was "
                  "made from a given seed; run `hashgrove key adopt " +
                  id + "`");
}

Ranges TallCount::witnessed() const {
  Ranges known;
  for (const Seen& mark : marks_) {
    if (!known.has(mark.range)) known.push_back(mark.range);
    known.raise(mark.range);
  }
  return known;
}

bool TallCount::is_vouched_for(const IndexRange& range) const {
  return std::ranges::any_of(
      marks_, [&](const Seen& mark) { return mark.living && mark.range.id == range.id; });
}

void TallCount::write(const Ranges& ranges) {
  write_witness(ranges);
  write_store(ranges, true);
}

// A range that is merely given away is not witnessed, so that a new store in this place takes it.
void TallCount::write_witness(const Ranges& ranges) {
  const int subject = subject_.get();
  for (size_t place = 0; place < ranges.size(); ++place) {
    const IndexRange& range = ranges[place];
    const auto of_range = [&](const Seen& mark) { return mark.range.id == range.id; };
    if (range.first == range.end && std::ranges::none_of(marks_, of_range)) continue;
    const auto old = std::ranges::find_if(
        marks_, [&](const Seen& mark) { return mark.living && of_range(mark); });
    if (old != marks_.end() && old->range == range) continue;
    const std::string before = old != marks_.end() ? old->name() : "unfinished";
    const RangeMark mark{range, place,
                         old != marks_.end()
                             ? old->home
                             : home_of_mark(subject_, witness_->new_file(subject_, before))};
    if (renameat(subject, before.c_str(), subject, mark.name().c_str()) != 0) witness_->fail();
  }
  witness_->commit(subject_);
}

// The file is replaced, so that one of an older count never comes back unnoticed.
void TallCount::write_store(const Ranges& ranges, bool ready) {
  TallCountRecord record{key_.count_id, ranges, {}, witness_->path()};
  change_->put(name_, [&](const Descriptor& file) {
    const std::optional<Sha256> home = home_of(folder_.descriptor(), file);
    if (key_.stateful() && !home) {
      folder_.refuse(
          "",
          "is on a file system that records no file's creation, so a stateful key's copy "
          "could not be told from it");
    }
    if (key_.stateful() && ready) record.home = *home;
    folder_.overwrite(file, name_, record.encode());
  });
  change_->commit();

  // A backup of hard links still has the replaced file, which must not pass for the present one.
  struct stat status {};
  if (!file_ || (fstat(file_.get(), &status) == 0 && status.st_nlink == 0)) return;
  record.home = {};
  const SecureBytes contents = record.encode();
  folder_.overwrite(file_, name_, contents);
  if (ftruncate(file_.get(), std::ssize(contents)) != 0 || fdatasync(file_.get()) != 0)
    folder_.fail("writing", name_);
}

}  // namespace hashgrove
