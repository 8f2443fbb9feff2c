// Tall keys whose nodes are kept in memory.
#pragma once

#include "cpu/tall/tree_setup.h"
#include "provider/signing/tall_keys.h"
#include "test/cpp/support/fips205.h"
#include "test/cpp/support/support.h"

namespace hashgrove::test {

struct KeyInMemory {
  KeyInMemory(Runtime& maker, const TallSet& of_set, Blob from_seed);

  Blob sign(const Message& message, uint64_t index, const uint8_t* entropy = nullptr);
  // Empty if the signature is valid.
  std::string problem(const Message& message, Bytes signature) const;

  Runtime* runtime;
  TallSet set;
  Blob seed;
  MadeTallKey made;
  TallProgress progress;
  size_t repairs = 0;
};

// In SHA-256 calls.
double key_cost(const TallSet& set);
Blob build_nodes(Runtime& runtime, const tall::Tree& tree, tall::NodeRange nodes);
fips205::SlhDsa reference_for(const TallSet& set, const Blob& seed);

}  // namespace hashgrove::test
