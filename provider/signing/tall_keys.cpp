#include "provider/signing/tall_keys.h"

#include <algorithm>
#include <map>

#include "cpu/stateful/stateful.h"
#include "cpu/tall/slh_dsa.h"
#include "cpu/tall/stored_tree.h"
#include "cpu/tall/tree_setup.h"
#include "provider/engine/message_passes.h"
#include "provider/signing/library_hasher.h"
#include "provider/signing/runtime.h"
#include "provider/signing/tall_work.h"

namespace hashgrove {
namespace {

using tall::Output;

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

// Each pass sets up its own tree, so that a fault there cannot strike both.
Wiped<tall::Tree> tree_for_pass(const TallSet& set, Bytes seed, uint32_t pass) {
  Wiped<tall::Tree> tree = tall::key_tree(set, seed);
  tree.lane_swap = pass;
  return tree;
}

void check_secret(const TallSet& set, Bytes seed) {
  if (!set.can_sign()) throw Error(Reason::invalid_parameter, "only a single tree can sign");
  if (seed.size() != set.seed_bytes()) {
    throw Error(Reason::invalid_parameter,
                set.name() + " takes a seed of " + std::to_string(set.seed_bytes()) + " bytes");
  }
}

// A one-time signature and its path are checked by verifying them, so they are made only once. What
// the one-time key signs is made twice.
class TallSignature {
 public:
  TallSignature(Runtime& runtime, const TallKey& key, const StoredNodes& nodes, TallWork& work,
                Output signature)
      : runtime_(runtime),
        key_(key),
        set_(key.set),
        nodes_(nodes),
        work_(work),
        signature_(signature),
        hasher_(runtime.primitives()) {}

  // The message is hashed outside the retries, so each try signs the same digest.
  void sign_stateful(uint32_t index, const Message& message) {
    work_.with_retries([&] { find_path(index); });
    const tall::MessageHashes hashes = hash_message(index, message);
    const auto sign = set_.scheme == Scheme::hss ? tall::hss_sign : tall::xmss_sign;
    bool has_path = true;
    work_.with_retries([&] {
      if (!std::exchange(has_path, false)) find_path(index);
      LibraryHasher hasher = in_lanes();
      if (!sign(hasher, key_, index, hashes, signature_)) does_not_verify();
    });
  }

  void sign_slh_dsa(const uint8_t* entropy, const Message& message) {
    const size_t n = set_.n;
    Wiped<std::array<uint8_t, 4 * kMaxN>> private_key{};
    std::copy_n(key_.seed.data(), 2 * n, private_key.data());
    std::copy_n(key_.public_key.data(), 2 * n, &private_key[2 * n]);
    const Params params = message_params(set_);
    Task task;
    task.checked = work_.checked();
    runtime_.preparer().sign(task, params, private_key.data(), entropy, message, signature_.data());
    work_.with_retries([&] { sign_digest(task.input.digest); });
  }

 private:
  Bytes root() const { return tall::root_of(set_, key_.public_key); }
  // Anew for each try, since a unit may have been taken out.
  LibraryHasher in_lanes() const {
    return LibraryHasher(runtime_.primitives(), runtime_.engine().cpu().isa());
  }
  tall::SlhDsa slh_dsa(tall::Hasher& hasher, Bytes digest) const {
    return {hasher, set_, key_.public_key.first(set_.n), digest};
  }

  [[noreturn]] void does_not_verify() const {
    {
      const std::lock_guard lock(cached_->mutex);
      cached_->paths.clear();
    }
    TallWork::mismatch("the signature does not verify");
  }

  tall::MessageHashes hash_message(uint32_t index, const Message& message) {
    const auto start = set_.scheme == Scheme::hss ? tall::hss_start : tall::xmss_start;
    LibraryHasher second(runtime_.primitives());
    tall::Hasher* const hashers[] = {&hasher_, &second};
    tall::MessageHashes hashes{};
    return MessagePasses(runtime_.primitives(), message, work_.checked())
        .hash([&](size_t pass) { hashes[pass].randomizer = start(*hashers[pass], key_, index); },
              [&](size_t pass, Bytes bytes) { hashers[pass]->add(bytes); },
              [&](size_t pass) {
                hashers[pass]->finish(Output(hashes[pass].digest).first(set_.n));
                return hashes[pass];
              });
  }

  // A wrong FORS signature would verify, and spend the one-time key twice.
  void sign_digest(Bytes digest) {
    LibraryHasher hasher = in_lanes();
    tall::SlhDsa scheme = slh_dsa(hasher, digest);
    const auto fors =
        work_.twice([&](uint32_t pass,
                        const tall::BuildNodes& build) { return fors_sign(digest, pass, build); },
                    [&] { find_path(scheme.leaf()); });
    const Output body = signature_.subspan(set_.n);
    std::ranges::copy(fors[0], body.begin());
    scheme.sign_fors_public_key(key_.seed.first(set_.n), body);
    const tall::Node found = slh_dsa(hasher, digest).root_from_body(body);
    if (!tall::starts_with(found, root()) ||
        !std::ranges::equal(fors[1], body.first(fors[1].size())))
      does_not_verify();
  }

  std::vector<uint8_t> fors_sign(Bytes digest, uint32_t pass, const tall::BuildNodes& build) {
    tall::SlhDsa scheme = slh_dsa(hasher_, digest);
    Wiped<tall::Tree> forest = tall::fors_trees(set_, key_.seed, scheme.leaf());
    forest.lane_swap = pass;
    std::vector<uint32_t> leaves(set_.fors_trees);
    for (uint32_t tree = 0; tree < set_.fors_trees; ++tree) leaves[tree] = scheme.fors_leaf(tree);
    std::vector<uint8_t> fors(scheme.fors_signature_bytes());
    tall::find_fors_paths(work_.on_cpu(forest), leaves, build, [&](uint32_t tree) {
      return scheme.fors_part(Output(fors), tree).subspan(set_.n);
    });
    scheme.reveal_fors_secrets(key_.seed.first(set_.n), fors);
    return fors;
  }

  // The path ends the signature, in every scheme.
  bool path_from(uint32_t leaf, const tall::ReadNodes& read) {
    const Wiped<tall::Tree> tree = tall::key_tree(set_, key_.seed);
    const tall::CpuTree cpu = work_.on_cpu(tree);
    const tall::StoredTree stored(cpu);
    const uint32_t place = leaf % stored.leaves_together();
    cached_ = runtime_.paths().entry(key_.public_key, leaf - place);
    const std::lock_guard lock(cached_->mutex);
    if (cached_->paths.empty()) cached_->paths = stored.find_paths(leaf - place, read, root());
    if (cached_->paths.empty()) return false;
    const Output path = signature_.last(size_t{set_.height} * set_.n);
    std::copy_n(&cached_->paths[place * path.size()], path.size(), path.data());
    return true;
  }

  void find_path(uint32_t leaf) {
    // A second try on the same bytes tells a fault from damaged nodes.
    std::map<uint64_t, std::vector<uint8_t>> seen;
    const auto read_once = [&](uint64_t offset, Output out) {
      const auto [entry, is_new] = seen.try_emplace(offset);
      if (is_new && nodes_.read(offset, out)) entry->second.assign(out.begin(), out.end());
      if (entry->second.size() != out.size()) return false;
      std::ranges::copy(entry->second, out.begin());
      return true;
    };
    if (path_from(leaf, read_once)) return;
    if (path_from(leaf, read_once)) return work_.count_mismatch("in a tall key's path");

    const std::vector<uint8_t> repaired = repair();
    const auto read = [&](uint64_t offset, Output out) {
      std::copy_n(&repaired[offset], out.size(), out.data());
      return true;
    };
    // The repair may have needed no secret, and so only the path shows that it is not the key's.
    if (!path_from(leaf, read)) {
      if (!path_from(leaf, read)) throw Error(Reason::key_mismatch);
      work_.count_mismatch("in a tall key's path");
    }
    if (nodes_.replace) nodes_.replace(repaired);
  }

  // The public key vouches for the nodes, so a second pass is needed only to lay the blame.
  std::vector<uint8_t> repair() {
    const auto rebuild = [&](uint32_t pass) {
      const Wiped<tall::Tree> tree = tree_for_pass(set_, key_.seed, pass);
      const tall::CpuTree cpu = work_.on_cpu(tree);
      work_.report(0);
      return tall::StoredTree(cpu).repair(nodes_.read, root(), work_.builder(0, 1));
    };
    tall::StoredTree::Contents contents = rebuild(0);
    if (!std::ranges::equal(contents.root, root())) {
      if (work_.checked() && rebuild(1).root != contents.root) work_.tree_mismatch();
      throw Error(Reason::key_mismatch);
    }
    work_.report(1);
    return std::move(contents.nodes);
  }

  Runtime& runtime_;
  const TallKey& key_;
  const TallSet& set_;
  const StoredNodes& nodes_;
  TallWork& work_;
  const Output signature_;
  LibraryHasher hasher_;
  std::shared_ptr<tall::PathCache::Entry> cached_;  // where the path came from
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
  TallWork work(runtime.engine(), Operation::keygen, runtime.settings().fault_check, progress);
  MadeTallKey made;
  work.with_retries([&] {
    auto results = work.twice([&](uint32_t pass, const tall::BuildNodes& build) {
      const Wiped<tall::Tree> tree = tree_for_pass(set, seed, pass);
      const tall::CpuTree cpu = work.on_cpu(tree);
      tall::StoredTree::Contents contents = tall::StoredTree(cpu).build(build);
      return std::pair(tall::encode_public_key(set, seed, contents.root),
                       std::move(contents.nodes));
    });
    std::tie(made.public_key, made.nodes) = std::move(results[0]);
  });
  made.place = work.complete();
  return made;
}

Place sign_tall(Runtime& runtime, const TallKey& key, const StoredNodes& nodes,
                const Message& message, const TallSigning& signing, std::span<uint8_t> signature) {
  try {
    check_tall_signing(runtime.settings());
    check_secret(key.set, key.seed);
    check_public_key(key.set, key.public_key);
    if (signature.size() != key.set.signature_bytes()) throw Error(Reason::buffer_too_small);
    if (signing.index >= key.set.max_signatures()) throw Error(Reason::key_spent);
    TallWork work(runtime.engine(), Operation::sign,
                  signing.checked || runtime.settings().fault_check, signing.progress);
    TallSignature signer(runtime, key, nodes, work, signature);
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
  TallWork work(runtime.engine(), Operation::verify, false, none);
  LibraryHasher hasher(runtime.primitives(), work.lanes_for(set));
  const auto verify = set.scheme == Scheme::hss ? tall::hss_verify : tall::xmss_verify;
  const char* problem = set.stateful()
                            ? verify(hasher, set, public_key, feed_of(message), signature)
                            : slh_dsa_problem(runtime, hasher, set, public_key, message, signature);
  work.complete();
  return problem;
}

}  // namespace hashgrove
