// What a process of our own does before it reads a secret.
#pragma once

namespace hashgrove::cli {

// Neither a core dump nor another process of this user may read its memory.
void forbid_dumps();
// Keeps all of its memory out of swap, if it may lock that much.
void avoid_swap();

}  // namespace hashgrove::cli
