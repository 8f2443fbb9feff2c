// Moving rows into and out of the word types that the hash rounds run on.
#pragma once

#include "cpu/core/hash/word_ops.h"
#include "cpu/lanes/lanes.h"

namespace hashgrove::cpu {
namespace {

template <class Scalar, int Width>
struct VectorOf {
  using Type [[gnu::vector_size(sizeof(Scalar) * Width)]] = Scalar;
};
template <class Scalar>
struct VectorOf<Scalar, 1> {
  using Type = Scalar;
};
template <class Scalar, int Width>
using Vector = typename VectorOf<Scalar, Width>::Type;

template <class Scalar, int Width>
struct LaneOps : PlainOps<Vector<Scalar, Width>, Scalar> {
  using Word = Vector<Scalar, Width>;
  using Narrow = Vector<uint32_t, Width>;

  static HG_INLINE Word load(const Row& row, uint32_t first) {
    Narrow narrow;
    __builtin_memcpy(&narrow, &row.lane[first], sizeof narrow);
    if constexpr (Width == 1) {
      return narrow;
    } else {
      return __builtin_convertvector(narrow, Word);
    }
  }

  static HG_INLINE void store(Row& row, uint32_t first, Word word) {
    Narrow narrow;
    if constexpr (Width == 1) {
      narrow = static_cast<uint32_t>(word);
    } else {
      narrow = __builtin_convertvector(word, Narrow);
    }
    __builtin_memcpy(&row.lane[first], &narrow, sizeof narrow);
  }
};

template <class Ops>
HG_INLINE AddressOf<typename Ops::Word> load_address(const AddressOf<Row>& rows, uint32_t first) {
  return {Ops::load(rows.layer, first),        Ops::load(rows.tree_high, first),
          Ops::load(rows.tree_low, first),     Ops::load(rows.type, first),
          Ops::load(rows.keypair, first),      Ops::load(rows.chain_or_height, first),
          Ops::load(rows.step_or_index, first)};
}

template <class Ops>
HG_INLINE auto row_reader(const Row* rows, uint32_t first) {
  return [rows, first](int i) { return Ops::load(rows[i], first); };
}

// A node in the form that a chain steps on: whole lanes, of one or two 32-bit words.
template <class Ops, int Words>
struct ChainValue {
  static constexpr int kLanes = Words * 32 / Ops::kBits;
  typename Ops::Word lanes[kLanes];

  HG_INLINE void load(const Row* rows, uint32_t first) {
    HG_UNROLL
    for (size_t i = 0; i < kLanes; ++i) {
      if constexpr (Ops::kBits == 32) {
        lanes[i] = Ops::load(rows[i], first);
      } else {
        lanes[i] = Ops::load(rows[2 * i], first) | Ops::load(rows[2 * i + 1], first) << 32;
      }
    }
  }

  HG_INLINE void store(Row* rows, uint32_t first) const {
    HG_UNROLL
    for (size_t i = 0; i < kLanes; ++i) {
      if constexpr (Ops::kBits == 32) {
        Ops::store(rows[i], first, lanes[i]);
      } else {
        Ops::store(rows[2 * i], first, lanes[i]);
        Ops::store(rows[2 * i + 1], first, lanes[i] >> 32);
      }
    }
  }
};

}  // namespace
}  // namespace hashgrove::cpu
