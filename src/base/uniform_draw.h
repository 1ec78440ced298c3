// The samplers' random numbers, which are the same on every device.
#pragma once

#include <Random123/philox.h>

#include <cstdint>

namespace keel {

struct Draw {
  uint64_t seed;
  uint64_t step;
  uint32_t number;
};

// From 0 up to but not including 1. It is exact in f32.
inline double uniform_draw(const Draw& draw) {
  const philox4x32_ctr_t counter{
      {static_cast<uint32_t>(draw.step), static_cast<uint32_t>(draw.step >> 32), draw.number, 0}};
  const philox4x32_key_t key{{static_cast<uint32_t>(draw.seed), static_cast<uint32_t>(draw.seed >> 32)}};
  return (philox4x32_R(10, counter, key).v[0] >> 8) * 0x1p-24;
}

}  // namespace keel
