// The integer dot products of the variants that have kByteDots. dots.inc says what each name is for.

using Field = int8_t;
constexpr int32_t kSumOrigin = kFloatOrigin;
template <int kBits>
constexpr int32_t kCodeOffset = 1 << (kBits - 1);

HWY_INLINE Bits reach_of(V factors) { return bits_of(hn::Abs(factors)); }

template <int kBits>
HWY_INLINE Bits fields_of(Bits words, int shift) {
  return kBits == 8 ? words : (shift == 0 ? words : shift_down<4>(words)) & bits(0x0F0F'0F0F);
}

HWY_INLINE Bits load_fields(const std::byte* at) { return splat_word(at); }

HWY_INLINE Bits add_fields(Bits sum, Bits codes, Bits factors) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(codes.raw), "v"(factors.raw));
  return sum;
}

template <int kBits, int kRows>
HWY_INLINE void sum_block(BlockRows a, const std::byte* b, Bits (&sums)[kRows][2]) {
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) sums[row][0] = sums[row][1] = splat_word(&a[row].correction);
#pragma GCC unroll 8
  for (int quad = 0; quad < kBlockCodes / 4; ++quad) {
    const std::byte* const words = b + quad * kBits / 8 * kWordRow;
    const Bits first = fields_of<kBits>(load_words(words, 0), quad * kBits % 8);
    const Bits second = fields_of<kBits>(load_words(words, 1), quad * kBits % 8);
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const Bits factors = splat_word(a[row].codes + 4 * quad);
      sums[row][0] = add_fields(sums[row][0], first, factors);
      sums[row][1] = add_fields(sums[row][1], second, factors);
    }
  }
}
