// Between f32 and integer codes, by ONNX's convention: q = saturate(round(x/scale) + zero), x = (q − zero)·scale.
#pragma once

#include "drivers/host/simd/simd.h"

namespace keel::host {

// Each `run` of elements has the next scale and zero. By default one of each serves all.
struct Coding {
  const float* scales;
  const float* zeros = nullptr;  // Whole numbers; null for none.
  int64_t run = INT64_MAX;
  int32_t bits = 8;  // Where codes saturate. They take a byte each all the same.
};

// The least and the greatest of some numbers and 0. Both are NaN if any number is.
struct Bounds {
  float low;
  float high;
};

// For one row with a known scale: `quantize({&scale}, x, q, count)`.
struct Quantized {
  // Ties go to the even code, and NaN to that of 0.
  void (*quantize)(const Coding& coding, const float* x, int8_t* q, int64_t count);
  void (*dequantize)(const Coding& coding, const int8_t* q, float* y, int64_t count);
  // Of each of `runs` runs of `count` elements.
  void (*bounds)(const float* x, int64_t count, int64_t runs, Bounds* bounds);
  // A symmetric scale, of either sign, that leaves about the least squared error. `peak` is the element of greatest
  // magnitude, and is neither tiny nor huge.
  float (*best_scale)(const float* x, int64_t count, float peak, int32_t bits);
  // Two codes to a byte, the even one low. `to` may be `from` when packing.
  void (*pack_nibbles)(const int8_t* from, std::byte* to, int64_t pairs);
  void (*unpack_nibbles)(const std::byte* from, int8_t* to, int64_t pairs);

  // The dynamic scale that puts the largest magnitude at `top`: 1 for zeros, and otherwise never 0.
  static float scale_for(Bounds bounds, float top = 127) {
    const float peak = bounds.high < -bounds.low ? -bounds.low : bounds.high;
    if (peak == 0) return 1;
    return peak / top == 0 ? 0x1p-149F : peak / top;
  }
  // Codes as floats, which is how zeros get into a Coding.
  void widen(const int8_t* q, float* y, int64_t count) const {
    constexpr float kOne = 1;
    dequantize({&kOne}, q, y, count);
  }
};

const Quantized& quantized_of(const Simd& simd);

}  // namespace keel::host
