// What the kernels do with a Batch, done by the CPU's code. Like them, it reads and writes the
// cache only where the staged jobs point.

#include "cpu/slh_dsa/fors.h"
#include "cpu/slh_dsa/slh_dsa.h"
#include "cpu/slh_dsa/tree_path.h"
#include "cpu/slh_dsa/xmss.h"
#include "cpu/threads/thread_pool.h"
#include "kernels/device/batch.h"
#include "test/cpp/stand_in/machine.h"

namespace hashgrove::gpu {
namespace {

using stand_in::Card;
auto& machine = hashgrove_stand_in;

class JobOnCard {
 public:
  JobOnCard(const Batch& batch, uint32_t index)
      : params_(batch.params),
        staged_(batch.jobs[index].staged),
        root_(reinterpret_cast<uint8_t*>(batch.results[index].root)),
        job_{.input = staged_.input, .params = &params_} {}

  void verify() {
    job_.body = const_cast<uint8_t*>(staged_.body);
    Job* const one[] = {&job_};
    cpu::verify_signatures(context_, one);
    std::memcpy(root_, job_.input.pk_root, params_.n);
    if (job_.status != Status::ok) root_[0] ^= 1;
  }

  void build_tree() {
    cpu::TreePath path = tree(0, {staged_.tree, staged_.layer, 0}, staged_.cache[0]);
    cpu::write_nodes(params_, path.root(), 1, root_);
  }

  void sign(uint8_t* body) {
    uint32_t messages[kMaxLayers + 1][kMaxWords];
    cpu::ForsSigner fors(context_, key_, job_.input.digest, body);
    for (size_t task = 0; task < fors.subtree_tasks(); ++task) fors.build_subtrees(task);
    fors.finish(messages[0]);
    std::vector<cpu::WotsKey> signers;
    bool sound = true;
    for (uint32_t layer = 0; layer < params_.layers; ++layer) {
      const Position position = bottom_position(params_, job_.input.digest).above(params_, layer);
      const uint32_t depth = params_.layers - 1 - layer;
      cpu::TreePath path =
          tree(layer, position, depth < kMaxCachedLayers ? staged_.cache[depth] : nullptr);
      if (!staged_.builds_whole(layer))
        sound = sound && cpu::TreePath::all_lead_to_roots(context_, key_, {&path, 1});
      for (uint32_t height = 0; height < params_.tree_height; ++height) {
        cpu::write_nodes(params_, path.sibling(height), 1,
                         body + (params_.path_position(layer) + height) * params_.n);
      }
      std::copy_n(path.root(), params_.words(), messages[layer + 1]);
      signers.push_back({&key_, position, messages[layer]});
    }
    cpu::wots_sign(context_, signers, body);
    if (sound) cpu::write_nodes(params_, messages[params_.layers], 1, root_);
  }

 private:
  cpu::TreePath tree(uint32_t layer, const Position& position, uint32_t* entry) {
    const cpu::XmssForest::Tree trees[] = {{&key_, position}};
    cpu::XmssForest forest(context_, trees, false);
    if (layer < staged_.built_layers) {
      for (size_t task = 0; task < forest.leaf_tasks(); ++task) forest.build_leaves(task);
      forest.build_levels(0);
    }
    const uint32_t lowest = staged_.lowest_cached_height(layer);
    uint32_t* upper = forest.nodes(0) + params_.node_position(lowest, 0) * params_.words();
    const size_t words = params_.nodes_from(lowest) * params_.words();
    const bool is_top = position.layer == params_.layers - 1;
    if (staged_.builds_whole(layer)) {
      if (is_top && machine.spoil_top_root.exchange(false)) upper[words - 1] ^= 1;
      if (entry != nullptr) std::copy_n(upper, words, entry);
    } else {
      if (!is_top && machine.spoil_cached_root.exchange(false)) entry[words - 1] ^= 1;
      std::copy_n(entry, words, upper);
    }
    cpu::TreePath path;
    path.copy(params_, position, forest.nodes(0));
    return path;
  }

  static const cpu::Isa& isa() {
    static const cpu::Isa kIsa = *cpu::find_isa("auto");
    return kIsa;
  }

  const Params& params_;
  const StagedJob& staged_;
  uint8_t* root_;
  Job job_;
  KeyState key_ = cpu::key_state(job_);
  cpu::ThreadPool pool_{1, false, {}};
  cpu::Context context_{params_, isa(), pool_};
};

void pass_gate(const Batch& batch) {
  const Operation operation = batch.signing      ? Operation::sign
                              : batch.has_digest ? Operation::verify
                                                 : Operation::keygen;
  const auto gated = [&] { return machine.gated == static_cast<int>(operation); };
  const auto take_permit = [] {
    int permits = machine.permits;
    return permits > 0 && machine.permits.compare_exchange_strong(permits, permits - 1);
  };
  if (!gated()) return;
  machine.last_size_at_gate = batch.count;
  ++machine.batches_at_gate;
  while (gated() && !take_permit()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void prepare(const Batch& batch, cudaStream_t stream) {
  stand_in::launch(stream, [batch](Card& card) {
    if (set_index(batch.params) != kSetCount) {
      pass_gate(batch);
      if (card.launches_fail) return cudaErrorLaunchFailure;
      card.jobs += batch.count;
    }
    for (uint32_t i = 0; i < batch.count; ++i) {
      batch.jobs[i].staged = batch.staged[i];
      if (batch.params.tree_height >= card.miscounts_from)
        batch.jobs[i].staged.input.digest[0] ^= 1;
    }
    return cudaSuccess;
  });
}

void leave_to_assemble(const Batch&, cudaStream_t) {}

void assemble(const Batch& batch, cudaStream_t stream) {
  stand_in::launch(stream, [batch](Card&) {
    auto* bodies = reinterpret_cast<uint8_t*>(batch.bodies);
    for (uint32_t i = 0; i < batch.count; ++i) {
      JobOnCard job(batch, i);
      batch.signing ? job.sign(bodies + i * batch.params.body_bytes()) : job.build_tree();
    }
    return cudaSuccess;
  });
}

void verify(const Batch& batch, uint32_t, cudaStream_t stream) {
  stand_in::launch(stream, [batch](Card&) {
    for (uint32_t i = 0; i < batch.count; ++i) JobOnCard(batch, i).verify();
    return cudaSuccess;
  });
}

}  // namespace

SuiteKernels kernels_for(const Params&) {
  return {prepare, leave_to_assemble, leave_to_assemble, assemble, verify};
}

void launch_hash_loop(Family, bool, uint32_t, uint32_t, uint32_t, uint32_t*) {}

}  // namespace hashgrove::gpu
