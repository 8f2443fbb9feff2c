#include "cpu/tall/tree_setup.h"

#include <algorithm>

#include "cpu/core/hash/sha2.h"

namespace hashgrove::tall {
namespace {

Bytes public_seed(const TallSet& set, Bytes seed) {
  return seed.last(set.scheme == Scheme::hss ? kLmsIdentifierBytes : set.n);
}

void load_words(Family family, Bytes bytes, uint32_t* words) {
  for (size_t i = 0; i < bytes.size() / 4; ++i) {
    const uint32_t word = u32_at(bytes, 4 * i);
    words[i] = family == Family::sha2 ? word : __builtin_bswap32(word);
  }
}

// SHA-2's state after one block: `number` in the first `number_words` words, a seed, and zeros.
template <class Word>
void hash_first_block(uint32_t number, size_t number_words, const uint32_t (&seed)[8],
                      uint32_t* out) {
  constexpr size_t kParts = sizeof(Word) / 4;
  using Hash = Sha2<PlainOps<Word>>;
  Word constants[Hash::kRounds];
  for (int i = 0; i < Hash::kRounds; ++i) constants[i] = kSha512Rounds[i] >> (64 - 32 * kParts);
  Word block[16] = {};
  if (number_words != 0) block[number_words - 1] = number;
  for (size_t i = 0; i < 8; ++i) {
    block[number_words + i / kParts] |= Word{seed[i]} << 32 * (kParts - 1 - i % kParts);
  }
  Word state[8];
  Hash::initialize(state);
  Hash::compress_looped(state, block, constants);
  for (size_t i = 0; i < 8 * kParts; ++i) {
    out[i] = static_cast<uint32_t>(state[i / kParts] >> 32 * (kParts - 1 - i % kParts));
  }
  wipe(block, sizeof block);
  wipe(state, sizeof state);
}

}  // namespace

Wiped<Tree> key_tree(const TallSet& set, Bytes seed) noexcept {
  return tree_of_seeds(set, public_seed(set, seed), seed.first(set.n));
}

Wiped<Tree> tree_of_seeds(const TallSet& set, Bytes known, Bytes secret) noexcept {
  Wiped<Tree> tree{};
  tree.kind = kind_of(set);
  tree.family = set.family;
  tree.n = set.n;
  tree.known.height = set.height;
  tree.known.chains = set.chains();
  tree.known.steps = (1U << set.lg_w) - 1;
  load_words(set.family, known, tree.known.seed);
  load_words(set.family, secret, tree.secret.seed);
  if (set.family == Family::sha2 && tree.kind == TreeKind::wots) {
    hash_first_block<uint32_t>(0, 0, tree.known.seed, tree.known.state);
    hash_first_block<uint64_t>(0, 0, tree.known.seed, tree.known.wide_state);
  } else if (set.family == Family::sha2 && tree.kind == TreeKind::xmss) {
    constexpr uint32_t kPrf = 3, kPrfKeygen = 4;
    hash_first_block<uint32_t>(kPrf, 8, tree.known.seed, tree.known.state);
    if (!secret.empty())
      hash_first_block<uint32_t>(kPrfKeygen, 8, tree.secret.seed, tree.secret.state);
  }
  return tree;
}

Wiped<Tree> fors_trees(const TallSet& set, Bytes seed, uint32_t leaf) noexcept {
  Wiped<Tree> tree = key_tree(set, seed);
  tree.kind = TreeKind::fors;
  tree.known.height = set.fors_height;
  tree.known.keypair = leaf;
  return tree;
}

std::vector<uint8_t> encode_public_key(const TallSet& set, Bytes seed, Bytes root) {
  std::vector<uint8_t> key(set.public_key_bytes());
  const Output out(key);
  if (set.scheme == Scheme::hss) {
    to_bytes(set.layers, out.first(4));
    to_bytes(set.type(), out.subspan(4, 4));
    to_bytes(set.ots_type(), out.subspan(8, 4));
  } else if (set.scheme == Scheme::xmss) {
    to_bytes(set.type(), out.first(4));
  }
  const Bytes known = public_seed(set, seed);
  const Bytes first = set.scheme == Scheme::xmss ? root : known;
  const Bytes second = set.scheme == Scheme::xmss ? known : root;
  std::copy_backward(first.begin(), first.end(),
                     std::copy_backward(second.begin(), second.end(), key.end()));
  return key;
}

Bytes root_of(const TallSet& set, Bytes public_key) {
  return set.scheme == Scheme::xmss ? public_key.subspan(4, set.n) : public_key.last(set.n);
}

}  // namespace hashgrove::tall
