#include "test/cpp/support/tall_support.h"

#include "cpu/tall/tree_job.h"

namespace hashgrove::test {

KeyInMemory::KeyInMemory(Runtime& maker, const TallSet& of_set, Blob from_seed)
    : runtime(&maker),
      set(of_set),
      seed(std::move(from_seed)),
      made(generate_tall_key(maker, set, seed)) {}

Blob KeyInMemory::sign(const Message& message, uint64_t index, const uint8_t* entropy) {
  const StoredNodes nodes{[this](uint64_t offset, std::span<uint8_t> out) {
                            if (offset + out.size() > made.nodes.size()) return false;
                            std::copy_n(&made.nodes[offset], out.size(), out.data());
                            return true;
                          },
                          [this](Bytes rebuilt) {
                            made.nodes.assign(rebuilt.begin(), rebuilt.end());
                            ++repairs;
                          }};
  Blob signature(set.signature_bytes());
  sign_tall(*runtime, {set, seed, made.public_key}, nodes, message, {index, entropy, progress},
            signature);
  return signature;
}

std::string KeyInMemory::problem(const Message& message, Bytes signature) const {
  const char* found = tall_signature_problem(*runtime, set, made.public_key, message, signature);
  return found != nullptr ? found : "";
}

double key_cost(const TallSet& set) {
  return tall::tree_work(tall::key_tree(set, Blob(set.seed_bytes())), 1U << set.height).cost();
}

Blob build_nodes(Runtime& runtime, const tall::Tree& tree, tall::NodeRange nodes) {
  Blob out(size_t{nodes.count} * tree.n);
  runtime.engine().tall().build(tree, nodes, out.data(), [](double) {});
  return out;
}

fips205::SlhDsa reference_for(const TallSet& set, const Blob& seed) {
  const auto part = [&](size_t i) { return Blob(&seed[i * set.n], &seed[i * set.n] + set.n); };
  return {{set.family == Family::shake, set.n, 1, set.height, set.fors_height, set.fors_trees,
           set.lg_w},
          {part(0), part(1), part(2), {}}};
}

}  // namespace hashgrove::test
