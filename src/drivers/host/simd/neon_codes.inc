// Integer dot products on Arm: what cores with and without `sdot` share. dots.inc says what each name is for.

using Field = int8_t;
constexpr int32_t kSumOrigin = 0;  // An FMA overwrites its addend here, and a copy costs as much as a conversion.
// Arm multiplies signed bytes only by signed ones. A nibble is one as it is, and a byte gets its sign bit back.
template <int kBits>
constexpr int32_t kCodeOffset = kBits == 8 ? 0 : 8;

HWY_INLINE Bits reach_of(V factors) { return bits_of(hn::Abs(factors)); }

HWY_INLINE int8x16_t bytes_of(Bits words) { return vreinterpretq_s8_s32(words.raw); }

template <int kBits>
HWY_INLINE Bits fields_of(Bits words, int shift) {
  const uint8x16_t bytes = vreinterpretq_u8_s32(words.raw);
  if (kBits == 8) return Bits(vreinterpretq_s32_u8(veorq_u8(bytes, vdupq_n_u8(0x80))));
  return Bits(vreinterpretq_s32_u8(shift == 0 ? vandq_u8(bytes, vdupq_n_u8(0x0F)) : vshrq_n_u8(bytes, 4)));
}

// Four codes from each column of one side of a block.
template <int kBits>
HWY_INLINE Bits quad_of(const std::byte* block, int quad, int side) {
  return fields_of<kBits>(load_words(block + quad * kBits / 8 * kWordRow, side), quad * kBits % 8);
}

template <int kBits>
HWY_INLINE Bits first_sum(const Block& block) {
  return kCodeOffset<kBits> == 0 ? bits(0) : splat_word(&block.correction);
}
