// The vector types, and loops that treat the end of an array with the same instructions as the rest.

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using V = hn::Vec<Floats>;
constexpr Floats kF;
constexpr hn::RebindToSigned<Floats> kI;
constexpr hn::RebindToUnsigned<Floats> kU;
constexpr int64_t kLanes = HWY_LANES(float);
constexpr int64_t kPanel = 2 * kLanes;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
static_assert(kWidestPanel % kPanel == 0);

HWY_INLINE V splat(float value) { return hn::Set(kF, value); }
HWY_INLINE V load(const float* from) { return hn::LoadU(kF, from); }

HWY_INLINE V load_part(const float* from, int64_t count, float padding) {
#if HWY_TARGET == HWY_AVX3
  return V{_mm512_mask_loadu_ps(splat(padding).raw, hn::FirstN(kF, count).raw, from)};
#else
  HWY_ALIGN float lanes[kLanes];
  hn::Store(splat(padding), kF, lanes);
  std::memcpy(lanes, from, count * sizeof(float));
  return hn::Load(kF, lanes);
#endif
}

HWY_INLINE void store_part(V vector, float* to, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(vector, hn::FirstN(kF, count), kF, to);
#else
  HWY_ALIGN float lanes[kLanes];
  hn::Store(vector, kF, lanes);
  std::memcpy(to, lanes, count * sizeof(float));
#endif
}

// A vector's worth of indices, or the fewer that end an array.
template <bool kWhole>
struct Piece {
  int64_t first;
  int64_t count;

  [[nodiscard]] HWY_INLINE V get(const float* array, float padding = 0) const {
    return kWhole ? load(array + first) : load_part(array + first, count, padding);
  }
  HWY_INLINE void put(V vector, float* array) const {
    kWhole ? hn::StoreU(vector, kF, array + first) : store_part(vector, array + first, count);
  }
};

template <class Body>
HWY_INLINE void for_each_piece(int64_t count, Body body) {
  int64_t first = 0;
  for (; first + kLanes <= count; first += kLanes) body(Piece<true>{first, kLanes});
  if (first < count) body(Piece<false>{first, count - first});
}

HWY_INLINE float sum_of(V vector) { return hn::GetLane(hn::SumOfLanes(kF, vector)); }

// Transposes each 128-bit block of the four. With one lane there is nothing to do.
template <size_t kCount>
HWY_INLINE void transpose_fours([[maybe_unused]] V (&rows)[kCount]) {
#if HWY_TARGET != HWY_SCALAR
  static_assert(kCount == 4);
  const V even_low = hn::InterleaveLower(kF, rows[0], rows[2]);
  const V even_high = hn::InterleaveUpper(kF, rows[0], rows[2]);
  const V odd_low = hn::InterleaveLower(kF, rows[1], rows[3]);
  const V odd_high = hn::InterleaveUpper(kF, rows[1], rows[3]);
  rows[0] = hn::InterleaveLower(kF, even_low, odd_low);
  rows[1] = hn::InterleaveUpper(kF, even_low, odd_low);
  rows[2] = hn::InterleaveLower(kF, even_high, odd_high);
  rows[3] = hn::InterleaveUpper(kF, even_high, odd_high);
#endif
}
