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
using stand_in::Fault;
auto& machine = hashgrove_stand_in;

// One copy of a job.
class JobOnCard {
 public:
  JobOnCard(const Batch& batch, uint32_t index)
      : params_(batch.params),
        staged_(batch.jobs[index].staged),
        job_{.input = staged_.input, .params = &params_} {}

  // What the copies compare, and the root that each reports if its cached paths are sound.
  uint32_t messages[kMaxLayers + 1][kMaxWords] = {};
  JobResult result{};
  std::vector<uint8_t> body;

  void verify() {
    job_.body = const_cast<uint8_t*>(staged_.body);
    Job* const one[] = {&job_};
    cpu::verify_signatures(context_, one);
    std::memcpy(root_, job_.input.pk_root, params_.n);
    if (job_.status != Status::ok) root_[0] ^= 1;
  }

  void build_tree() {
    cpu::TreePath path = tree(0, {staged_.tree, staged_.layer, 0}, staged_.cache[0]);
    std::copy_n(path.root(), params_.words(), messages[0]);
    cpu::write_nodes(params_, path.root(), 1, root_);
  }

  void copy_to_cache() const {
    for (const auto& [entry, nodes] : for_cache_) std::ranges::copy(nodes, entry);
  }

  void sign() {
    body.resize(params_.body_bytes());
    cpu::ForsSigner fors(context_, key_, job_.input.digest, body.data());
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
                         body.data() + (params_.path_position(layer) + height) * params_.n);
      }
      std::copy_n(path.root(), params_.words(), messages[layer + 1]);
      signers.push_back({&key_, position, messages[layer]});
    }
    cpu::wots_sign(context_, signers, body.data());
    if (sound) cpu::write_nodes(params_, messages[params_.layers], 1, root_);
  }

 private:
  cpu::TreePath tree(uint32_t layer, const Position& position, uint32_t* entry) {
    const cpu::XmssForest::Tree trees[] = {{&key_, position}};
    cpu::XmssForest forest(context_, trees);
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
      if (entry != nullptr) for_cache_.emplace_back(entry, std::vector(upper, upper + words));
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
  uint8_t* root_ = reinterpret_cast<uint8_t*>(result.root);
  std::vector<std::pair<uint32_t*, std::vector<uint32_t>>> for_cache_;
  Job job_;
  KeyState key_ = cpu::key_state(job_);
  cpu::ThreadPool pool_{1, false, {}};
  cpu::Context context_{params_, isa(), pool_};
};

Operation operation_of(const Batch& batch) {
  if (batch.signing) return Operation::sign;
  return batch.has_digest ? Operation::verify : Operation::keygen;
}

void pass_gate(const Batch& batch) {
  const Operation operation = operation_of(batch);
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

bool strikes(Card& card, const Batch& batch, Fault fault) {
  const bool reached = set_index(batch.params) != kSetCount && card.fault == fault &&
                       card.faults_in == operation_of(batch);
  return reached && card.faults_left-- > 0;
}

void prepare(const Batch& batch, cudaStream_t stream) {
  stand_in::launch(stream, [batch](Card& card) {
    if (set_index(batch.params) != kSetCount) {
      pass_gate(batch);
      if (card.launches_fail) return cudaErrorLaunchFailure;
      card.jobs += batch.count;
      if (batch.copies == 2) card.checked_jobs += batch.count;
      if (batch.express) card.express_jobs += batch.count;
    }
    for (uint32_t i = 0; i < batch.count * batch.copies; ++i) {
      batch.jobs[i].staged = batch.staged[i];
      if (batch.params.tree_height >= card.miscounts_from)
        batch.jobs[i].staged.input.digest[0] ^= 1;
    }
    if (strikes(card, batch, Fault::seed)) batch.jobs[0].staged.input.sk_seed[0] ^= 1;
    if (strikes(card, batch, Fault::digest))
      batch.jobs[batch.count * batch.copies - 1].staged.input.digest[0] ^= 1;
    return cudaSuccess;
  });
}

void leave_to_assemble(const Batch&, cudaStream_t) {}

void finish_job(Card& card, const Batch& batch, uint32_t index) {
  const auto compute = [&](JobOnCard& job) { batch.signing ? job.sign() : job.build_tree(); };
  JobOnCard first(batch, index);
  compute(first);
  if (batch.copies == 2) {
    JobOnCard second(batch, batch.count + index);
    compute(second);
    if (std::memcmp(first.messages, second.messages, sizeof first.messages) != 0) return;
    JobCheck& check = batch.checks[index] = {second.result, 0, 1};
    for (uint32_t i = 0; i < second.body.size() / 4; ++i)
      check.body_sum += body_term(i, reinterpret_cast<const uint32_t*>(second.body.data())[i]);
  }
  if (strikes(card, batch, Fault::body)) first.body.back() ^= 1;
  if (strikes(card, batch, Fault::reported_root)) first.result.root[0] ^= 1;
  std::ranges::copy(first.body,
                    reinterpret_cast<uint8_t*>(batch.bodies) + index * first.body.size());
  first.copy_to_cache();
  batch.results[index] = first.result;
}

void assemble(const Batch& batch, cudaStream_t stream) {
  stand_in::launch(stream, [batch](Card& card) {
    for (uint32_t i = 0; i < batch.count; ++i) finish_job(card, batch, i);
    return cudaSuccess;
  });
}

void verify(const Batch& batch, uint32_t, cudaStream_t stream) {
  stand_in::launch(stream, [batch](Card&) {
    for (uint32_t i = 0; i < batch.count; ++i) {
      JobOnCard job(batch, i);
      job.verify();
      batch.results[i] = job.result;
    }
    return cudaSuccess;
  });
}

}  // namespace

SuiteKernels kernels_for(const Params&) {
  return {prepare, leave_to_assemble, leave_to_assemble, assemble, verify};
}

void launch_hash_loop(Family, bool, uint32_t, uint32_t, uint32_t, uint32_t*) {}

}  // namespace hashgrove::gpu
