// A key in the form that the hash cores read.
#pragma once

#include "cpu/core/spec/params.h"

namespace hashgrove {

template <class Word>
struct KeyStateOf {
  Word seed[8];        // SHA-256's state after the PK.seed block, or PK.seed for SHAKE
  Word wide_seed[16];  // SHA-512's state after that block, upper halves first
  Word secret[8];      // SK.seed
};
using KeyState = KeyStateOf<uint32_t>;

HG_SHARED constexpr bool uses_sha512(const Params& params) {
  return params.family == Family::sha2 && params.n > 16;
}

}  // namespace hashgrove
