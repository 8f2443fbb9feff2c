#include "provider/signing/index_queue.h"

#include <algorithm>

#include "cpu/core/contract/threads.h"

namespace hashgrove {

std::vector<uint64_t> IndexQueue::take(const KeyStore& store, const KeyRecord& key, Demand demand,
                                       const StillWanted& wanted) {
  constexpr std::chrono::milliseconds kAskAgainAfter{100};
  const std::shared_ptr<Ticket> own(new Ticket{key.reference.id(), demand});
  std::unique_lock lock(mutex_);
  const auto place = tickets_.insert(tickets_.end(), own);
  const auto is_in_the_way = [&](const std::shared_ptr<Ticket>& other) {
    return other->is_writing && other->key == own->key;
  };
  try {
    for (Clock::time_point question = Clock::now() + kAskAgainAfter; !own->is_served();) {
      if (std::ranges::none_of(tickets_, is_in_the_way)) {
        write(lock, store, key, *own, wanted);
      } else if (written_.wait_until(lock, question) == std::cv_status::timeout) {
        lock.unlock();
        if (wanted && !wanted()) throw Error(Reason::cancelled);
        question = Clock::now() + kAskAgainAfter;
        lock.lock();
      }
    }
  } catch (const std::exception&) {
    if (!lock) lock.lock();
    own->has_left = true;
    tickets_.erase(place);
    written_.notify_all();
    throw;
  }
  tickets_.erase(place);
  if (own->failure) throw Error(own->failure->first, own->failure->second);
  return std::move(own->indices);
}

// It is given up if any of its callers leaves in time, so that no index is wasted.
void IndexQueue::write(std::unique_lock<std::mutex>& lock, const KeyStore& store,
                       const KeyRecord& key, Ticket& own, const StillWanted& wanted) {
  Tickets group;
  uint64_t total = 0;
  for (const std::shared_ptr<Ticket>& ticket : tickets_) {
    const bool joins = ticket->key == own.key && !ticket->is_served() && !ticket->goes_alone;
    if (ticket.get() != &own && (own.goes_alone || !joins)) continue;
    group.push_back(ticket);
    total += ticket->demand.most;
  }
  own.is_writing = true;
  lock.unlock();
  const auto all_wait = [&] {
    if (wanted && !wanted()) own.has_left = true;
    return std::ranges::none_of(group, [](const auto& ticket) { return ticket->has_left.load(); });
  };
  try {
    const std::vector<uint64_t> indices = store.while_wanted(all_wait)->take_indices(
        key, group.size() == 1 ? own.demand : Demand{total, total});
    lock.lock();
    for (std::span rest(indices); const std::shared_ptr<Ticket>& ticket : group) {
      const std::span share = rest.first(std::min<size_t>(ticket->demand.most, rest.size()));
      ticket->indices.assign(share.begin(), share.end());
      rest = rest.subspan(share.size());
    }
  } catch (const Error& error) {
    if (own.has_left) throw;
    lock.lock();
    for (const std::shared_ptr<Ticket>& ticket : group) {
      if (error.reason() == Reason::key_spent && group.size() > 1) {
        ticket->goes_alone = true;
      } else if (error.reason() != Reason::cancelled) {
        ticket->failure.emplace(error.reason(), error.what());
      }
    }
  }
  own.is_writing = false;
  written_.notify_all();
}

}  // namespace hashgrove
