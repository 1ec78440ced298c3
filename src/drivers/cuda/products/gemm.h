// One call of cuBLASLt: y = x·weightᵀ + bias + addend, summed in f32, for each matrix of a stack.
#pragma once

#include "drivers/gpu/steps.h"
#include "vendor/cuda/cublaslt.h"

namespace keel::cuda {

// Of addresses, and of the distances between rows and between matrices.
constexpr int64_t kGemmAlignment = 16;

// x is [B, M, K], weight [B, N, K], bias [1, 1, N], and addend and y [B, M, N]. x and weight have one type, and the
// rest have that or f32. Rows are contiguous, or the columns of weight. bias and addend may be absent.
struct Gemm {
  gpu::Operand x, weight, bias, addend, y;
};

// Of such a shape, with rows as close together as the alignment allows.
Layout aligned_layout(keel_dtype dtype, std::span<const int64_t> shape);

// Scratch that is used again and again.
class Room {
 public:
  explicit Room(gpu::Steps& steps) : steps_(&steps) {}
  // It has the aligned layout. What was taken before is given up.
  gpu::Operand take(keel_dtype dtype, std::span<const int64_t> shape);

 private:
  gpu::Steps* steps_;
  gpu::Operand bytes_;
};

// Adds calls that share their scratch.
class Gemms {
 public:
  explicit Gemms(gpu::Steps& steps);

  // It depends only on the types and the shape, as if the stack had so many matrices, so layouts change no bit.
  [[nodiscard]] cublasLtMatmulAlgo_t choose(const Gemm& gemm, int64_t matrices) const;
  // Whether the algorithm can take these layouts.
  [[nodiscard]] bool suits(const cublasLtMatmulAlgo_t& algorithm, const Gemm& gemm) const;
  void add(const cublasLtMatmulAlgo_t& algorithm, const Gemm& gemm);

 private:
  gpu::Steps& steps_;
  cublasLtHandle_t handle_;
  Room workspace_;
  std::vector<Room> spares_;
};

// How many times Traits::flops_per_ns the library reaches in this type.
double speedup_of(const gpu::Traits& traits, keel_dtype dtype);

}  // namespace keel::cuda
