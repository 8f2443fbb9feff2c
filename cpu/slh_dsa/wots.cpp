#include "cpu/slh_dsa/wots.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/core/contract/fault_injection.h"

namespace hashgrove::cpu {
namespace {

// The chains of several keys, sorted by their digits, which are public.
class ChainsByDigit {
 public:
  struct Chain {
    uint8_t key, chain, digit;
  };

  ChainsByDigit(const Params& params, std::span<const WotsKey> keys) {
    uint8_t digits[kMaxLayers][kMaxChains];
    uint32_t next[kChainValues + 1] = {};
    for (size_t key = 0; key < keys.size(); ++key) {
      for (uint32_t chain = 0; chain < params.chains(); ++chain) {
        digits[key][chain] = static_cast<uint8_t>(wots_digit(params, keys[key].node, chain));
        ++next[digits[key][chain] + 1];
      }
    }
    for (uint32_t digit = 0; digit < kChainValues; ++digit) next[digit + 1] += next[digit];
    std::copy_n(next, kChainValues + 1, starts_);
    for (size_t key = 0; key < keys.size(); ++key) {
      for (uint32_t chain = 0; chain < params.chains(); ++chain) {
        const uint8_t digit = digits[key][chain];
        chains_[next[digit]++] = {static_cast<uint8_t>(key), static_cast<uint8_t>(chain), digit};
      }
    }
  }

  std::span<const Chain> between(uint32_t first_digit, uint32_t end_digit) const {
    return {chains_ + starts_[first_digit], chains_ + starts_[end_digit]};
  }

 private:
  static_assert(kLanes <= kMaxLayers);
  Chain chains_[kMaxLayers * kMaxChains];
  uint32_t starts_[kChainValues + 1];
};

// When the running chains end. A set of lanes is a bit mask, since a branch for each lane would be
// mispredicted too often. No chain is longer than the ring, so each place stands for one time.
class ChainEnds {
 public:
  void expect(uint32_t lane, uint32_t steps) { after(steps) |= 1U << lane; }

  // Some chain must be running.
  uint32_t steps_to_next() {
    uint32_t steps = 1;
    while (after(steps) == 0) ++steps;
    return steps;
  }

  // Returns the lanes whose chains end there.
  uint32_t advance(uint32_t steps) {
    now_ += steps;
    return std::exchange(after(0), 0);
  }

 private:
  uint32_t& after(uint32_t steps) { return ring_[(now_ + steps) % kChainValues]; }

  uint32_t ring_[kChainValues] = {};
  uint32_t now_ = 0;
};

void fill(Row& row, uint32_t value) { std::fill_n(row.lane, kLanes, value); }

}  // namespace

void wots_public_keys(const Context& context, std::span<const WotsKey> keys, Row* trace) {
  const Params& params = context.params;
  const size_t words = params.words();
  const auto count = static_cast<uint32_t>(keys.size());
  constexpr uint32_t kHalf = kLanes / 2;
  Hasher hasher(context);
  // Keys that fill only half of a vector run two chains each.
  const bool folded = count <= kHalf && hasher.chain_width() > kHalf && trace == nullptr;
  for (uint32_t lane = 0; lane < count; ++lane) {
    const Address address = keys[lane].position.address(kWotsHash);
    hasher.set_lane(lane, *keys[lane].key, address);
    if (folded) hasher.set_lane(kHalf + lane, *keys[lane].key, address);
  }

  Row ends[(kMaxChains + 1) * kMaxWords];
  Row& chain_row = hasher.address().chain_or_height;
  for (uint32_t chain = 0; chain < params.chains(); chain += folded ? 2 : 1) {
    Row* end = ends + chain * words;
    fill(chain_row, chain);
    if (folded) std::fill_n(chain_row.lane + kHalf, kHalf, chain + 1);
    hasher.derive(kWotsPrf, kChainSteps, end, folded ? kLanes : count,
                  trace == nullptr ? nullptr : trace + chain * words * kChainValues);
    if (!folded) continue;
    for (size_t i = 0; i < words; ++i) std::copy_n(end[i].lane + kHalf, kHalf, end[words + i].lane);
  }
  fault_point(FaultSite::wots, ends, params.chains() * words * sizeof(Row));

  fill(chain_row, 0);
  fill(hasher.address().type, kWotsPublicKey);
  Row out[kMaxWords];
  hasher.compress(ends, params.chains(), out, count);
  for (uint32_t lane = 0; lane < count; ++lane) hasher.get(out, lane, keys[lane].node);
}

void wots_sign_from_trace(const Params& params, const Row* trace, uint32_t lane,
                          const uint32_t* message, uint8_t* signature) {
  const size_t words = params.words();
  uint32_t values[kMaxChains * kMaxWords];
  for (uint32_t chain = 0; chain < params.chains(); ++chain) {
    const Row* rows = trace + (chain * kChainValues + wots_digit(params, message, chain)) * words;
    for (size_t i = 0; i < words; ++i) values[chain * words + i] = rows[i].lane[lane];
  }
  declassify(values, sizeof values);
  write_nodes(params, values, params.chains(), signature);
}

// Lanes hold chains of one length, so that no value short of the signature leaves a kernel.
void wots_sign(const Context& context, std::span<const WotsKey> keys, uint8_t* body) {
  const Params& params = context.params;
  const ChainsByDigit sorted(params, keys);
  Hasher hasher(context);
  Row value[kMaxWords];
  for (uint32_t digit = 0; digit < kChainValues; ++digit) {
    for (auto chains = sorted.between(digit, digit + 1); !chains.empty();) {
      const auto lanes = static_cast<uint32_t>(std::min<size_t>(kLanes, chains.size()));
      for (uint32_t lane = 0; lane < lanes; ++lane) {
        const WotsKey& key = keys[chains[lane].key];
        hasher.set_lane(lane, *key.key, key.position.address(kWotsHash, chains[lane].chain));
      }
      hasher.derive(kWotsPrf, digit, value, lanes);
      for (uint32_t lane = 0; lane < lanes; ++lane) {
        uint32_t node[kMaxWords];
        hasher.get(value, lane, node);
        const size_t position =
            params.wots_position(keys[chains[lane].key].position.layer) + chains[lane].chain;
        write_nodes(params, node, 1, body + position * params.n);
      }
      chains = chains.subspan(lanes);
    }
  }
}

// The longest chains start first, and a lane takes the next chain as soon as its own ends.
void wots_finish_chains(const Params& params, Hasher& hasher, std::span<const WotsKey> keys,
                        uint32_t* values) {
  const ChainsByDigit sorted(params, keys);
  auto waiting = sorted.between(0, kChainSteps);
  uint32_t* step = hasher.address().step_or_index.lane;
  uint32_t* running[kLanes] = {};
  Row value[kMaxWords] = {};
  ChainEnds ends;
  uint32_t idle = (1U << hasher.chain_width()) - 1;
  uint32_t busy = 0;
  while (true) {
    for (; idle != 0 && !waiting.empty(); idle &= idle - 1) {
      const uint32_t lane = std::countr_zero(idle);
      const auto [key, chain, digit] = waiting.front();
      waiting = waiting.subspan(1);
      running[lane] = values + (size_t{key} * params.chains() + chain) * params.words();
      hasher.set_lane(lane, *keys[key].key, keys[key].position.address(kWotsHash, chain, digit));
      hasher.put(value, lane, running[lane]);
      ends.expect(lane, kChainSteps - digit);
      busy |= 1U << lane;
    }
    if (busy == 0) return;
    const uint32_t steps = ends.steps_to_next();
    hasher.advance(value, steps, std::bit_width(busy));
    for (uint32_t lane = 0; lane < kLanes; ++lane) step[lane] += steps;
    idle = ends.advance(steps);
    busy &= ~idle;
    for (uint32_t ended = idle; ended != 0; ended &= ended - 1) {
      const uint32_t lane = std::countr_zero(ended);
      hasher.get(value, lane, running[lane]);
    }
  }
}

}  // namespace hashgrove::cpu
