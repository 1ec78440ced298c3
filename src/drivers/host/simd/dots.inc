// The integer dot products that Highway 1.0 lacks, for processors without byte dots. Each works inside the 32-bit lanes
// of its operands.

// An exact product widens to i16, because any codes may meet there, and narrow_quads() would saturate.
using Field = int16_t;
// The bits from which the sums of a block start: 0, or kFloatOrigin to save converting them.
constexpr int32_t kSumOrigin = 0;
// What fields_of() adds to the value of each code.
template <int kBits>
constexpr int32_t kCodeOffset = 1 << (kBits - 1);

// A word of the left-hand side, as add_fields() takes it.
HWY_INLINE Bits load_fields(const std::byte* at) { return splat_word(at); }

#undef KEEL_X86
#if HWY_TARGET == HWY_AVX3
#define KEEL_X86(name) _mm512_##name
#elif HWY_TARGET == HWY_AVX2
#define KEEL_X86(name) _mm256_##name
#elif HWY_TARGET == HWY_SSE4
#define KEEL_X86(name) _mm_##name
#endif

#ifdef KEEL_X86

// Stops the compiler from regrouping a chain of additions, for which it would run out of registers.
HWY_INLINE Bits in_order(Bits sum) {
  asm("" : "+v"(sum.raw));
  return sum;
}

// sum + the two products of i16s.
HWY_INLINE Bits add_fields(Bits sum, Bits a, Bits b) {
  return in_order(sum + Bits{KEEL_X86(madd_epi16)(a.raw, b.raw)});
}

HWY_INLINE Bits widen_narrow_sum(Bits sum) { return {KEEL_X86(madd_epi16)(sum.raw, KEEL_X86(set1_epi16)(1))}; }

// Four products of an unsigned byte and a signed one. Each two are added in 16 bits, and must fit there.
HWY_INLINE Bits narrow_quads(Bits codes, Bits factors) { return {KEEL_X86(maddubs_epi16)(codes.raw, factors.raw)}; }

// Adds results of narrow_quads(), whose halves must still fit in 16 bits.
HWY_INLINE Bits add_narrow_sums(Bits a, Bits b) { return in_order({KEEL_X86(add_epi16)(a.raw, b.raw)}); }

// What must be at most 127 for narrow_quads() of any codes: each factor, and its sum with its neighbour. That is at
// most 128 after rounding, and 255·128 fits. Outliers set most blocks' scales, so this costs far less than a bit.
HWY_INLINE Bits reach_of(V factors) {
  return hn::Max(bits_of(hn::Abs(factors)), bits_of(hn::Abs(factors + hn::Reverse2(kF, factors))));
}

HWY_INLINE Bits odd_bytes(Bits word) { return {KEEL_X86(srli_epi16)(word.raw, 8)}; }

#else

HWY_INLINE Bits odd_bytes(Bits word) { return shift_down<8>(word) & bits(0x00FF'00FF); }

HWY_INLINE Bits in_order(Bits sum) { return sum; }

template <int kWidth, int kPlace>
HWY_INLINE Bits signed_field(Bits word) {
  return hn::ShiftRight<32 - kWidth>(hn::ShiftLeft<32 - kWidth*(kPlace + 1)>(word));
}

HWY_INLINE Bits add_fields(Bits sum, Bits a, Bits b) {
  return sum + signed_field<16, 0>(a) * signed_field<16, 0>(b) + signed_field<16, 1>(a) * signed_field<16, 1>(b);
}

HWY_INLINE Bits widen_narrow_sum(Bits sum) { return sum; }

template <int kPlace = 3>
HWY_INLINE Bits narrow_quads(Bits codes, Bits factors) {
  const Bits product = (shift_down<8 * kPlace>(codes) & bits(0xFF)) * signed_field<8, kPlace>(factors);
  if constexpr (kPlace > 0) return product + narrow_quads<kPlace - 1>(codes, factors);
  return product;
}

HWY_INLINE Bits add_narrow_sums(Bits a, Bits b) { return a + b; }

HWY_INLINE Bits reach_of(V factors) { return bits_of(hn::Abs(factors)); }

#endif

// The codes of a panel's words that start `shift` bits into a field, as add_fields() takes them.
template <int kBits>
HWY_INLINE Bits fields_of(Bits words, int shift) {
  if (kBits == 8 && shift == 8) return odd_bytes(words);
  return hn::ShiftRightSame(words, shift) & bits(((1U << kBits) - 1) * 0x1'0001);
}

// The sums of one block of some rows with one panel, as if the codes had no zeros.
template <int kBits, int kRows>
HWY_INLINE void sum_block(BlockRows a, const std::byte* b, Bits (&sums)[kRows][2]) {
#pragma GCC unroll 8
  for (int quad = 0; quad < kBlockCodes / 4; ++quad) {
    Bits codes[2];
#pragma GCC unroll 2
    for (int side = 0; side < 2; ++side) {
      const Bits words = load_words(b + quad * kBits / 8 * kWordRow, side);
      codes[side] = kBits == 8 ? words : (quad % 2 == 0 ? words : shift_down<4>(words)) & bits(0x0F0F'0F0F);
    }
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const Bits factors = splat_word(a[row].codes + 4 * quad);
#pragma GCC unroll 2
      for (int side = 0; side < 2; ++side) {
        Bits& sum = sums[row][side];
        const Bits products = narrow_quads(codes[side], factors);
        if constexpr (kBits == 8) {
          sum = in_order((quad == 0 ? splat_word(&a[row].correction) : sum) + widen_narrow_sum(products));
        } else {
          sum = quad == 0 ? products : add_narrow_sums(sum, products);  // Each half is at most 16·15·127.
          if (quad == kBlockCodes / 4 - 1) sum = widen_narrow_sum(sum) + splat_word(&a[row].correction);
        }
      }
    }
  }
}
