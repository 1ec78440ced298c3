// f16 and bf16 to and from f32. Highway 1.0 truncates to bf16, and without F16C it loses infinities and NaN.

#include "drivers/host/simd/walks.inc"

#undef KEEL_NATIVE_F16
#define KEEL_NATIVE_F16 (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64)

using Bits = hn::Vec<decltype(kI)>;
constexpr hn::Rebind<uint16_t, Floats> kHalves;

HWY_INLINE Bits bits_of(V vector) { return hn::BitCast(kI, vector); }
HWY_INLINE Bits bits(uint32_t value) { return hn::Set(kI, static_cast<int32_t>(value)); }

template <int kPlaces>
HWY_INLINE Bits shift_down(Bits value) {
  return hn::BitCast(kI, hn::ShiftRight<kPlaces>(hn::BitCast(kU, value)));
}

HWY_INLINE Bits load_halves(const std::byte* from) {
  return hn::BitCast(kI, hn::PromoteTo(kU, hn::LoadU(kHalves, reinterpret_cast<const uint16_t*>(from))));
}

HWY_INLINE void store_halves(Bits halves, std::byte* to) {
  hn::StoreU(hn::DemoteTo(kHalves, halves), kHalves, reinterpret_cast<uint16_t*>(to));
}

HWY_INLINE V load_bf16(const std::byte* from) { return hn::BitCast(kF, hn::ShiftLeft<16>(load_halves(from))); }

HWY_INLINE void store_bf16(V vector, std::byte* to) {
  const Bits all = bits_of(vector);
  const Bits upper = shift_down<16>(all);
  const Bits rounded = shift_down<16>(all + bits(0x7FFF) + (upper & bits(1)));
  store_halves(hn::IfThenElse(hn::RebindMask(kI, hn::IsNaN(vector)), upper | bits(0x40), rounded), to);
}

HWY_INLINE V load_f16(const std::byte* from) {
#if KEEL_NATIVE_F16
  const hn::Rebind<hwy::float16_t, Floats> halves;
  return hn::PromoteTo(kF, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from)));
#else
  const Bits half = load_halves(from);
  const Bits magnitude = hn::ShiftLeft<13>(half & bits(0x7FFF));
  // Multiplying moves the exponent's bias, and normalises a subnormal.
  const Bits finite = bits_of(hn::BitCast(kF, magnitude) * splat(0x1p112F));
  const Bits value = hn::IfThenElse(magnitude > bits(0x0F7F'FFFF), magnitude | bits(0x7F80'0000), finite);
  return hn::BitCast(kF, value | hn::ShiftLeft<16>(half & bits(0x8000)));
#endif
}

HWY_INLINE void store_f16(V vector, std::byte* to) {
#if KEEL_NATIVE_F16
  const hn::Rebind<hwy::float16_t, Floats> halves;
  hn::StoreU(hn::DemoteTo(halves, vector), halves, reinterpret_cast<hwy::float16_t*>(to));
#else
  const Bits magnitude = bits_of(vector) & bits(0x7FFF'FFFF);
  const Bits huge = hn::IfThenElse(magnitude > bits(0x7F80'0000), bits(0x7E00), bits(0x7C00));
  // Adding a half leaves a subnormal's rounded digits at the bottom of the word.
  const Bits tiny = bits_of(hn::BitCast(kF, magnitude) + splat(0.5F)) - bits(0x3F00'0000);
  const Bits normal = shift_down<13>(magnitude - bits(0x37FF'F001) + (shift_down<13>(magnitude) & bits(1)));
  const Bits half =
      hn::IfThenElse(magnitude > bits(0x477F'FFFF), huge, hn::IfThenElse(magnitude < bits(0x3880'0000), tiny, normal));
  store_halves(half | (shift_down<16>(bits_of(vector)) & bits(0x8000)), to);
#endif
}

template <keel_dtype kDtype>
HWY_INLINE V load_as(const std::byte* from) {
  if constexpr (kDtype == KEEL_F16) return load_f16(from);
  if constexpr (kDtype == KEEL_BF16) return load_bf16(from);
  return load(reinterpret_cast<const float*>(from));
}

template <V (*kLoad)(const std::byte*), bool kWhole>
HWY_INLINE V get_halves(const std::byte* array, Piece<kWhole> at) {
  if constexpr (kWhole) return kLoad(array + 2 * at.first);
  std::byte rest[2 * kLanes] = {};
  std::memcpy(rest, array + 2 * at.first, 2 * at.count);
  return kLoad(rest);
}

template <V (*kLoad)(const std::byte*)>
HWY_INLINE void widen_with(const std::byte* from, float* to, int64_t count) {
  int64_t i = 0;
#pragma GCC unroll 4
  for (; i + kLanes <= count; i += kLanes) hn::StoreU(kLoad(from + 2 * i), kF, to + i);
  if (i < count) store_part(get_halves<kLoad>(from, Piece<false>{i, count - i}), to + i, count - i);
}

// Stores `value(piece)` for every piece, as 16-bit floats. `fetch(index)` asks for the inputs of a line.
template <void (*kStore)(V, std::byte*), class Value, class Fetch>
HWY_INLINE void produce_halves(Sink<std::byte> to, int64_t count, Value value, Fetch fetch) {
  constexpr int64_t kLine = kLineBytes / 2;
  const auto store_line = [&](int64_t first, std::byte* line) HWY_ATTR {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kLine; i += kLanes) kStore(value(Piece<true>{first + i, kLanes}), line + 2 * i);
  };
  HWY_ALIGN std::byte line[kLineBytes];
  int64_t first = 0;
  for (; first + kLine <= count; first += kLine) {
    if (to.reach != Reach::near) fetch(first);
    fetch_to_write<kLineBytes>(to.reach, to.at + 2 * first);
    if (kLanes >= 8 && to.reach == Reach::streamed) {
      store_line(first, line);
      stream_lines<kLineBytes, 2 * kLanes>(line, to.at + 2 * first);
    } else {
      store_line(first, to.at + 2 * first);
    }
  }
  for (; first + kLanes <= count; first += kLanes) kStore(value(Piece<true>{first, kLanes}), to.at + 2 * first);
  if (first >= count) return;
  kStore(value(Piece<false>{first, count - first}), line);
  std::memcpy(to.at + 2 * first, line, 2 * (count - first));
}

template <void (*kStore)(V, std::byte*)>
HWY_FLATTEN void narrow_with(const float* from, Sink<std::byte> to, int64_t count) {
  produce_halves<kStore>(
      to, count, [from](auto at) HWY_ATTR { return at.get(from); },
      [from](int64_t i) HWY_ATTR { fetch_ahead<2 * kLineBytes>(from + i); });
}

[[maybe_unused]] void widen(keel_dtype dtype, const std::byte* from, float* to, int64_t count) {
  if (dtype == KEEL_F16) return widen_with<load_f16>(from, to, count);
  if (dtype == KEEL_BF16) return widen_with<load_bf16>(from, to, count);
  std::memmove(to, from, count * sizeof(float));
}

[[maybe_unused]] void narrow(keel_dtype dtype, const float* from, Sink<std::byte> to, int64_t count) {
  if (dtype == KEEL_F16) return narrow_with<store_f16>(from, to, count);
  if (dtype == KEEL_BF16) return narrow_with<store_bf16>(from, to, count);
  std::memmove(to.at, from, count * sizeof(float));
}
