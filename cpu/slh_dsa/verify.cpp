// Verification. The jobs of a batch climb the hypertree together, and share the lanes.

#include <vector>

#include "cpu/slh_dsa/slh_dsa.h"
#include "cpu/slh_dsa/wots.h"

namespace hashgrove::cpu {
namespace {

class Verifier {
 public:
  Verifier(const Context& context, Jobs jobs)
      : params_(context.params),
        jobs_(jobs),
        hasher_(context),
        pending_(context, hasher_),
        values_(jobs.size() * params_.chains() * params_.words()) {
    for (size_t i = 0; i < jobs.size(); ++i) {
      keys_[i] = key_state(*jobs[i]);
      signers_[i] = {&keys_[i], bottom_position(params_, jobs[i]->input.digest), nodes_[i]};
    }
  }

  // Algorithms 20 and 13.
  void run() {
    fors_public_keys();
    for (uint32_t layer = 0; layer < params_.layers; ++layer) xmss_roots(layer);
    for (size_t i = 0; i < jobs_.size(); ++i) {
      const bool valid = has_bytes(params_, nodes_[i], jobs_[i]->input.pk_root);
      jobs_[i]->status = valid ? Status::ok : Status::bad_signature;
    }
  }

 private:
  static_assert(kMaxForsTrees <= 2 * 16 + 3, "FORS roots take the room of the fewest chains");
  uint32_t* value(size_t job, size_t index) {
    return &values_[(job * params_.chains() + index) * params_.words()];
  }

  void read(size_t job, size_t position, uint32_t count, uint32_t* words) const {
    read_nodes(params_, jobs_[job]->body + position * params_.n, count, words);
  }

  // Replaces `node`, the ancestor of `leaf` at `height`, with its parent.
  void climb(size_t job, AddressType type, uint32_t leaf, uint32_t height, size_t path,
             uint32_t* node) {
    uint32_t sibling[kMaxWords];
    read(job, path + height, 1, sibling);
    pending_.add_parent(keys_[job], signers_[job].position, type, height, leaf >> height, node,
                        sibling, node);
  }

  void fors_leaves(uint32_t (&leaves)[kLanes][kMaxForsTrees]) {
    const size_t total = jobs_.size() * params_.fors_trees;
    Row rows[kMaxWords] = {};
    for (size_t first = 0; first < total; first += kLanes) {
      const auto lanes = static_cast<uint32_t>(std::min<size_t>(kLanes, total - first));
      uint32_t* nodes[kLanes];
      for (uint32_t lane = 0; lane < lanes; ++lane) {
        const size_t job = (first + lane) / params_.fors_trees;
        const auto tree = static_cast<uint32_t>((first + lane) % params_.fors_trees);
        leaves[job][tree] = fors_leaf(params_, jobs_[job]->input.digest, tree);
        nodes[lane] = value(job, tree);
        read(job, params_.fors_position(tree), 1, nodes[lane]);
        hasher_.set_lane(lane, keys_[job],
                         signers_[job].position.address(kForsTree, 0, leaves[job][tree]));
        hasher_.put(rows, lane, nodes[lane]);
      }
      hasher_.advance(rows, 1, lanes);
      for (uint32_t lane = 0; lane < lanes; ++lane) hasher_.get(rows, lane, nodes[lane]);
    }
  }

  // Algorithm 17.
  void fors_public_keys() {
    uint32_t leaves[kLanes][kMaxForsTrees] = {};
    fors_leaves(leaves);
    for (uint32_t height = 0; height < params_.fors_height; ++height) {
      for (size_t job = 0; job < jobs_.size(); ++job) {
        for (uint32_t tree = 0; tree < params_.fors_trees; ++tree) {
          climb(job, kForsTree, leaves[job][tree], height, params_.fors_position(tree) + 1,
                value(job, tree));
        }
      }
      pending_.flush();
    }
    compress_values(kForsRoots, params_.fors_trees);
  }

  // Algorithm 11.
  void xmss_roots(uint32_t layer) {
    for (size_t job = 0; job < jobs_.size(); ++job) {
      if (layer != 0) signers_[job].position = signers_[job].position.above(params_);
      read(job, params_.wots_position(layer), params_.chains(), value(job, 0));
    }
    wots_finish_chains(params_, hasher_, std::span(signers_).first(jobs_.size()), values_.data());
    compress_values(kWotsPublicKey, params_.chains());
    for (uint32_t height = 0; height < params_.tree_height; ++height) {
      for (size_t job = 0; job < jobs_.size(); ++job) {
        climb(job, kXmssTree, signers_[job].position.leaf, height, params_.path_position(layer),
              nodes_[job]);
      }
      pending_.flush();
    }
  }

  void compress_values(AddressType type, uint32_t count) {
    if (jobs_.size() == 1) {
      pending_.hash_lone(keys_[0], signers_[0].position.address(type), value(0, 0), count,
                         nodes_[0]);
      return;
    }
    for (size_t job = 0; job < jobs_.size(); ++job) {
      pending_.add_many(keys_[job], signers_[job].position.address(type), value(job, 0), count,
                        nodes_[job]);
    }
    pending_.flush();
  }

  const Params& params_;
  Jobs jobs_;
  Hasher hasher_;
  PendingHashes pending_;
  std::vector<uint32_t> values_;  // each job's FORS roots, or its chains
  KeyState keys_[kLanes];
  WotsKey signers_[kLanes];
  uint32_t nodes_[kLanes][kMaxWords];
};

}  // namespace

void verify_signatures(const Context& context, Jobs jobs) { Verifier(context, jobs).run(); }

}  // namespace hashgrove::cpu
