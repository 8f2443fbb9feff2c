#include "provider/signing/tall_keys.h"

#include <algorithm>

#include "cpu/stateful/stateful.h"
#include "cpu/tall/slh_dsa.h"
#include "cpu/tall/stored_tree.h"
#include "cpu/tall/tree_setup.h"
#include "provider/base/error.h"
#include "provider/signing/runtime.h"

namespace hashgrove {
namespace {

using tall::Output;

[[noreturn]] void throw_fault(Runtime& runtime, const char* where) {
  runtime.engine().report_fault();
  throw Error(Reason::fault_detected, where);
}

// libcrypto's hashes. With `twice` each is computed twice, from one reading of its input.
class LibraryHasher final : public tall::Hasher {
 public:
  LibraryHasher(Runtime& runtime, bool twice) : runtime_(runtime), digest_(runtime.primitives()) {
    if (twice) twin_.emplace(runtime.primitives());
  }

  Hasher& start(tall::HashFunction function) override {
    constexpr HashId kIds[] = {HashId::sha256, HashId::sha512, HashId::shake256};
    digest_.start(kIds[static_cast<size_t>(function)]);
    if (twin_) twin_->start(kIds[static_cast<size_t>(function)]);
    return *this;
  }

  Hasher& add(Bytes bytes) override {
    digest_.add(bytes);
    if (twin_) twin_->add(bytes);
    return *this;
  }

  void finish(Output out) override {
    Wiped<std::array<uint8_t, 64>> hash{};
    std::copy_n(digest_.finish(hash).data(), out.size(), out.data());
    if (twin_ && CRYPTO_memcmp(twin_->finish(hash).data(), out.data(), out.size()) != 0) {
      throw_fault(runtime_, "in a one-time signature");
    }
  }

 private:
  Runtime& runtime_;
  Digest digest_;
  std::optional<Digest> twin_;
};

tall::MessageFeed feed_of(const Message& message) {
  return
      [&message](tall::Hasher& hasher) { message.feed([&](Bytes bytes) { hasher.add(bytes); }); };
}

// For PRF_msg and H_msg, which are FIPS 205's.
Params message_params(const TallSet& set) {
  return {.name = "",
          .family = set.family,
          .n = set.n,
          .layers = 1,
          .tree_height = set.height,
          .fors_height = set.fors_height,
          .fors_trees = set.fors_trees};
}

// One operation: its counts, its progress, and its second computations.
class Work {
 public:
  Work(Runtime& runtime, Operation operation, const TallProgress& progress)
      : runtime_(runtime),
        builder_(runtime.engine().tall()),
        counters_(runtime.engine().counters()),
        operation_(operation),
        progress_(progress) {
    counters_.count_started(operation, 1);
  }
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;
  ~Work() {
    if (!completed_) counters_.count_other_end(operation_);
  }

  Place complete() {
    counters_.count_completed(place_, operation_);
    completed_ = true;
    return place_;
  }

  tall::CpuTree on_cpu(const tall::Tree& tree) { return builder_.on_cpu(tree); }

  // Returns compute(build_nodes). With fault_check, it does that twice. `chore` is done once,
  // within the first build, where a card would otherwise leave this thread waiting.
  template <class Compute>
  auto checked(const Compute& compute, std::function<void()> chore = nullptr) {
    const auto do_chore = [&] {
      if (chore) std::exchange(chore, nullptr)();
    };
    const double passes = runtime_.settings().fault_check ? 2 : 1;
    const auto pass = [&](double before) {
      return compute([&](const tall::Tree& tree, tall::NodeRange nodes, uint8_t* out) {
        place_ = builder_.build(tree, nodes, out, [&](double done) {
          do_chore();
          report((before + done) / passes);
        });
        do_chore();
      });
    };
    report(0);
    auto result = pass(0);
    if (passes == 2 && !(pass(1) == result)) throw_fault(runtime_, "in a tall tree");
    report(1);
    return result;
  }

 private:
  void report(double done) const {
    if (progress_ && !progress_(done)) throw Error(Reason::cancelled);
  }

  Runtime& runtime_;
  TallBuilder& builder_;
  Counters& counters_;
  const Operation operation_;
  const TallProgress& progress_;
  Place place_ = Place::cpu;
  bool completed_ = false;
};

void check_secret(const TallSet& set, Bytes seed) {
  if (!set.can_sign()) throw Error(Reason::invalid_parameter, "only a single tree can sign");
  if (seed.size() != set.seed_bytes()) {
    throw Error(Reason::invalid_parameter,
                set.name() + " takes a seed of " + std::to_string(set.seed_bytes()) + " bytes");
  }
}

class Signer {
 public:
  Signer(Runtime& runtime, const TallKey& key, const StoredNodes& nodes, Work& work,
         Output signature)
      : runtime_(runtime),
        key_(key),
        set_(key.set),
        nodes_(nodes),
        work_(work),
        signature_(signature),
        hasher_(runtime, runtime.settings().fault_check) {}

  void sign_stateful(uint32_t index, const Message& message) {
    find_path(index);
    const auto sign = set_.scheme == Scheme::hss ? tall::hss_sign : tall::xmss_sign;
    check_root(sign(hasher_, key_, index, feed_of(message), signature_));
  }

  void sign_slh_dsa(const uint8_t* entropy, const Message& message) {
    const size_t n = set_.n;
    Wiped<std::array<uint8_t, 4 * kMaxN>> private_key{};
    std::copy_n(key_.seed.data(), 2 * n, private_key.data());
    std::copy_n(key_.public_key.data(), 2 * n, &private_key[2 * n]);
    const Params params = message_params(set_);
    Task task;
    runtime_.preparer().sign(task, params, private_key.data(), entropy, message, signature_.data());

    tall::SlhDsa slh_dsa(hasher_, set_, key_.public_key.first(n), task.input.digest);
    const Output body = signature_.subspan(n);
    const Wiped<tall::Tree> forest = tall::fors_trees(set_, key_.seed, slh_dsa.leaf());
    const tall::CpuTree cpu = work_.on_cpu(forest);
    std::vector<uint32_t> leaves(set_.fors_trees);
    for (uint32_t tree = 0; tree < set_.fors_trees; ++tree) leaves[tree] = slh_dsa.fors_leaf(tree);
    const auto fors_paths = [&](const tall::BuildNodes& build) {
      tall::find_fors_paths(cpu, leaves, build, [&](uint32_t tree) {
        return slh_dsa.fors_part(body, tree).subspan(n);
      });
      return std::vector(body.begin(), body.end());
    };
    // A wrong FORS path would give a signature that verifies, and spend the one-time key twice.
    work_.checked(fors_paths, [&] { find_path(slh_dsa.leaf()); });
    slh_dsa.sign(key_.seed.first(n), body);
    check_root(slh_dsa.root_from_body(body));
  }

 private:
  Bytes root() const { return tall::root_of(set_, key_.public_key); }

  void check_root(const tall::Node& found) const {
    const Bytes expected = root();
    if (!std::equal(expected.begin(), expected.end(), found.begin())) {
      throw_fault(runtime_, "the signature does not verify");
    }
  }

  // The path ends the signature, in every scheme.
  void find_path(uint32_t leaf) {
    const Output path = signature_.last(size_t{set_.height} * set_.n);
    const Wiped<tall::Tree> tree = tall::key_tree(set_, key_.seed);
    const tall::CpuTree cpu = work_.on_cpu(tree);
    const tall::StoredTree stored(cpu);
    if (stored.find_path(leaf, nodes_.read, root(), path)) return;

    const tall::StoredTree::Contents repaired = work_.checked(
        [&](const tall::BuildNodes& build) { return stored.repair(nodes_.read, root(), build); });
    const auto read = [&](uint64_t offset, Output out) {
      std::copy_n(&repaired.nodes[offset], out.size(), out.data());
      return true;
    };
    if (!stored.find_path(leaf, read, root(), path)) throw Error(Reason::key_mismatch);
    if (nodes_.replace) nodes_.replace(repaired.nodes);
  }

  Runtime& runtime_;
  const TallKey& key_;
  const TallSet& set_;
  const StoredNodes& nodes_;
  Work& work_;
  const Output signature_;
  LibraryHasher hasher_;
};

const char* slh_dsa_problem(Runtime& runtime, tall::Hasher& hasher, const TallSet& set,
                            Bytes public_key, const Message& message, Bytes signature) {
  if (signature.size() != set.signature_bytes()) return tall::kWrongLength;
  const Params params = message_params(set);
  Task task;
  runtime.preparer().verify(task, params, public_key.data(), message, signature.data());
  const tall::Node root = tall::SlhDsa(hasher, set, public_key.first(set.n), task.input.digest)
                              .root_from_body(signature.subspan(set.n));
  return std::equal(root.data(), root.data() + set.n, &public_key[set.n]) ? nullptr
                                                                          : tall::kMismatch;
}

void check_public_key(const TallSet& set, Bytes public_key) {
  if (set.stateful() ? set_of_public_key(set.scheme, public_key).set != set
                     : public_key.size() != set.public_key_bytes()) {
    throw Error(Reason::invalid_key, "it is not a public key of " + set.name());
  }
}

}  // namespace

void check_tall_signing(const Settings& settings) {
  if (settings.masking) {
    throw Error(Reason::refused,
                "masking = on, and XMSS, LMS and SP 800-230 keys cannot be masked");
  }
}

MadeTallKey generate_tall_key(Runtime& runtime, const TallSet& set, Bytes seed,
                              const TallProgress& progress) {
  check_tall_signing(runtime.settings());
  check_secret(set, seed);
  Work work(runtime, Operation::keygen, progress);
  const Wiped<tall::Tree> tree = tall::key_tree(set, seed);
  const tall::CpuTree cpu = work.on_cpu(tree);
  const tall::StoredTree stored(cpu);
  tall::StoredTree::Contents contents =
      work.checked([&](const tall::BuildNodes& build) { return stored.build(build); });
  return {tall::encode_public_key(set, seed, contents.root), std::move(contents.nodes),
          work.complete()};
}

Place sign_tall(Runtime& runtime, const TallKey& key, const StoredNodes& nodes,
                const Message& message, const TallSigning& signing, std::span<uint8_t> signature) {
  try {
    check_tall_signing(runtime.settings());
    check_secret(key.set, key.seed);
    check_public_key(key.set, key.public_key);
    if (signature.size() != key.set.signature_bytes()) throw Error(Reason::buffer_too_small);
    if (signing.index >= key.set.max_signatures()) throw Error(Reason::key_spent);
    Work work(runtime, Operation::sign, signing.progress);
    Signer signer(runtime, key, nodes, work, signature);
    if (key.set.stateful()) {
      signer.sign_stateful(static_cast<uint32_t>(signing.index), message);
    } else {
      signer.sign_slh_dsa(signing.entropy, message);
    }
    return work.complete();
  } catch (...) {
    wipe(signature.data(), signature.size());
    throw;
  }
}

const char* tall_signature_problem(Runtime& runtime, const TallSet& set, Bytes public_key,
                                   const Message& message, Bytes signature) {
  check_public_key(set, public_key);
  const TallProgress none;
  Work work(runtime, Operation::verify, none);
  LibraryHasher hasher(runtime, false);
  const auto verify = set.scheme == Scheme::hss ? tall::hss_verify : tall::xmss_verify;
  const char* problem = set.stateful()
                            ? verify(hasher, set, public_key, feed_of(message), signature)
                            : slh_dsa_problem(runtime, hasher, set, public_key, message, signature);
  work.complete();
  return problem;
}

}  // namespace hashgrove
