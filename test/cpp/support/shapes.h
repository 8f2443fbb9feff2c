// The plain reference for a shape and a job of the product's.
#pragma once

#include "cpu/core/contract/job.h"
#include "test/cpp/support/fips205.h"

namespace hashgrove::test {

inline fips205::Parameters plain_parameters(const Params& params) {
  const bool shake = params.family == Family::shake;
  return {shake, params.n, params.layers, params.tree_height, params.fors_height, params.fors_trees,
          4};
}

// It has no SK.prf, since a job starts from the digest.
inline fips205::SlhDsa reference_for(const Params& params, const JobInput& input) {
  const auto field = [&](const uint8_t* bytes) {
    return fips205::ByteString(bytes, bytes + params.n);
  };
  return {plain_parameters(params),
          {field(input.sk_seed), {}, field(input.pk_seed), field(input.pk_root)}};
}

inline fips205::ByteString reference_body(const Params& params, const JobInput& input) {
  return reference_for(params, input)
      .sign_digest({input.digest, input.digest + params.digest_bytes()});
}

}  // namespace hashgrove::test
