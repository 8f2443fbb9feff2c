// The interface between the builder and the instruction sets.
#pragma once

#include "cpu/tall/tree.h"

namespace hashgrove::tall {

// Makes `nodes`, each lane one of them, from those that lie up to 8 `levels` below. With no
// `sources` those are leaves, made from the secret. `out` may be `sources`.
using TreeKernel = void(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
                        uint8_t* out);

// Each is compiled for its instructions, and none may run before a CPU check.
TreeKernel portable_sha2, portable_shake;
#ifdef __x86_64__
TreeKernel avx2_sha2, avx2_shake, avx512_sha2, avx512_shake, sha_ni_sha2;
#elif defined(__aarch64__)
TreeKernel neon_sha2, neon_shake, arm_sha2, arm_shake;
#endif

}  // namespace hashgrove::tall
