#include "provider/store/ranges.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "provider/base/error.h"

namespace hashgrove {
namespace {

[[noreturn]] void refuse_range(const std::string& problem) {
  throw Error(Reason::invalid_parameter, problem);
}

void check_room_for_range(const Ranges& ranges) {
  if (ranges.size() >= Ranges::kMost) refuse_range("a key has at most 1,024 exports and imports");
}

}  // namespace

Ranges Ranges::whole(const TallSet& set) {
  Ranges ranges;
  ranges.push_back({.end = set.max_signatures()});
  return ranges;
}

uint64_t Ranges::used() const {
  return std::transform_reduce(begin(), end(), uint64_t{0}, std::plus(),
                               [](const IndexRange& range) { return range.next - range.first; });
}

uint64_t Ranges::left() const {
  return std::transform_reduce(begin(), end(), uint64_t{0}, std::plus(),
                               std::mem_fn(&IndexRange::left));
}

std::string Ranges::describe() const {
  std::string text;
  for (const IndexRange& range : *this) {
    if (range.left() == 0) continue;
    text += (text.empty() ? "" : ", ") + std::to_string(range.next) + " to " +
            std::to_string(range.end - 1);
  }
  return text.empty() ? "none" : text;
}

void Ranges::raise(const IndexRange& other) {
  const auto range = std::ranges::find(*this, other.id, &IndexRange::id);
  if (range == end()) return;
  range->next = std::max(range->next, other.next);
  range->end = std::min(range->end, other.end);
}

bool Ranges::has(const IndexRange& other) const {
  return std::ranges::find(*this, other.id, &IndexRange::id) != end();
}

uint64_t Ranges::take() { return std::ranges::find_if(*this, &IndexRange::left)->next++; }

void Ranges::skip(uint64_t count) {
  for (IndexRange& range : *this) {
    const uint64_t step = std::min(count, range.left());
    range.next += step;
    count -= step;
  }
}

// An index of no range here was signed from a later one, so these were all used up before it.
void Ranges::go_after(uint64_t index) {
  for (IndexRange& range : *this) {
    const bool holds = range.first <= index && index < range.end;
    range.next = std::max(range.next, holds ? index + 1 : range.end);
    if (holds) return;
  }
}

void Ranges::end_at(uint64_t index) {
  for (IndexRange& range : *this) range.end = std::min(range.end, std::max(index, range.first));
}

// A number below all of them may be a count of signatures that was taken for an index.
void Ranges::go_to(uint64_t index) {
  if (std::ranges::all_of(*this, [&](const IndexRange& range) { return index < range.first; }))
    refuse_range(std::to_string(index) + " is below this copy's indices, which are " + describe());
  for (IndexRange& range : *this) range.next = std::max(range.next, std::min(index, range.end));
}

IndexRange Ranges::cut(std::optional<uint64_t> count, const std::array<uint8_t, 16>& id) {
  check_room_for_range(*this);
  const auto last = std::find_if(rbegin(), rend(), std::mem_fn(&IndexRange::left));
  const uint64_t most = last == rend() ? 0 : last->left();
  const uint64_t size = count.value_or(most);
  if (size == 0 || size > most)
    refuse_range("an export takes from 1 to " + std::to_string(most) + " indices of this copy");
  const IndexRange given{id, last->end - size, last->end - size, last->end};
  last->end = given.first;
  push_back({id, given.first, given.first, given.first});
  return given;
}

void Ranges::check_is_new(const IndexRange& range) const {
  if (has(range) || std::ranges::any_of(*this, [&](const IndexRange& own) {
        return std::max(own.first, range.first) < std::min(own.next, range.end);
      })) {
    refuse_range("this store has had the indices " + std::to_string(range.first) + " to " +
                 std::to_string(range.end - 1) + " before");
  }
}

// A range of ours that reaches into it comes from a backup that is older than the export.
void Ranges::receive(const IndexRange& range) {
  check_is_new(range);
  check_room_for_range(*this);
  for (IndexRange& own : *this) {
    if (own.next < range.end && range.first < own.end) own.end = std::max(own.next, range.first);
  }
  push_back(range);
}

}  // namespace hashgrove
