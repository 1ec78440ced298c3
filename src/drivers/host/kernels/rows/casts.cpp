#include "drivers/host/kernels/rows/casts.h"

#include <bit>
#include <cmath>
#include <limits>

namespace keel::host {
namespace {

// Any byte but 0 is true, which C++'s bool does not allow.
struct Truth {
  uint8_t byte;
};

// Calls `body` with a value of the C++ type for `dtype`, which is not a 16-bit float.
template <class Body>
void with_type(keel_dtype dtype, Body&& body) {
  if (dtype == KEEL_F32) return body(float{});
  if (dtype == KEEL_F64) return body(double{});
  if (dtype == KEEL_I8) return body(int8_t{});
  if (dtype == KEEL_U8) return body(uint8_t{});
  if (dtype == KEEL_I32) return body(int32_t{});
  if (dtype == KEEL_I64) return body(int64_t{});
  body(Truth{});
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Truth>) {
    return convert<To>(static_cast<uint8_t>(value.byte != 0));
  } else if constexpr (std::is_same_v<To, Truth>) {
    return {static_cast<uint8_t>(value != 0)};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return value <= static_cast<From>(Limits::min()) ? Limits::min() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): i8 is a number.
  }
}

// To f32 by rounding to odd, after which rounding to 16 bits gives what one direct rounding would.
template <class From>
float to_odd(From value) {
  const auto rounded = convert<float>(value);
  if constexpr (sizeof(From) < 4) {
    return rounded;
  } else {
    __extension__ using Exact = std::conditional_t<std::is_integral_v<From>, __int128, double>;
    const auto bits = std::bit_cast<uint32_t>(rounded);
    const auto wide = static_cast<Exact>(rounded);
    if (!std::isfinite(rounded) || wide == value || (bits & 1) != 0) return rounded;
    return std::bit_cast<float>((wide < value) == (value > 0) ? bits + 1 : bits - 1);
  }
}

template <class From, class Convert>
void convert_all(const void* from, void* to, int64_t count, Convert convert_one) {
  for (int64_t i = 0; i < count; ++i) {
    const auto result = convert_one(Matrix::load<From>(static_cast<const std::byte*>(from) + i * sizeof(From)));
    std::memcpy(static_cast<std::byte*>(to) + i * sizeof result, &result, sizeof result);
  }
}

template <class Word>
void select_words(const std::byte* mask, const std::byte* if_true, const std::byte* if_false, void* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const auto yes = Matrix::load<Word>(if_true + i * sizeof(Word));
    const auto no = Matrix::load<Word>(if_false + i * sizeof(Word));
    static_cast<Word*>(to)[i] = mask[i] != std::byte{0} ? yes : no;
  }
}

}  // namespace

void cast(const Simd& simd, keel_dtype from_type, const void* from, keel_dtype to_type, void* to, int64_t count) {
  Chunk<> floats;
  if (dtype_size(from_type) == 2) {
    simd.widen(from_type, static_cast<const std::byte*>(from), floats.data(), count);
    from = floats.data();
    from_type = KEEL_F32;
  }
  with_type(from_type, [&]<class From>(From) {
    if (dtype_size(to_type) == 2) {
      convert_all<From>(from, floats.data(), count, [](From value) { return to_odd(value); });
      return simd.narrow(to_type, floats.data(), static_cast<std::byte*>(to), count);
    }
    with_type(to_type,
              [&]<class To>(To) { convert_all<From>(from, to, count, [](From value) { return convert<To>(value); }); });
  });
}

std::vector<std::byte> repeated(const Simd& simd, double value, keel_dtype dtype, int64_t count) {
  const int64_t size = dtype_size(dtype);
  std::vector<std::byte> elements(std::clamp<int64_t>(count, 1, kChunk) * size);
  cast(simd, KEEL_F64, &value, dtype, elements.data(), 1);
  for (size_t at = size; at < elements.size(); ++at) elements[at] = elements[at - size];
  return elements;
}

void select(int64_t element_size, const std::byte* mask, const std::byte* if_true, const std::byte* if_false, void* to,
            int64_t count) {
  if (element_size == 1) return select_words<uint8_t>(mask, if_true, if_false, to, count);
  if (element_size == 2) return select_words<uint16_t>(mask, if_true, if_false, to, count);
  if (element_size == 4) return select_words<uint32_t>(mask, if_true, if_false, to, count);
  select_words<uint64_t>(mask, if_true, if_false, to, count);
}

}  // namespace keel::host
