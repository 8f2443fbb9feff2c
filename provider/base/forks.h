// Noticing that this process is a child of the one that made an object.
#pragma once

#include <cstdint>

namespace hashgrove {

// How many forks lie between the loading of this code and this process.
uint64_t fork_count();
// False if there was no memory to count them.
bool forks_are_counted();

}  // namespace hashgrove
