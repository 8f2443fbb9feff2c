// XMSS, XMSS^MT and HSS: a key and a signature made from the input never verify.

#include <array>

#include "test/fuzz/fuzz.h"

namespace hashgrove::fuzz {
namespace {

// The input's bytes at the start, where the types and indices are, and zeros after them.
std::vector<uint8_t> padded(Bytes start, size_t size) {
  std::vector<uint8_t> bytes(start.begin(), start.end());
  bytes.resize(size);
  return bytes;
}

}  // namespace

void run(Bytes input) {
  static Runtime runtime(one_cpu_thread(), nullptr);
  if (input.size() < 4) return;
  const Scheme scheme = std::array{Scheme::xmss, Scheme::xmss_mt, Scheme::hss}[input[0] % 3];
  // Small numbers in the key's first words, since few others name a set.
  const auto small = [&](size_t place, unsigned limit) {
    return static_cast<uint8_t>(input[place] % limit);
  };
  const uint8_t start[] = {0, 0, 0, small(1, scheme == Scheme::hss ? 10 : 64),
                           0, 0, 0, small(2, 26),
                           0, 0, 0, small(3, 18)};
  const Bytes rest = input.subspan(4);
  for (const size_t key_size : {52, 60, 68, 132}) {
    const std::vector<uint8_t> key = padded(start, key_size);
    const KeySet named = set_of_public_key(scheme, key);
    insist(named.set.has_value() != (named.problem != nullptr));
    if (!named.set) continue;
    for (const size_t size : {rest.size(), named.set->signature_bytes()}) {
      insist(tall_signature_problem(runtime, *named.set, key, Message::raw(input),
                                    padded(rest, size)) != nullptr);
    }
  }
}

}  // namespace hashgrove::fuzz
