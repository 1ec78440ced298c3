// The terms of a product with AVX-512 BF16: two bf16s of a row in a word, times two rows of a panel in words likewise.
// With kModelsPairs, other instructions give what Intel's manual defines for these, but for the payloads of NaNs.

constexpr int64_t kTermDepth = 2;
constexpr keel_dtype kReady = KEEL_I32;  // Of panels whose terms need no converting.

HWY_INLINE V upper_halves(V words) { return hn::BitCast(kF, bits_of(words) & bits(0xFFFF'0000)); }
HWY_INLINE V lower_halves(V words) { return hn::BitCast(kF, hn::ShiftLeft<16>(bits_of(words))); }

HWY_INLINE V flushed(V value) {
  return hn::IfThenElse(hn::Abs(value) < splat(std::numeric_limits<float>::min()), hn::And(value, splat(-0.0F)), value);
}

// The upper halves come first, and each step is rounded.
[[maybe_unused]] HWY_NOINLINE V modelled_dot(V sum, V a, V b) {
  sum = flushed(hn::MulAdd(flushed(upper_halves(a)), flushed(upper_halves(b)), flushed(sum)));
  return flushed(hn::MulAdd(flushed(lower_halves(a)), flushed(lower_halves(b)), sum));
}

HWY_INLINE V add_product(V sum, V factor, V weight) {
  if constexpr (kModelsPairs) return modelled_dot(sum, factor, weight);
  auto raw = sum.raw;
  asm("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(factor.raw), "v"(weight.raw));
  return V{raw};
}

// Both are exact in bf16.
HWY_INLINE V paired(V lower, V upper) { return hn::BitCast(kF, shift_down<16>(bits_of(lower)) | bits_of(upper)); }

template <keel_dtype kDtype>
HWY_INLINE void load_term(const std::byte* from, V& first, V& second) {
  if constexpr (kDtype == kReady) {
    load_panel_row<KEEL_F32>(from, first, second);
  } else {
    V next_first;
    V next_second;
    load_panel_row<kDtype>(from, first, second);
    load_panel_row<kDtype>(from + kPanel * (kDtype == KEEL_F32 ? 4 : 2), next_first, next_second);
    first = paired(first, next_first);
    second = paired(second, next_second);
  }
}

HWY_INLINE void store_pairs(V first, V second, float* to) {
  if constexpr (kModelsPairs) {
    store_bf16(flushed(first), reinterpret_cast<std::byte*>(to));
    store_bf16(flushed(second), reinterpret_cast<std::byte*>(to + kLanes / 2));
  } else {
    decltype(first.raw) words;
    asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(words) : "v"(first.raw), "v"(second.raw));
    hn::Store(V{words}, kF, to);
  }
}

// Gives some terms of some rows as factors. Rounding them again for each piece costs a few percent, and saves a phase.
template <int64_t kMostRows, int64_t kMostTerms>
struct Factors {
  HWY_INLINE FloatRows of(FloatRows a, int64_t rows, int64_t terms) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t term = 0; term < terms; term += kLanes) {
        const float* const from = a.first + row * a.stride + 2 * term;
        const int64_t left = 2 * std::min(terms - term, kLanes);
        store_pairs(hn::MaskedLoad(hn::FirstN(kF, left), kF, from),
                    hn::MaskedLoad(hn::FirstN(kF, std::max<int64_t>(left - kLanes, 0)), kF, from + kLanes),
                    words + row * kMostTerms + term);
      }
    }
    return {words, kMostTerms};
  }

  HWY_ALIGN float words[kMostRows * kMostTerms];
};
