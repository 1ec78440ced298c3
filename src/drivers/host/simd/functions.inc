// Functions of a vector or a bundle, right for every input. Highway's own are only defined on part of the line.

#include "drivers/host/simd/bundles.inc"

template <class T, class... Higher>
HWY_INLINE auto polynomial([[maybe_unused]] const T& x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return mul_add(polynomial(x, higher...), x, splat(constant));
  }
}

// Adding it rounds to a whole number, which is left in the low bits with the bias of an exponent.
constexpr float kExponentMaker = 0x1.8p23F + 127;

// (e^r − 1)/r, for |r| up to ln 2/2.
template <class T>
HWY_INLINE T exp_slope(const T& r) {
  return polynomial(r, 1.0F, 0.49999994F, 0.16666521F, 4.1668389e-2F, 8.3687100e-3F, 1.3814613e-3F);
}

// Gives e^r, where x = n·ln 2 + r. The low bits of `exponent` get n + 127.
template <class T>
HWY_INLINE T exp_fraction(const T& x, T& exponent) {
  exponent = mul_add(x, splat(1.44269504F), splat(kExponentMaker));
  const T n = minus(exponent, splat(kExponentMaker));
  const T r = mul_add(n, splat(2.12194440e-4F), mul_add(n, splat(-0.693359375F), x));
  return mul_add(exp_slope(r), r, splat(1));
}

HWY_INLINE V with_exponent(Bits biased) { return hn::BitCast(kF, hn::ShiftLeft<23>(biased)); }

// For x at most 0. Results that would be subnormal are 0.
template <class T>
HWY_INLINE T exp_of_negative(const T& x) {
  T exponent;
  const T fraction = exp_fraction(x, exponent);
  const auto join = [](V v, V f, V e)
                        HWY_ATTR { return hn::IfThenZeroElse(v < splat(-87.33655F), f * with_exponent(bits_of(e))); };
  return across(join, x, fraction, exponent);
}

template <class T>
HWY_INLINE T exp_of(const T& x) {
  const auto bounded = [](V v) HWY_ATTR {
    if constexpr (HWY_TARGET <= HWY_SSE4) return hn::Max(splat(-105), hn::Min(splat(89), v));  // x86 keeps NaN so.
    return hn::IfThenElse(v < splat(-105), splat(-105), hn::IfThenElse(v > splat(89), splat(89), v));
  };
  const auto join = [](V f, V e) HWY_ATTR {
#if HWY_TARGET == HWY_AVX3
    return V{_mm512_maskz_scalef_ps(0xFFFF, f.raw, (e - splat(kExponentMaker)).raw)};
#else
    const Bits twice_biased = bits_of(e) - bits_of(splat(kExponentMaker - 254));
    const Bits half = hn::ShiftRight<1>(twice_biased);  // Two steps reach the subnormals and infinity.
    return f * with_exponent(half) * with_exponent(twice_biased - half);
#endif
  };
  T exponent;
  const T fraction = exp_fraction(across(bounded, x), exponent);
  return across(join, fraction, exponent);
}

// x is m·2^e, with m from ¾ up to 1½. Where ln x is not finite, e + m is that.
#if HWY_TARGET == HWY_AVX3
HWY_INLINE V mantissa_of(V x) {
  constexpr auto kNanIfNegative = static_cast<_MM_MANTISSA_SIGN_ENUM>(_MM_MANT_SIGN_nan | _MM_MANT_SIGN_zero);
  return V{_mm512_maskz_getmant_ps(0xFFFF, x.raw, _MM_MANT_NORM_p75_1p5, kNanIfNegative)};
}
HWY_INLINE V exponent_of(V x) {
  return V{_mm512_maskz_getexp_ps(0xFFFF, x.raw)} - V{_mm512_maskz_getexp_ps(0xFFFF, mantissa_of(x).raw)};
}
#else
HWY_INLINE auto is_subnormal(V x) { return x < splat(0x1p-126F); }
HWY_INLINE Bits bits_past_three_quarters(V x) {
  return bits_of(x * hn::IfThenElse(is_subnormal(x), splat(0x1p23F), splat(1))) - bits_of(splat(0.75F));
}
HWY_INLINE V mantissa_of(V x) {
  return hn::BitCast(kF, (bits_past_three_quarters(x) & bits(0x7F'FFFF)) + bits_of(splat(0.75F)));
}
HWY_INLINE V exponent_of(V x) {
  const V e = hn::ConvertTo(kF, hn::ShiftRight<23>(bits_past_three_quarters(x)));
  const V special = hn::IfThenElse(x == splat(0), splat(-kInfinity), hn::IfThenElse(x < splat(0), splat(NAN), x));
  const auto ordinary = hn::And(x > splat(0), x < splat(kInfinity));
  return hn::IfThenElse(ordinary, e - hn::IfThenElseZero(is_subnormal(x), splat(23)), special);
}
#endif

// The polynomial is a minimax fit to ln(1 + f)/f.
template <class T>
HWY_INLINE T log_of(const T& x) {
  const T f = across([](V v) HWY_ATTR { return mantissa_of(v) - splat(1); }, x);
  const T slope = polynomial(f, 1.0F, -0.500000596F, 0.333335489F, -0.24993442F, 0.199770778F, -0.168228179F,
                             0.149839059F, -0.120672978F, 0.0541317649F);
  return mul_add(f, slope, across([](V v) HWY_ATTR { return exponent_of(v) * splat(0.693147181F); }, x));
}

// e^x − 1 for x at most 0, which keeps its digits near 0.
template <class T>
HWY_INLINE T exp_less_one(const T& x) {
  // x86 keeps the second operand when either is NaN. Elsewhere that has to be spelt out.
  const auto bounded = [](V v) HWY_ATTR {
    return HWY_TARGET <= HWY_SSE4 ? hn::Max(splat(-20), v) : hn::IfThenElse(v < splat(-20), splat(-20), v);
  };
  const T t = across(bounded, x);
  const T exponent = mul_add(t, splat(1.44269504F), splat(kExponentMaker));
  // One term of ln 2 is enough, since its error grows only as the exponential vanishes.
  const T r = mul_add(minus(exponent, splat(kExponentMaker)), splat(-0.693147181F), t);
  const auto join = [](V rest, V slope, V e) HWY_ATTR {
    const V power = with_exponent(bits_of(e));
    return hn::MulAdd(rest * slope, power, power - splat(1));
  };
  return across(join, r, exp_slope(r), exponent);
}

// With m = e^−2|x| − 1, tanh |x| = −m/(2 + m).
template <class T>
HWY_INLINE T tanh_of(const T& x) {
  const T m = exp_less_one(across([](V v) HWY_ATTR { return hn::Abs(v) * splat(-2); }, x));
  return across([](V v, V u) HWY_ATTR { return hn::CopySign(u / (splat(2) + u), v); }, x, m);
}

template <class T>
HWY_INLINE T elu_of(const T& x, float depth) {
  const T m = exp_less_one(across([](V v) HWY_ATTR { return hn::Or(v, splat(-0.0F)); }, x));
  return across([depth](V v, V u) HWY_ATTR { return hn::IfThenElse(v < splat(0), u * splat(depth), v); }, x, m);
}

// ln(1 + e^z) is max(z, 0) + 2 atanh(s), where s = e^−|z|/(2 + e^−|z|) is at most ⅓. The polynomial is its series.
HWY_INLINE V softplus_of(V x, float slope) {
  const V z = x * splat(slope);
  const V small = exp_of_negative(hn::Or(z, splat(-0.0F)));
  const V ratio = small / (splat(2) + small);
  const V series = polynomial(ratio * ratio, 1.0F, 1 / 3.0F, 1 / 5.0F, 1 / 7.0F, 1 / 9.0F, 1 / 11.0F, 1 / 13.0F);
  return hn::IfThenZeroElse(z < splat(0), x) + (ratio + ratio) * series / splat(slope);
}

// factor·σ(z), from e^−|z| so that nothing overflows.
template <class Factor, class T>
HWY_INLINE T times_sigmoid(const Factor& factor, const T& z) {
  const T small = exp_of_negative(across([](V v) HWY_ATTR { return hn::Or(v, splat(-0.0F)); }, z));
  const auto join = [](V f, V v, V e) HWY_ATTR { return hn::IfThenElse(v < splat(0), f * e, f) / (splat(1) + e); };
  return across(join, factor, z, small);
}

// x·Φ(x). The polynomial is a minimax fit to ln Φ(−|x|) that keeps Φ within 3e-8, and falls for ever beyond its range.
template <class T>
HWY_INLINE T gelu_of(const T& x) {
  const T size = across([](V v) HWY_ATTR { return hn::Abs(v); }, x);
  const T tail =
      exp_of_negative(polynomial(size, -0.69314712F, -0.79788846F, -0.31827000F, -3.6486641e-2F, 5.0557968e-3F,
                                 -2.2873432e-4F, -6.9709313e-5F, 1.4192311e-5F, -8.4137469e-7F));
  return across([](V v, V t) HWY_ATTR { return v * hn::IfThenElse(v < splat(0), t, splat(1) - t); }, x, tail);
}

// ½(1 + tanh u) is σ(2u).
template <class T>
HWY_INLINE T gelu_tanh_of(const T& x) {
  const auto twice_u = [](V v) HWY_ATTR {
    return v * hn::MulAdd(v * v, splat(1.59576912F * 0.044715F), splat(1.59576912F));
  };
  return times_sigmoid(x, across(twice_u, x));
}
