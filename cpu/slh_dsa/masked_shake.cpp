#include "cpu/slh_dsa/masked_shake.h"

#include <unistd.h>

#include <bit>

#include "cpu/core/contract/fingerprint.h"
#include "cpu/core/contract/self_test.h"
#include "cpu/lanes/masked_keccak.h"

namespace hashgrove::cpu {
namespace {

using Ops = LaneOps<uint64_t, 1>;
using Masked = MaskedOps<Ops>;
constexpr uint32_t kRateBytes = 8 * kShake256RateLanes;

// For 1, 2, 4 and 8 lanes. test/cpp/backend/self_test_test.cpp compares with plain ChaCha12.
constexpr uint64_t kMaskChecksums[] = {0x03784901e82873f9, 0xadaded00e9601e32, 0xdc2ed612dc1648b8,
                                       0x8652515de684e2e7};

bool draws_known_masks(void (*draw)(MaskSource&, void*), uint32_t lanes) {
  constexpr size_t kLaneBytes = sizeof(Masks<uint64_t>);
  MaskSource source{{1, 2, 3, 4, 5, 6, 7, 8}, 9, 10};
  uint8_t masks[8 * kLaneBytes] = {};
  draw(source, masks);
  return source.counter == 12 &&
         checksum({masks, lanes * kLaneBytes}) == kMaskChecksums[std::countr_zero(lanes)];
}

}  // namespace

bool masks_give_known_answer(const Isa& isa) {
  const auto right = [](const HashUnit* unit) {
    return draws_known_masks(unit->draw_masks, unit->width);
  };
  return draws_known_masks(draw_masks<Ops>, 1) && right(isa.keccak.bulk) &&
         right(isa.keccak.serial);
}

bool seed_masks(MaskSource& source) {
  source = {};
  return getentropy(source.key, sizeof source.key) == 0;
}

KeyFingerprint masked_fingerprint(const Job& job, MaskSource& source) {
  const Masks<uint64_t> masks(source);
  int next = 0;
  return fingerprint<Masked>(
      job, [&](uint64_t lane) { return Masked::share(lane, masks[next++]); },
      [](const Masked::Word& lane) { return lane.a ^ lane.b; });
}

MaskedShake256::MaskedShake256(const MaskSource& source) {
  state_.source = source;
  const Masks<uint64_t> masks(state_.source);
  for (int i = 0; i < 25; ++i) state_.shares[i][0] = state_.shares[i][1] = masks[i];
}

void MaskedShake256::absorb(std::span<const uint8_t> bytes) {
  for (const uint8_t byte : bytes) {
    state_.shares[state_.position / 8][0] ^= uint64_t{byte} << (8 * (state_.position % 8));
    if (++state_.position == kRateBytes) permute();
  }
}

void MaskedShake256::finish(std::span<uint8_t> out) {
  state_.shares[state_.position / 8][0] ^= kShakeFirstPad << (8 * (state_.position % 8));
  state_.shares[kShake256RateLanes - 1][0] ^= kShakeLastPad;
  permute();
  for (size_t i = 0; i < out.size(); ++i) {
    const uint64_t* lane = state_.shares[i / 8];
    out[i] = static_cast<uint8_t>((lane[0] ^ lane[1]) >> (8 * (i % 8)));
  }
  wipe_stack();
}

void MaskedShake256::permute() {
  if (state_.source.counter > UINT32_MAX - 2) state_.source.stream++;
  const Masks<uint64_t> masks(state_.source);
  Masked::Word lanes[25];
  for (int i = 0; i < 25; ++i) {
    lanes[i] = Masked::refresh({state_.shares[i][0], state_.shares[i][1]}, masks[i]);
  }
  permute_masked<Ops>(lanes);
  for (int i = 0; i < 25; ++i) {
    state_.shares[i][0] = lanes[i].a;
    state_.shares[i][1] = lanes[i].b;
  }
  wipe(lanes, sizeof lanes);
  state_.position = 0;
}

}  // namespace hashgrove::cpu
