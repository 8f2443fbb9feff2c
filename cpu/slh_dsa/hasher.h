// Lanes of hashes for one parameter set, on the chosen instructions.
#pragma once

#include <atomic>

#include "cpu/core/contract/job.h"
#include "cpu/core/hash/secret.h"
#include "cpu/lanes/isa.h"

namespace hashgrove::cpu {

class ThreadPool;

// What all the threads of one computation share.
struct Context {
  const Params& params;
  const Isa& isa;
  ThreadPool& pool;
  const MaskSource* masks = nullptr;  // if set, every hash of a secret is masked
  mutable std::atomic<uint32_t> mask_streams{0};
  uint32_t lane_swap = 0;  // 1 if each hash runs in its neighbour's lane

  // For a second computation, which shares neither lanes nor masks with this one.
  Context second() const { return {params, isa, pool, masks, uint32_t{1} << 31, 1}; }
};

Wiped<KeyState> key_state(const Job& job);

// Copies nodes between a signature's bytes and the hash's word order.
void read_nodes(const Params& params, const uint8_t* bytes, uint32_t count, uint32_t* words);
void write_nodes(const Params& params, const uint32_t* words, uint32_t count, uint8_t* bytes);

// For public nodes.
inline bool same_node(const Params& params, const uint32_t* a, const uint32_t* b) {
  return std::memcmp(a, b, params.n) == 0;
}
bool has_bytes(const Params& params, const uint32_t* node, const uint8_t* bytes);

// For one thread. It wipes its keys, and the stack that the kernels used, when it ends.
class Hasher {
 public:
  explicit Hasher(const Context& context);
  Hasher(const Hasher&) = delete;
  Hasher& operator=(const Hasher&) = delete;
  ~Hasher();

  void set_lane(uint32_t lane, const KeyState& key, const Address& address) {
    lane = place(lane);
    if (keys_[lane] != &key) set_key(lane, key);
    AddressOf<Row>& rows = input_.address;
    rows.layer.lane[lane] = address.layer;
    rows.tree_high.lane[lane] = address.tree_high;
    rows.tree_low.lane[lane] = address.tree_low;
    rows.type.lane[lane] = address.type;
    rows.keypair.lane[lane] = address.keypair;
    rows.chain_or_height.lane[lane] = address.chain_or_height;
    rows.step_or_index.lane[lane] = address.step_or_index;
  }
  // Whoever touches a row's lanes directly must apply Context::lane_swap.
  AddressOf<Row>& address() { return input_.address; }

  // Nodes have an even number of words.
  void put(Row* rows, uint32_t lane, const uint32_t* words, uint32_t nodes = 1) const {
    lane = place(lane);
    for (size_t i = 0; i < nodes * words_; i += 2) {
      rows[i].lane[lane] = words[i];
      rows[i + 1].lane[lane] = words[i + 1];
    }
  }
  void get(const Row* rows, uint32_t lane, uint32_t* words) const {
    lane = place(lane);
    for (size_t i = 0; i < words_; i += 2) {
      words[i] = rows[i].lane[lane];
      words[i + 1] = rows[i + 1].lane[lane];
    }
  }

  uint32_t chain_width() const { return chain_units_.bulk->width; }

  // F, `steps` times in place.
  void advance(Row* value, uint32_t steps, uint32_t lanes) {
    lanes = with_neighbours(lanes);
    chain_units_.for_lanes(lanes).chain[size_](input_, {value, steps}, lanes);
  }

  // PRF and then F, `steps` times. The result is public. Masking allows no trace.
  void derive(AddressType prf_type, uint32_t steps, Row* value, uint32_t lanes,
              Row* trace = nullptr) {
    lanes = with_neighbours(lanes);
    const HashUnit& unit = chain_units_.for_lanes(lanes);
    (masked_ ? unit.masked_chain : unit.chain)[size_](
        input_, {value, steps, true, prf_type, trace, &masks_}, lanes);
    declassify(value, words_ * sizeof(Row));
  }

  // H for two nodes, and T for more.
  void compress(const Row* in, uint32_t nodes, Row* out, uint32_t lanes) {
    lanes = with_neighbours(lanes);
    const HashUnit& unit = tree_units_.for_lanes(lanes);
    (nodes == 2 ? unit.pair : unit.many)[size_](input_, in, nodes, out, lanes);
  }

  // Null where a lone T runs in a lane like any other.
  LoneKernel lone_kernel() const { return tree_units_.bulk->lone; }

 private:
  void set_key(uint32_t lane, const KeyState& key);
  uint32_t place(uint32_t lane) const { return lane ^ swap_; }
  uint32_t with_neighbours(uint32_t lanes) const { return lanes + (lanes & swap_); }

  LaneInput input_{};
  const KeyState* keys_[kLanes] = {};
  MaskSource masks_{};
  UnitPair chain_units_;
  UnitPair tree_units_;
  size_t words_;  // not 32 bits wide, or each store to a row would reload it
  uint32_t size_;
  uint32_t swap_;
  bool wide_seed_;
  bool masked_;
};

// Gathers independent H or T calls of one length until they fill the lanes.
class PendingHashes {
 public:
  PendingHashes(const Context& context, Hasher& hasher)
      : words_(context.params.words()), hasher_(hasher) {}

  void add_pair(const KeyState& key, const Address& address, const uint32_t* left,
                const uint32_t* right, uint32_t* out) {
    hasher_.put(in_ + words_, count_, right);
    add(key, address, left, 1, 2, out);
  }
  // The parent of `node`, which has that height and index.
  void add_parent(const KeyState& key, const Position& position, AddressType type, uint32_t height,
                  uint32_t index, const uint32_t* node, const uint32_t* sibling, uint32_t* out) {
    const bool is_right = index % 2 != 0;
    add_pair(key, position.address(type, height + 1, index / 2), is_right ? sibling : node,
             is_right ? node : sibling, out);
  }
  void add_many(const KeyState& key, const Address& address, const uint32_t* words, uint32_t nodes,
                uint32_t* out) {
    add(key, address, words, nodes, nodes, out);
  }
  // Results are ready only after this.
  void flush();

  // T at once, for when there is nothing to share the lanes with.
  void hash_lone(const KeyState& key, const Address& address, const uint32_t* words, uint32_t nodes,
                 uint32_t* out);

 private:
  void add(const KeyState& key, const Address& address, const uint32_t* words, uint32_t given,
           uint32_t nodes, uint32_t* out) {
    hasher_.set_lane(count_, key, address);
    hasher_.put(in_, count_, words, given);
    nodes_ = nodes;
    outputs_[count_++] = out;
    if (count_ == kLanes) flush();
  }

  static_assert(kMaxForsTrees <= kMaxChains);
  Row in_[kMaxChains * kMaxWords];
  uint32_t* outputs_[kLanes] = {};
  uint32_t count_ = 0;
  uint32_t nodes_ = 0;
  uint32_t words_;
  Hasher& hasher_;
};

}  // namespace hashgrove::cpu
