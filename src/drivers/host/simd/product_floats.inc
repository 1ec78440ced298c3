// The terms of a product in f32: one float of a row, times one row of a panel.

constexpr int64_t kTermDepth = 1;
constexpr keel_dtype kReady = KEEL_F32;  // Of panels whose terms need no converting.

HWY_INLINE V add_product(V sum, Factor factor, V weight) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  // Left to choose among the three forms, GCC moves sums from register to register.
  auto raw = sum.raw;
  asm("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(factor.raw), "v"(weight.raw));
  return V{raw};
#else
  return add_times(sum, factor, weight);
#endif
}

template <keel_dtype kDtype>
HWY_INLINE void load_term(const std::byte* from, V& first, V& second) {
  load_panel_row<kDtype>(from, first, second);
}

// Gives some terms of some rows as factors. Floats need no room for that.
template <int64_t kMostRows, int64_t kMostTerms>
struct Factors {
  static HWY_INLINE FloatRows of(FloatRows a, int64_t /*rows*/, int64_t /*terms*/) { return a; }
};
