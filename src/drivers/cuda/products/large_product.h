// A product of any types and layouts, as calls of cuBLASLt and the kernels that ready their operands.
#pragma once

#include "drivers/gpu/steps.h"

namespace keel::cuda {

// Each operand is ready for a kernel and has three axes, as in Gemm. x is floats.
struct LargeProduct {
  gpu::Operand x, weight, weight_scale, weight_zero, bias, residual, y;
  bool may_narrow = false;  // The factors may be rounded to bf16.
  // Its bits are to be those that it has in a stack of so many.
  int64_t siblings = 1;
};

// Whether the library is there, and beats Keel's own kernel, for so many matrices [rows, depth] times [depth, columns].
bool is_large(int64_t matrices, int64_t rows, int64_t columns, int64_t depth);

// The type in which the library gets both factors.
keel_dtype factor_type(keel_dtype x, keel_dtype weight, bool may_narrow);

void plan_large_product(gpu::Steps& steps, const LargeProduct& product);

// Copies floats with three axes, rounding them. staging.cl explains `terms`.
void convert_matrices(gpu::Steps& steps, const gpu::Operand& target, const gpu::Operand& source, int64_t terms = 1);

}  // namespace keel::cuda
