#include "provider/etcd/follower.h"

#include "provider/base/events.h"
#include "provider/store/key_rules.h"

namespace hashgrove::etcd {

void add_to_counts(Mirror& mirror, const std::map<KeyId, uint64_t>& counts,
                   const StillWanted& wanted) {
  std::vector<std::string> names;
  names.reserve(counts.size());
  for (const auto& [id, count] : counts) names.push_back(count_name(id));
  mirror.change(names, wanted, [&](Transaction& transaction) {
    for (const auto& count : counts) {
      const KeyId& id = count.first;
      const Entry& entry = transaction.get(count_name(id));
      if (const std::optional<uint64_t> before = if_sound([&] { return count_in(entry, id); }))
        transaction.put(count_name(id),
                        CountRecord{id, saturated_sum(*before, count.second)}.encode());
    }
  });
}

Follower::Follower(Mirror& mirror)
    : mirror_(mirror), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Follower::count(const KeyId& id, uint64_t signatures) {
  const std::lock_guard lock(mutex_);
  unwritten_[id] += signatures;
}

std::string Follower::why_out_of_touch() const {
  if (mirror_.age() < std::chrono::seconds(2)) return "";
  const std::lock_guard lock(mutex_);
  return problem_.empty() ? "etcd is slow, cut off, or without a quorum" : problem_;
}

// As many as one transaction takes. Returns whether more wait.
bool Follower::write_counts(const StillWanted& wanted) {
  constexpr size_t kMostKeys = 100;
  std::unique_lock lock(mutex_);
  const std::map<KeyId, uint64_t> counts(
      unwritten_.begin(), std::next(unwritten_.begin(), static_cast<ptrdiff_t>(std::min(
                                                            unwritten_.size(), kMostKeys))));
  lock.unlock();
  if (!counts.empty()) add_to_counts(mirror_, counts, wanted);
  lock.lock();
  for (const auto& [id, count] : counts) {
    if ((unwritten_[id] -= count) == 0) unwritten_.erase(id);
  }
  return counts.size() == kMostKeys;
}

// Counts are written seldom, since etcd keeps each version until it is compacted.
void Follower::run(const std::stop_token& stop) noexcept {
  constexpr int kRoundsBetweenCounts = 50;
  const StillWanted wanted = [&] { return !stop.stop_requested(); };
  std::condition_variable_any never;
  for (int rounds_left = kRoundsBetweenCounts; !stop.stop_requested(); --rounds_left) {
    {
      std::unique_lock lock(mutex_);
      never.wait_for(lock, stop, kFollowInterval, [] { return false; });
    }
    try {
      mirror_.refresh(wanted);
      if (rounds_left <= 0 || stop.stop_requested()) {
        rounds_left = kRoundsBetweenCounts;
        if (write_counts(wanted)) rounds_left = 0;
      }
      const std::lock_guard lock(mutex_);
      problem_.clear();
    } catch (const std::exception& error) {
      const bool is_news = !why_out_of_touch().empty();
      const std::lock_guard lock(mutex_);
      if (is_news && problem_.empty() && wanted())
        report_event(Event::store_out_of_touch, error.what());
      if (is_news) problem_ = error.what();
    }
  }
}

}  // namespace hashgrove::etcd
