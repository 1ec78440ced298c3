// A float product, for the kind of term that has been included before this.

// Each builds on those before it.
#include "drivers/host/simd/product_terms.inc"

#include "drivers/host/simd/product_streams.inc"

#include "drivers/host/simd/product.inc"
