// Hashing the message, which leaves a job of fixed size (FIPS 205, sections 10.2 and 11).
#pragma once

#include <optional>

#include "cpu/core/contract/job.h"
#include "provider/engine/message.h"

namespace hashgrove {

// Fills in jobs, on one thread. Keys and signatures have the lengths of their set.
class JobPreparer {
 public:
  JobPreparer(Primitives& primitives, bool masking, bool fault_check)
      : primitives_(primitives), masking_(masking), fault_check_(fault_check) {}

  static void keygen(Job& job, const Params& params, const uint8_t* seed);
  // Writes R to the signature's start. Signing is deterministic if `entropy` is null. The
  // message is read twice. With fault_check, or for a job that is checked, each hash of it is made
  // twice, and only a mismatch has it read more often.
  void sign(Job& job, const Params& params, const uint8_t* private_key, const uint8_t* entropy,
            const Message& message, uint8_t* signature);
  void verify(Job& job, const Params& params, const uint8_t* public_key, const Message& message,
              const uint8_t* signature);

 private:
  void self_test(const Params& params);
  void prepare_signing(Job& job, const Params& params, const uint8_t* private_key,
                       const uint8_t* entropy, const Message& message, uint8_t* signature);
  Digest& digest(size_t index);

  Primitives& primitives_;
  // One for each pass, and as many again where a changeable message has its R made a second time.
  std::optional<Digest> digests_[4];
  bool masking_;
  bool fault_check_;
};

}  // namespace hashgrove
