#include "cpu/slh_dsa/hasher.h"

#include <algorithm>
#include <bit>

#include "cpu/core/spec/key_setup.h"

namespace hashgrove::cpu {
namespace {

// wire_word(), two words at a time.
void convert_nodes(const Params& params, const uint8_t* from, uint32_t count, uint8_t* to) {
  const size_t size = size_t{count} * params.n;
  const bool swapped = params.family == Family::sha2;
  for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
    uint64_t pair = 0;
    std::memcpy(&pair, from + i, sizeof pair);
    if (swapped) pair = std::rotl(__builtin_bswap64(pair), 32);
    std::memcpy(to + i, &pair, sizeof pair);
  }
}

}  // namespace

Wiped<KeyState> key_state(const Job& job) {
  struct Seeds {
    uint32_t secret[kMaxWords], open[kMaxWords];
  };
  Wiped<Seeds> seeds{};
  std::memcpy(seeds.secret, job.input.sk_seed, job.params->n);
  std::memcpy(seeds.open, job.input.pk_seed, job.params->n);
  Wiped<KeyState> key{};
  set_up_key(job.params->family, uses_sha512(*job.params), seeds.secret, seeds.open, key);
  return key;
}

void read_nodes(const Params& params, const uint8_t* bytes, uint32_t count, uint32_t* words) {
  convert_nodes(params, bytes, count, reinterpret_cast<uint8_t*>(words));
}

void write_nodes(const Params& params, const uint32_t* words, uint32_t count, uint8_t* bytes) {
  convert_nodes(params, reinterpret_cast<const uint8_t*>(words), count, bytes);
}

bool has_bytes(const Params& params, const uint32_t* node, const uint8_t* bytes) {
  uint8_t own[kMaxN];
  write_nodes(params, node, 1, own);
  return std::memcmp(own, bytes, params.n) == 0;
}

Hasher::Hasher(const Context& context)
    : chain_units_(context.params.family == Family::shake ? context.isa.keccak
                                                          : context.isa.sha256),
      tree_units_(uses_sha512(context.params) ? context.isa.sha512 : chain_units_),
      words_(context.params.words()),
      size_(context.params.suite() % 3),
      swap_(context.lane_swap),
      wide_seed_(uses_sha512(context.params)),
      masked_(context.masks != nullptr) {
  if (!masked_) return;
  masks_ = *context.masks;
  masks_.stream = ++context.mask_streams;
}

Hasher::~Hasher() {
  wipe(input_.key.secret, sizeof input_.key.secret);
  wipe(&masks_, sizeof masks_);
  wipe_stack();
}

void Hasher::set_key(uint32_t lane, const KeyState& key) {
  keys_[lane] = &key;
  for (int i = 0; i < 8; ++i) {
    input_.key.seed[i].lane[lane] = key.seed[i];
    input_.key.secret[i].lane[lane] = key.secret[i];
  }
  if (!wide_seed_) return;
  for (int i = 0; i < 16; ++i) input_.key.wide_seed[i].lane[lane] = key.wide_seed[i];
}

void PendingHashes::flush() {
  if (count_ == 0) return;
  Row out[kMaxWords];
  hasher_.compress(in_, nodes_, out, count_);
  for (uint32_t lane = 0; lane < count_; ++lane) hasher_.get(out, lane, outputs_[lane]);
  count_ = 0;
}

void PendingHashes::hash_lone(const KeyState& key, const Address& address, const uint32_t* words,
                              uint32_t nodes, uint32_t* out) {
  if (const LoneKernel kernel = hasher_.lone_kernel()) {
    uint32_t hash[kMaxWords];
    kernel(key, address, words, nodes * words_, hash);
    std::copy_n(hash, words_, out);
  } else {
    add_many(key, address, words, nodes, out);
    flush();
  }
}

}  // namespace hashgrove::cpu
