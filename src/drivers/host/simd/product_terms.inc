// What each instruction set does in its own way in a float product: its shape, and the innermost loop.

#ifdef KEEL_PAIRS
constexpr ProductShape kShape{.strip_rows = 6,
                              .block_panels = 2,
                              .piece_panels = 2,
                              .piece_depth = 128,
                              .stream_rows = 5,
                              .tile_multiplies = 8'000'000};
#elif HWY_TARGET == HWY_AVX3
// 24 of 32 registers hold sums. Twelve rows of one panel would too, but need 14 loads a term instead of 10.
constexpr ProductShape kShape{.strip_rows = 6,
                              .block_panels = 2,
                              .piece_panels = 2,
                              .piece_depth = 96,
                              .stream_rows = 5,
                              .tile_multiplies = 8'000'000};
#elif HWY_ARCH_ARM_A64
// 24 of 32 registers hold sums, 4 weights and the rest factors. Tiles are reckoned for a Neoverse N1.
constexpr ProductShape kShape{.strip_rows = 6,
                              .block_panels = 2,
                              .piece_panels = 4,
                              .piece_depth = 128,
                              .stream_rows = 3,
                              .tile_multiplies = 1'500'000};
#else
constexpr ProductShape kShape{.strip_rows = 6,
                              .block_panels = 1,
                              .piece_panels = 4,
                              .piece_depth = 64,
                              .stream_rows = 3,
                              .tile_multiplies = 4'000'000};
#endif

constexpr int kTermsAtOnce = 4;
constexpr int64_t kRunTerms = kSumRun / kTermDepth;

template <keel_dtype kDtype>
constexpr int64_t kTermBytes = kDtype == kReady ? 4 * kPanel : kTermDepth * kPanel * (kDtype == KEEL_F32 ? 4 : 2);

// Keeps the compiler from working out addresses ahead of a loop, for which it has too few registers.
template <class T>
HWY_INLINE T opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

// One column of a strip's rows. A pointer serves three of them, as an x86 address can. Arm has registers to spare.
template <int kRows>
class StripColumn {
 public:
  HWY_INLINE StripColumn(const float* first, int64_t stride) : row_bytes_(stride * int64_t{sizeof(float)}) {
#pragma GCC unroll 8
    for (int row = 0; row < kRows; row += kShared)
      rows_[row / kShared] = reinterpret_cast<const std::byte*>(first + row * stride);
  }

  [[nodiscard]] HWY_INLINE const float* operator[](int row) const {
    return reinterpret_cast<const float*>(rows_[row / kShared] + row % kShared * row_bytes_);
  }

  HWY_INLINE void advance(int64_t floats) {
    row_bytes_ = opaque(row_bytes_);
#pragma GCC unroll 8
    for (int row = 0; row < kRows; row += kShared)
      rows_[row / kShared] = opaque(rows_[row / kShared] + floats * sizeof(float));
  }

 private:
  static constexpr int kShared = HWY_ARCH_X86 ? 3 : 1;

  const std::byte* rows_[(kRows + kShared - 1) / kShared];
  int64_t row_bytes_;
};

// Adds kTerms terms, in order, to a block of sums. `load_weights(term, weights)` gives those of one.
template <int kTerms, int kRows, int kVectors, class LoadWeights>
HWY_INLINE void add_terms(V (&sums)[kRows][kVectors], const StripColumn<kRows>& a, LoadWeights load_weights) {
#pragma GCC unroll 4
  for (int term = 0; term < kTerms; ++term) {
    V weights[kVectors];
    load_weights(term, weights);
#pragma GCC unroll 12
    for (int row = 0; row < kRows; ++row) {
      const Factor factor = factor_of(a[row][term]);
#pragma GCC unroll 8
      for (int i = 0; i < kVectors; ++i) sums[row][i] = add_product(sums[row][i], factor, weights[i]);
    }
  }
}

// Of sums that are complete, from `column` of the product on.
HWY_INLINE V finished(V sums, const Finish& finish, int64_t column) {
  if (finish.bias) sums += load(finish.bias + column);
  return finish.rectifies ? hn::IfThenZeroElse(sums < splat(0), sums) : sums;
}
