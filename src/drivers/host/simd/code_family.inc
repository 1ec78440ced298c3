// The products over codes, for one target with or without KEEL_BYTE_DOTS. Each part builds on those before it.

#include "drivers/host/simd/dots.inc"

#include "drivers/host/simd/code_inputs.inc"

#include "drivers/host/simd/code_product.inc"

#include "drivers/host/simd/code_expansion.inc"

constexpr CodeProducts kCodeProducts{.make_blocks = make_blocks,
                                     .multiply_blocks = multiply_blocks,
                                     .make_exact = make_exact,
                                     .multiply_exact = multiply_exact,
                                     .expand = expand};
