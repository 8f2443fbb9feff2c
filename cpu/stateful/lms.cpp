// RFC 8554, with the hashes of RFC 9858. The secrets follow its appendix A.

#include <algorithm>

#include "cpu/core/contract/fault_injection.h"
#include "cpu/stateful/stateful.h"

namespace hashgrove::tall {
namespace {

constexpr uint32_t kDPblc = 0x8080, kDMesg = 0x8181, kDLeaf = 0x8282, kDIntr = 0x8383;
constexpr uint32_t kRandomizerChain = 0xfffd;

// An LMS public key is its two types, I and the root.
constexpr size_t kRootOffset = 8 + kLmsIdentifierBytes;

// The fields of an LMS signature (section 5.4), which starts `bytes`.
template <class Span>
struct Fields {
  static size_t size(const TallSet& set) {
    return 12 + size_t{1 + set.chains() + set.height} * set.n;
  }

  Fields(const TallSet& set, Span bytes)
      : q(bytes.first(4)),
        ots_type(bytes.subspan(4, 4)),
        c(bytes.subspan(8, set.n)),
        y(bytes.subspan(8 + set.n, size_t{set.chains()} * set.n)),
        type(bytes.subspan(8 + set.n + y.size(), 4)),
        path(bytes.subspan(12 + set.n + y.size(), size_t{set.height} * set.n)) {}

  Span q, ots_type, c, y, type, path;
};

class Lms final : public PlainTree {
 public:
  Lms(Hasher& hasher, const TallSet& set, Bytes public_key)
      : PlainTree(hasher, set, public_key.subspan(8, kLmsIdentifierBytes)) {}

  Node randomizer(Bytes seed, uint32_t q) { return chain_start(seed, q, kRandomizerChain); }

  Hasher& start_digest(uint32_t q, Bytes c) { return start(q, kDMesg).add(c); }

  Node digest(uint32_t q, Bytes c, const MessageFeed& message) {
    message(start_digest(q, c));
    return finish();
  }

 private:
  Hasher& start(uint32_t q_or_r, uint32_t chain_or_domain) {
    return hasher_.start(function())
        .add(public_seed_)
        .number(uint64_t{q_or_r} << 16 | chain_or_domain, 6);
  }

  Node chain_start(Bytes secret_seed, uint32_t q, uint32_t chain) override {
    start(q, chain).number(0xff, 1).add(secret_seed);
    return finish();
  }

  Node chain_step(uint32_t q, uint32_t chain, uint32_t step, const Node& node) override {
    start(q, chain).number(step, 1).add(bytes(node));
    return finish();
  }

  Node leaf_from_ends(uint32_t q, Output ends) override {
    start(q, kDPblc).add(ends);
    const Node key = finish();
    start((1U << set_.height) + q, kDLeaf).add(bytes(key));
    return finish();
  }

  Node parent(uint32_t level, uint32_t index, const Node& left, const Node& right) override {
    start((1U << (set_.height - level)) + index, kDIntr).add(bytes(left)).add(bytes(right));
    return finish();
  }
};

struct Level {
  TallSet set;
  Bytes public_key;
  Fields<Bytes> signature;
};

// Section 6.3, up to the hashing.
const char* parse_levels(uint32_t count, Bytes public_key, Bytes rest, std::vector<Level>& levels) {
  if (rest.size() < 4) return kWrongLength;
  if (u32_at(rest, 0) != count - 1) return "its number of levels is not the key's";
  rest = rest.subspan(4);
  for (uint32_t level = 0; level < count; ++level) {
    if (level != 0) public_key = rest;
    if (public_key.size() < 8) return kWrongLength;
    const std::optional<TallSet> set = lms_set(u32_at(public_key, 0), u32_at(public_key, 4));
    if (!set) return "it holds a key of an unknown type";
    const size_t key_bytes = kRootOffset + set->n;
    const size_t start = level == 0 ? 0 : key_bytes;
    const size_t end = start + Fields<Bytes>::size(*set);
    if (rest.size() < end) return kWrongLength;
    const Fields fields(*set, rest.subspan(start));
    if (to_int(fields.ots_type) != set->ots_type() || to_int(fields.type) != set->type()) {
      return "its type is not the key's";
    }
    if (to_int(fields.q) >> set->height != 0) return kIndexOutOfRange;
    levels.push_back({*set, public_key.first(key_bytes), fields});
    rest = rest.subspan(end);
  }
  return rest.empty() ? nullptr : kWrongLength;
}

}  // namespace

std::optional<uint64_t> hss_index(const TallSet& set, Bytes public_key, Bytes signature) {
  std::vector<Level> levels;
  if (parse_levels(set.layers, public_key.subspan(4), signature, levels) != nullptr)
    return std::nullopt;
  uint64_t index = 0;
  for (const Level& level : levels) {
    if (index >> (64 - level.set.height) != 0) return std::nullopt;
    index = index << level.set.height | to_int(level.signature.q);
  }
  return index;
}

Node hss_start(Hasher& hasher, const TallKey& key, uint32_t index) {
  Lms lms(hasher, key.set, key.public_key.subspan(4));
  Node c = lms.randomizer(key.seed.first(key.set.n), index);
  fault_point(FaultSite::message, c.data(), key.set.n);
  lms.start_digest(index, Bytes(c).first(key.set.n));
  return c;
}

bool hss_sign(Hasher& hasher, const TallKey& key, uint32_t index, const MessageHashes& hashes,
              Output signature) {
  const size_t n = key.set.n;
  Lms lms(hasher, key.set, key.public_key.subspan(4));
  const Fields fields(key.set, signature.subspan(4));
  to_bytes(0, signature.first(4));
  to_bytes(index, fields.q);
  to_bytes(key.set.ots_type(), fields.ots_type);
  to_bytes(key.set.type(), fields.type);
  std::copy_n(hashes[0].randomizer.data(), n, fields.c.data());
  lms.sign_once(key.seed.first(n), index, hashes[0].digest, fields.y);
  const Node root = lms.root_from_signature(index, hashes[1].digest, fields.y, fields.path);
  return starts_with(root, key.public_key.last(n)) && starts_with(hashes[1].randomizer, fields.c);
}

// Each level signs the key of the next, and the last signs the message.
const char* hss_verify(Hasher& hasher, const TallSet& set, Bytes public_key,
                       const MessageFeed& message, Bytes signature) {
  std::vector<Level> levels;
  if (const char* problem = parse_levels(set.layers, public_key.subspan(4), signature, levels)) {
    return problem;
  }
  for (size_t i = 0; i < levels.size(); ++i) {
    const Level& level = levels[i];
    const MessageFeed next_key = [&](Hasher& hash) { hash.add(levels[i + 1].public_key); };
    const auto q = static_cast<uint32_t>(to_int(level.signature.q));
    Lms lms(hasher, level.set, level.public_key);
    const Node digest =
        lms.digest(q, level.signature.c, i + 1 < levels.size() ? next_key : message);
    const Node root = lms.root_from_signature(q, digest, level.signature.y, level.signature.path);
    if (!std::equal(root.data(), root.data() + level.set.n, &level.public_key[kRootOffset])) {
      return kMismatch;
    }
  }
  return nullptr;
}

}  // namespace hashgrove::tall
