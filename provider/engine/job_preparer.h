// Hashing the message, which leaves a job of fixed size (FIPS 205, sections 10.2 and 11).
#pragma once

#include "cpu/core/contract/job.h"
#include "provider/engine/message.h"

namespace hashgrove {

// Fills in jobs, on one thread. Keys and signatures have the lengths of their set.
class JobPreparer {
 public:
  JobPreparer(Primitives& primitives, bool masking)
      : primitives_(primitives), digest_(primitives), masking_(masking) {}

  static void keygen(Job& job, const Params& params, const uint8_t* seed);
  // Writes R to the signature's start. Signing is deterministic if `entropy` is null.
  void sign(Job& job, const Params& params, const uint8_t* private_key, const uint8_t* entropy,
            const Message& message, uint8_t* signature);
  void verify(Job& job, const Params& params, const uint8_t* public_key, const Message& message,
              const uint8_t* signature);

 private:
  void self_test(const Params& params);
  void prepare_signing(Job& job, const Params& params, const uint8_t* private_key,
                       const uint8_t* entropy, const Message& message, uint8_t* signature);
  void start_digest(const Params& params, const uint8_t* randomizer, const uint8_t* public_key);
  void finish_digest(Job& job, const uint8_t* randomizer);

  Primitives& primitives_;
  Digest digest_;
  bool masking_;
};

}  // namespace hashgrove
