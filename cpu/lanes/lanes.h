// The interface between the tree code and the instruction sets: up to 16 hashes, side by side.
#pragma once

#include "cpu/core/spec/address.h"
#include "cpu/core/spec/key_state.h"

namespace hashgrove::cpu {

inline constexpr uint32_t kLanes = 16;

// One 32-bit word of each lane. A node is a run of rows.
struct alignas(64) Row {
  uint32_t lane[kLanes];
};

struct LaneInput {
  KeyStateOf<Row> key;
  AddressOf<Row> address;
};

// A ChaCha12 stream for masks. Each user takes its own stream number.
struct MaskSource {
  uint32_t key[8];
  uint32_t stream;
  uint32_t counter;
};

struct ChainRun {
  Row* value;  // the result, and the start unless from_secret
  uint32_t steps;
  bool from_secret = false;  // start with PRF, under prf_type
  AddressType prf_type = kWotsPrf;
  Row* trace = nullptr;         // if set, receives every value in turn
  MaskSource* masks = nullptr;  // for masked kernels
};

// A kernel may compute and write lanes past `lanes`.
using ChainKernel = void (*)(const LaneInput&, const ChainRun&, uint32_t lanes);
using TweakKernel = void (*)(const LaneInput&, const Row* in, uint32_t nodes, Row* out,
                             uint32_t lanes);
// T for one hash, over `count` words that lie in a row. It writes kMaxWords words.
using LoneKernel = void (*)(const KeyState&, const Address&, const uint32_t* words, uint32_t count,
                            uint32_t* out);

enum class Instructions : uint8_t {
  portable,
  bmi2,
  avx2,
  avx512,
  sha_ni,
  neon,
  arm_sha2,
  arm_sha3
};
inline constexpr const char* kInstructionNames[] = {"portable", "bmi2", "avx2",     "avx512",
                                                    "sha-ni",   "neon", "arm-sha2", "arm-sha3"};

// One hash function on one instruction set. Arrays are indexed by node size: 16, 24 and 32 bytes.
struct HashUnit {
  Instructions instructions;
  uint32_t width;  // lanes that cost the same as one
  ChainKernel chain[3];
  ChainKernel masked_chain[3];
  TweakKernel pair[3];
  TweakKernel many[3];
  LoneKernel lone = nullptr;  // only where it beats the serial unit
  // Writes the masks of one permutation, 32 words of 64 bits in each lane, for the self-test.
  void (*draw_masks)(MaskSource&, void* out) = nullptr;

  const char* name() const { return kInstructionNames[static_cast<size_t>(instructions)]; }
};

struct HashUnits {
  HashUnit sha256, sha512, keccak;
};

// Each is in a file of its own, compiled for its instructions. None may run before a CPU check.
extern const HashUnits kPortableUnits;
#ifdef __x86_64__
extern const HashUnits kAvx2Units, kBmiUnits, kAvx512Units;
extern const HashUnit kShaNiUnit, kShaNiSerialUnit;
#elif defined(__aarch64__)
extern const HashUnits kNeonUnits;
extern const HashUnit kArmSha256Unit, kArmSha256SerialUnit, kArmSha512Unit, kArmKeccakUnit;
#endif

}  // namespace hashgrove::cpu
