// Sines and cosines.

// Reducing an angle in f32 needs a fused multiply and add, and holds only up to a size.
constexpr bool kReducesInF32 = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON;
constexpr float kLargestF32Angle = 0x1p17F;

enum class Wave : uint8_t { sin, cos };

HWY_NOINLINE V with_large_angles(Wave wave, V angle, V rest) {
  HWY_ALIGN float lanes[kLanes];
  hn::Store(angle, kF, lanes);
  wide_sin_cos(lanes, wave == Wave::sin ? lanes : nullptr, wave == Wave::cos ? lanes : nullptr, kLanes);
  return hn::IfThenElse(hn::Abs(angle) > splat(kLargestF32Angle), hn::Load(kF, lanes), rest);
}

// Both waves of one angle share all but the last steps, once they are inlined.
template <Wave kWave>
HWY_INLINE V wave_of(V angle) {
  const V rounded = hn::MulAdd(angle, splat(0.636619772F), splat(0x1.8p23F));
  const V quarters = rounded - splat(0x1.8p23F);
  V rest = hn::NegMulAdd(quarters, splat(0x1.921fb4p0F), angle);  // π/2 in three parts.
  rest = hn::NegMulAdd(quarters, splat(0x1.4442d0p-24F), rest);
  rest = hn::NegMulAdd(quarters, splat(0x1.84698ap-48F), rest);
  const V square = rest * rest;
  const V sin = rest * polynomial(square, 1.0F, -0.166666538F, 8.33209045e-3F, -1.95052402e-4F);
  const V cos = polynomial(square, 1.0F, -0.5F, 4.16666158e-2F, -1.38865097e-3F, 2.43677023e-5F);
  // An odd quarter swaps the two, and the second bit of the quarter is the sign.
  const Bits quarter = kWave == Wave::sin ? bits_of(rounded) : bits_of(rounded) + bits(1);
  const V size = hn::IfThenElse(hn::RebindMask(kF, hn::TestBit(quarter, bits(1))), cos, sin);
  const V value = hn::Xor(size, hn::And(hn::BitCast(kF, hn::ShiftLeft<30>(quarter)), splat(-0.0F)));
  if (HWY_LIKELY(hn::AllFalse(kF, hn::Abs(angle) > splat(kLargestF32Angle)))) return value;
  return with_large_angles(kWave, angle, value);
}

HWY_FLATTEN void sin_cos(const float* x, float* sin, float* cos, int64_t count) {
  if constexpr (!kReducesInF32) return wide_sin_cos(x, sin, cos, count);
  for_each_piece(count, [&](auto at) HWY_ATTR {
    const V angle = at.get(x);
    at.put(wave_of<Wave::sin>(angle), sin);
    at.put(wave_of<Wave::cos>(angle), cos);
  });
}
