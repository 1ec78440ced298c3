// The two 16-bit floating-point types.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace cann_double {

// Binary formats with `fraction` bits after the point, in 16 bits.
inline double decode_16(uint16_t bits, int fraction) {
  const int top = (1 << (15 - fraction)) - 1;
  const int exponent = (bits & 0x7FFF) >> fraction;
  const int digits = bits & ((1 << fraction) - 1);
  const double size =
      exponent == top ? (digits ? NAN : INFINITY)
                      : std::ldexp(digits + (exponent ? 1 << fraction : 0), std::max(exponent, 1) - top / 2 - fraction);
  return bits >> 15 ? -size : size;
}

inline uint16_t encode_16(double value, int fraction) {
  const int top = (1 << (15 - fraction)) - 1;
  if (std::isnan(value)) return 0x7FFF;
  const double size = std::min(std::abs(value), 0x1p200);
  const int exponent = size == 0 ? 1 : std::max(std::ilogb(size) + top / 2, 1);
  const auto digits = static_cast<int>(std::nearbyint(std::ldexp(size, top / 2 + fraction - exponent)));
  return (std::signbit(value) << 15) | std::min(((exponent - 1) << fraction) + digits, top << fraction);
}

}  // namespace cann_double
