#include "provider/etcd/reserve.h"

#include "provider/store/key_rules.h"

namespace hashgrove::etcd {

void check_ready(const KeyRecord& key, const SharedRanges& shared) {
  if (!shared.ranges.empty() && (shared.ready || !key.stateful() || shared.ranges.left() == 0))
    return;
  const std::string id = short_id(key.reference.id());
  throw Error(Reason::key_not_adopted,
              "the key " + id +
                  " may have signed past its count, since etcd was restored or the key came "
                  "without one; run `hashgrove key adopt " +
                  id + "`");
}

Reserve::OfKey& Reserve::of(const KeyId& id) {
  const std::lock_guard lock(mutex_);
  return keys_[id];
}

// What is reserved and not used is lost. So a key that signs seldom, or has few left, takes one
// index at a time.
uint64_t Reserve::take(const KeyRecord& key, const StillWanted& wanted,
                       const std::function<void()>& before_asking) {
  using namespace std::chrono_literals;
  constexpr uint64_t kMostAtOnce = 256;
  OfKey& own = of(key.reference.id());
  const std::lock_guard lock(own.mutex);
  const Time now = std::chrono::system_clock::now();
  if (abs(now - own.reserved) > 1s || own.generation != mirror_.generation()) own.indices.clear();
  if (abs(now - own.second_began) > 1s) {
    own.second_began = now;
    own.taken_in_second = 0;
  }
  if (own.indices.empty()) {
    before_asking();
    std::deque<uint64_t> indices;
    mirror_.change_ranges(
        key, wanted, Mirror::Damage::refuse, [&](Transaction& transaction, SharedRanges& shared) {
          key_in(transaction.get(key_name(key.reference.id())), key.reference.id());
          check_ready(key, shared);
          if (wanted && !wanted()) throw Error(Reason::cancelled);
          const uint64_t left = within(shared.ranges, *key.reference.tall_set()).left();
          indices =
              take_indices(key, shared.ranges,
                           std::min({1 + own.taken_in_second / 8, 1 + left / 256, kMostAtOnce}));
          shared.ready = true;
          own.generation = generation_in(transaction.get(kGenerationName));
        });
    own.indices = std::move(indices);
    own.reserved = std::chrono::system_clock::now();
  }
  ++own.taken_in_second;
  const uint64_t index = own.indices.front();
  own.indices.pop_front();
  return index;
}

}  // namespace hashgrove::etcd
