// Hashing with nothing else to do: the limit that the benchmark compares against.

#include "kernels/device/suite.cuh"

namespace hashgrove::gpu {
namespace {

template <class S>
__global__ void hash_loop(uint32_t steps, uint32_t* sink) {
  // Inputs come from memory, so that the compiler folds no more than it can in a real chain.
  const KeyState& key = *reinterpret_cast<const KeyState*>(sink);
  const uint32_t id = blockIdx.x * blockDim.x + threadIdx.x;
  const Position position{sink[0] + uint64_t{id} * id, sink[1], id % (1U << kMaxTreeHeight)};
  const Address address = position.address(kWotsHash, id % 64);
  typename S::Node node;
  for (int i = 0; i < S::kWords; ++i) node.word[i] = key.secret[i] + id;
  if constexpr (S::kSha512) {
    for (uint32_t step = 0; step < steps; ++step) node = S::hash_pair(key, address, node, node);
  } else {
    S::chain(key, address, steps, node, [](const typename S::Node&) {});
  }
  uint32_t folded = 0;
  for (const uint32_t word : node.word) folded ^= word;
  if (folded == 0) atomicAdd(&sink[sizeof(KeyState) / 4], 1);
}

}  // namespace

void launch_hash_loop(Family family, bool sha512, uint32_t blocks, uint32_t threads, uint32_t steps,
                      uint32_t* sink) {
  if (family == Family::shake) {
    hash_loop<Suite<3>><<<blocks, threads>>>(steps, sink);
  } else if (sha512) {
    hash_loop<Suite<1>><<<blocks, threads>>>(steps, sink);
  } else {
    hash_loop<Suite<0>><<<blocks, threads>>>(steps, sink);
  }
}

}  // namespace hashgrove::gpu
