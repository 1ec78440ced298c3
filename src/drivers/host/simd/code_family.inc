// The products over codes, for one target with or without KEEL_BYTE_DOTS. Each part builds on those before it.

#include "drivers/host/simd/code_shapes.inc"

#include "drivers/host/simd/code_panels.inc"

#if HWY_ARCH_ARM_A64 && defined(KEEL_BYTE_DOTS)
#include "drivers/host/simd/neon_dots.inc"
#elif HWY_ARCH_ARM_A64
#include "drivers/host/simd/neon_widening_dots.inc"
#elif defined(KEEL_BYTE_DOTS)
#include "drivers/host/simd/byte_dots.inc"
#else
#include "drivers/host/simd/dots.inc"
#endif

#include "drivers/host/simd/code_inputs.inc"

#include "drivers/host/simd/code_exact_product.inc"
#include "drivers/host/simd/code_expansion.inc"
#include "drivers/host/simd/code_product.inc"

constexpr CodeProducts kCodeProducts{.shapes = kShapes,
                                     .make_blocks = make_blocks,
                                     .multiply_blocks = multiply_blocks,
                                     .exact_group_bytes = exact_group_bytes,
                                     .make_exact = make_exact,
                                     .multiply_exact = multiply_exact,
                                     .expand = expand};
