#include "provider/signing/tall_work.h"

#include "cpu/tall/tree_setup.h"
#include "provider/engine/message_passes.h"

namespace hashgrove {
namespace {

struct TallMismatch : Error {
  TallMismatch(const char* text, Place suspect)
      : Error(Reason::fault_detected, text), where(text), place(suspect) {}
  const char* where;
  Place place;
};

}  // namespace

TallWork::TallWork(Engine& engine, Operation operation, bool checked, const TallProgress& progress)
    : engine_(engine), operation_(operation), checked_(checked), progress_(progress) {
  engine_.counters().count_started(operation, 1);
}

TallWork::~TallWork() {
  if (!completed_) engine_.counters().count_other_end(operation_);
}

Place TallWork::complete() {
  engine_.counters().count_completed(place_, operation_);
  completed_ = true;
  return place_;
}

tall::CpuTree TallWork::on_cpu(const tall::Tree& tree) {
  if (const char* problem = engine_.cpu().problem())
    throw Error(Reason::backend_unavailable, problem);
  try {
    return engine_.tall().on_cpu(tree);
  } catch (const Error& error) {
    // The self-test may have met a passing fault, and the next try takes it again.
    if (checked_ && error.reason() == Reason::backend_unavailable)
      mismatch("in a known-answer test");
    throw;
  }
}

std::optional<cpu::Isa> TallWork::lanes_for(const TallSet& set) {
  if (!set.is_approved()) return std::nullopt;
  on_cpu({tall::kind_of(set), set.family, set.n});
  return engine_.cpu().isa();
}

void TallWork::with_retries(const std::function<void()>& attempt) {
  cpu::UnitHealth& health = engine_.cpu().health();
  for (int tries = 1;; ++tries) {
    const cpu::UnitHealth::Standing standing = health.now();
    try {
      attempt();
      if (checked_ && place_ == Place::cpu) health.record(standing, true);
      return;
    } catch (const TallMismatch& found) {
      if (found.place == Place::cpu) {
        health.record(standing, false);
        engine_.count_cpu_fault(found.where);
      } else {
        engine_.tall().count_gpu_mismatch();
        engine_.count_fault(found.where);
      }
      if (tries == kTriesAfterFaults) throw;
    }
  }
}

void TallWork::mismatch(const char* where) { throw TallMismatch(where, Place::cpu); }

void TallWork::tree_mismatch() const { throw TallMismatch("in a tall tree", place_); }

tall::BuildNodes TallWork::builder(uint32_t pass, uint32_t passes, std::function<void()> chore) {
  return [this, pass, passes, chore = std::move(chore)](
             const tall::Tree& tree, tall::NodeRange nodes, uint8_t* out) mutable {
    const auto do_chore = [&] {
      if (chore) std::exchange(chore, nullptr)();
    };
    place_ = engine_.tall().build(
        tree, nodes, out,
        [&](double done) {
          do_chore();
          report((pass + done) / passes);
        },
        pass != 0);
    do_chore();
  };
}

void TallWork::report(double done) const {
  if (progress_ && !progress_(done)) throw Error(Reason::cancelled);
}

}  // namespace hashgrove
