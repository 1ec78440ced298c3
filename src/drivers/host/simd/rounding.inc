// From floats to bytes and back.

constexpr hn::Rebind<int8_t, Floats> kCodes;

// Added to a whole number under 2^22 in magnitude, these bits give the float that is that much more than kFloatShift.
constexpr int32_t kFloatOrigin = 0x4B40'0000;
constexpr float kFloatShift = 0x1.8p23F;

// To nearest even, for magnitudes under 2^22. Highway's own rounding of ties differs between targets.
HWY_INLINE V whole(V value) { return (value + splat(kFloatShift)) - splat(kFloatShift); }
HWY_INLINE V zero_if_nan(V value) { return hn::IfThenZeroElse(hn::IsNaN(value), value); }
HWY_INLINE V clamped(V value, V low, V high) { return hn::Min(hn::Max(value, low), high); }

HWY_INLINE V load_codes(const int8_t* from) { return hn::ConvertTo(kF, hn::PromoteTo(kI, hn::LoadU(kCodes, from))); }
// `codes` are whole numbers that fit.
HWY_INLINE void store_codes(V codes, int8_t* to) {
  hn::StoreU(hn::DemoteTo(kCodes, hn::NearestInt(codes)), kCodes, to);
}
