// Integer dot products on Arm with `sdot`, which takes the left-hand side's four bytes from any lane.

#include "drivers/host/simd/neon_codes.inc"

// Binutils 2.40 accepts the extension only on top of Armv8.2. This tells the compiler nothing.
#ifdef __ARM_FEATURE_DOTPROD
#define KEEL_ALLOW_SDOT ""
#else
#define KEEL_ALLOW_SDOT ".arch armv8.2-a+dotprod\n\t"
#endif

template <int kLane>
HWY_INLINE Bits add_quads(Bits sum, Bits codes, Bits factors) {
  int32x4_t raw = sum.raw;
  asm(KEEL_ALLOW_SDOT "sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(raw) : "w"(codes.raw), "w"(factors.raw), "i"(kLane));
  return Bits(raw);
}

// Only the first lane, since a load that fills all four takes a turn of the multipliers.
HWY_INLINE Bits load_fields(const std::byte* at) {
  int32x4_t raw;
  asm("ldr %s0, %1" : "=w"(raw) : "m"(*reinterpret_cast<const int32_t*>(at)));
  return Bits(raw);
}

HWY_INLINE Bits add_fields(Bits sum, Bits codes, Bits factors) { return add_quads<0>(sum, codes, factors); }

// Adds the quads from kQuad on. `factors` has half a block of each row.
template <int kBits, int kQuad, int kRows>
HWY_INLINE void add_quads_from(BlockRows a, const std::byte* b, Bits (&factors)[kRows], Bits (&sums)[kRows][2]) {
  const Bits first = quad_of<kBits>(b, kQuad, 0);
  const Bits second = quad_of<kBits>(b, kQuad, 1);
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    if (kQuad % 4 == 0) factors[row] = Bits(vreinterpretq_s32_s8(vld1q_s8(a[row].codes + 4 * kQuad)));
    sums[row][0] = add_quads<kQuad % 4>(sums[row][0], first, factors[row]);
    sums[row][1] = add_quads<kQuad % 4>(sums[row][1], second, factors[row]);
  }
  if constexpr (kQuad + 1 < kBlockCodes / 4) add_quads_from<kBits, kQuad + 1>(a, b, factors, sums);
}

template <int kBits, int kRows>
HWY_INLINE void sum_block(BlockRows a, const std::byte* b, Bits (&sums)[kRows][2]) {
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) sums[row][0] = sums[row][1] = first_sum<kBits>(a[row]);
  Bits factors[kRows];
  add_quads_from<kBits, 0>(a, b, factors, sums);
}
