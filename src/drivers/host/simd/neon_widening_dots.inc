// Integer dot products on Arm without `sdot`: bytes are multiplied into 16 bits, and neighbours are added into 32.

#include "drivers/host/simd/neon_codes.inc"

// The products of four columns' quads, two columns to a vector.
struct NarrowSums {
  int16x8_t low;
  int16x8_t high;
};

HWY_INLINE NarrowSums multiply_bytes(Bits codes, Bits factors) {
  return {vmull_s8(vget_low_s8(bytes_of(codes)), vget_low_s8(bytes_of(factors))),
          vmull_high_s8(bytes_of(codes), bytes_of(factors))};
}

HWY_INLINE NarrowSums add_bytes(NarrowSums sums, Bits codes, Bits factors) {
  return {vmlal_s8(sums.low, vget_low_s8(bytes_of(codes)), vget_low_s8(bytes_of(factors))),
          vmlal_high_s8(sums.high, bytes_of(codes), bytes_of(factors))};
}

HWY_INLINE Bits load_fields(const std::byte* at) { return splat_word(at); }

// Both may be −128, so no two products can be added in 16 bits.
HWY_INLINE Bits add_fields(Bits sum, Bits codes, Bits factors) {
  const NarrowSums products = multiply_bytes(codes, factors);
  return sum + Bits(vpaddq_s32(vpaddlq_s16(products.low), vpaddlq_s16(products.high)));
}

// A whole block's products stay in 16 bits: half of them come to 16·15·127 at most.
template <int kRows>
HWY_INLINE void sum_nibbles(BlockRows a, const std::byte* b, Bits (&sums)[kRows][2]) {
  NarrowSums narrow[kRows][2];
#pragma GCC unroll 8
  for (int quad = 0; quad < kBlockCodes / 4; ++quad) {
    const Bits codes[] = {quad_of<4>(b, quad, 0), quad_of<4>(b, quad, 1)};
#pragma GCC unroll 16
    for (int i = 0; i < 2 * kRows; ++i) {
      const Bits factors = splat_word(a[i / 2].codes + 4 * quad);
      NarrowSums& sum = narrow[i / 2][i % 2];
      sum = quad == 0 ? multiply_bytes(codes[i % 2], factors) : add_bytes(sum, codes[i % 2], factors);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < 2 * kRows; ++i) {
    const NarrowSums sum = narrow[i / 2][i % 2];
    sums[i / 2][i % 2] = Bits(vpadalq_s16(first_sum<4>(a[i / 2]).raw, vpaddq_s16(sum.low, sum.high)));
  }
}

// A block has no −128, so two products fit in 16 bits.
template <int kRows>
HWY_INLINE void sum_bytes(BlockRows a, const std::byte* b, Bits (&sums)[kRows][2]) {
  int32x4_t low[kRows][2];
  int32x4_t high[kRows][2];
#pragma GCC unroll 4
  for (int quad = 0; quad < kBlockCodes / 4; quad += 2) {
    const Bits even[] = {quad_of<8>(b, quad, 0), quad_of<8>(b, quad, 1)};
    const Bits odd[] = {quad_of<8>(b, quad + 1, 0), quad_of<8>(b, quad + 1, 1)};
#pragma GCC unroll 16
    for (int i = 0; i < 2 * kRows; ++i) {
      const int row = i / 2;
      const int side = i % 2;
      const int8_t* const factors = a[row].codes + 4 * quad;
      const NarrowSums two =
          add_bytes(multiply_bytes(even[side], splat_word(factors)), odd[side], splat_word(factors + 4));
      low[row][side] = quad == 0 ? vpaddlq_s16(two.low) : vpadalq_s16(low[row][side], two.low);
      high[row][side] = quad == 0 ? vpaddlq_s16(two.high) : vpadalq_s16(high[row][side], two.high);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < 2 * kRows; ++i) {
    sums[i / 2][i % 2] = Bits(vpaddq_s32(low[i / 2][i % 2], high[i / 2][i % 2]));
  }
}

template <int kBits, int kRows>
HWY_INLINE void sum_block(BlockRows a, const std::byte* b, Bits (&sums)[kRows][2]) {
  kBits == 8 ? sum_bytes(a, b, sums) : sum_nibbles(a, b, sums);
}
