// Where a store may lie: what its file system can and cannot promise.
#pragma once

#include "provider/keys/key_id.h"

namespace hashgrove {

// Empty if this user has no home.
std::string default_store_folder();
// Nobody chose the default folder, so it is refused where a key would be lost or given away.
void check_default_folder(const std::string& path);
// Throws if others may use the file system without seeing this machine's locks.
void check_locks_hold(const Descriptor& folder, const std::string& path);

// What tells this file, in this folder and on this machine, from any copy of it. Empty on a file
// system that records no file's creation. Version 1 did not tell btrfs's snapshots apart.
std::optional<Sha256> home_of(const Descriptor& folder, const Descriptor& file,
                              bool version_1 = false);

}  // namespace hashgrove
