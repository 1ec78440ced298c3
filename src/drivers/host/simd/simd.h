// The vector code, as tables of functions, one per instruction set. Kernels are plain C++ on top of them. This is the
// table that all kernels use, and the other headers here have those of one family.
//
// An element's result never depends on where it lies in a call, and the order of a sum depends only on its length.
// That is what keeps the bits the same however work is cut into tiles. Pointers need no alignment beyond their type's,
// and a result may be written over an input.
#pragma once

#include <keel/tensor.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "drivers/host/simd/sink.h"

namespace keel::host {

enum class Unary : uint8_t {
  neg,
  abs,
  exp,
  log,
  sqrt,
  rsqrt,
  sin,
  cos,
  tanh,
  relu,
  sigmoid,
  silu,
  gelu,
  gelu_tanh,
  leaky_relu,
  elu,
  softplus,
};
enum class Binary : uint8_t { add, sub, mul, div, min, max };

// y = ((x − shift) − correction)·scale·(weight + weight_offset) + bias
struct Affine {
  float shift = 0;
  float correction = 0;
  float scale = 1;
  float weight_offset = 0;
  const float* weight = nullptr;
  const float* bias = nullptr;
  const void* ahead = nullptr;  // What the caller will read next, to be fetched meanwhile.
};

// Of the pairs (x[i], x[i + pairs]), or with `interleaved` (x[2i], x[2i + 1]).
struct Rotation {
  const float* cos;
  const float* sin;
  int64_t pairs;
  bool interleaved;
};

// What softmax takes from a row with this maximum. A row of only −∞ has to stay so.
constexpr float softmax_shift(float largest) { return largest == -__builtin_inff() ? 0 : largest; }

struct Moments {
  double sum;
  double squares;
};

inline constexpr int64_t kWidestPanel = 32;

// Instructions beyond those of a Highway target. A set that has some is a variant of the target's own: it shares all
// tables with it but those of the families that use them.
enum Extension : uint8_t {
  kByteDots = 1,  // Sums of four products of bytes, in 32 bits.
  kBf16Dots = 2,  // Sums of two products of bf16s, in f32.
};

struct Simd {
  [[nodiscard]] bool has(Extension extension) const { return (extensions & extension) != 0; }

  const char* name;
  uint32_t extensions = 0;
  int64_t target;  // Highway's number for it, by which the other tables are found.
  int64_t panel;   // Two vectors, in floats.

  // Between f32 and dense f32, f16 or bf16 at any alignment. Narrowing rounds to nearest even.
  void (*widen)(keel_dtype dtype, const std::byte* from, float* to, int64_t count);
  void (*narrow)(keel_dtype dtype, const float* from, Sink<std::byte> to, int64_t count);

  // `beta` is the parameter of silu, leaky_relu, elu and softplus.
  // The result is multiplied by `factor`, unless that is null, as it must be for sin and cos.
  void (*gated)(Unary op, float beta, const float* x, const float* factor, Sink<float> y, int64_t count);
  void unary(Unary op, float beta, const float* x, Sink<float> y, int64_t count) const {
    gated(op, beta, x, nullptr, y, count);
  }
  void (*binary)(Binary op, const float* a, const float* b, Sink<float> y, int64_t count);
  // The same, on f16 or bf16.
  void (*binary_16)(Binary op, keel_dtype dtype, const std::byte* a, const std::byte* b, Sink<std::byte> y,
                    int64_t count);
  void (*power)(const float* base, const float* exponent, float* y, int64_t count);
  // Neither result may be `x`.
  void (*sin_cos)(const float* x, float* sin, float* cos, int64_t count);
  void (*affine)(const Affine& terms, const float* x, Sink<float> y, int64_t count);
  // The same, rounded to f16 or bf16.
  void (*affine_to_16)(const Affine& terms, const float* x, keel_dtype dtype, Sink<std::byte> y, int64_t count);
  // y = a·a_scale + b·b_scale
  void (*blend)(const float* a, float a_scale, const float* b, float b_scale, Sink<float> y, int64_t count);
  // Rotates the start of each of `heads` runs of `size` elements.
  void (*rotate)(const Rotation& by, const float* x, Sink<float> y, int64_t heads, int64_t size);

  // Ignores NaN. −∞ if nothing is left.
  float (*maximum)(const float* x, int64_t count);
  // The first index of `value`, or `count`.
  int64_t (*find)(const float* x, float value, int64_t count);
  bool (*has_nan)(const float* x, int64_t count);
  // Of x − shift.
  Moments (*moments)(const float* x, float shift, int64_t count);
  // y = exp(x − shift), for x at most `shift`, and gives its sum. `y` may be null.
  float (*exp_sum)(const float* x, float shift, float* y, int64_t count);
  // Of `rows` rows that lie end to end, and are not empty. If `y` is streamed, `spare` has room for them.
  void (*softmax)(const float* x, Sink<float> y, float* spare, int64_t rows, int64_t count, bool log);
};

// Those of all machines.
inline constexpr const char* kKnownIsas =
    "avx512-bf16 avx512-bf16-model avx512-vnni avx512 avx2 sse4 neon-dot neon portable";
// The instruction sets that this machine can run, best first, separated by spaces.
std::string usable_isas();
// Null if `name` is not one of them.
const Simd* find_simd(std::string_view name);

}  // namespace keel::host
