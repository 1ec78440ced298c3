// The two loops in which a real model spends its time.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void widen_bf16(uint32_t *target, const uint16_t *source, int64_t count);
// sums[rows, columns] = x[rows, depth] · w[columns, depth]ᵀ
void multiply(double *sums, const float *x, const float *w, int64_t rows, int64_t columns, int64_t depth);

#ifdef __cplusplus
}
#endif
