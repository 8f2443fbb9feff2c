#include "cpu/slh_dsa/self_tests.h"

#include "cpu/slh_dsa/masked_shake.h"
#include "cpu/slh_dsa/slh_dsa.h"

namespace hashgrove::cpu {

bool SelfTests::pass(const Context& context, Operation operation) {
  const uint32_t suite = context.params.suite();
  const bool tall = operation == Operation::sign && context.params.tree_height > 4;
  const bool masked = context.masks != nullptr;
  std::atomic<bool>& passed = passed_[suite][tall][masked];
  if (passed) return true;
  if (masked && !masks_give_known_answer(context.isa)) return false;

  const KnownAnswer& answer = known_answer(suite, tall ? ToyShape::tall : ToyShape::low);
  const MaskSource masks{};  // the toy's key is no secret, and the job's masks must stay unused
  const Context toy{answer.params, context.isa, context.pool, masked ? &masks : nullptr};
  TreeCache cache(SIZE_MAX, allocate_layer);
  const bool right = gives_known_answer(answer, cache, [&](Job& job) {
    Job* const one[] = {&job};
    compute(toy, one, cache);
    return job.status;
  });
  if (right) passed = true;
  return right;
}

}  // namespace hashgrove::cpu
