// GCC compiles the rest of the double with little optimisation.
#pragma GCC optimize("O3")
#include "loops.h"

void widen_bf16(uint32_t *restrict target, const uint16_t *restrict source, int64_t count) {
  for (int64_t i = 0; i < count; ++i) target[i] = (uint32_t)source[i] << 16;
}

// Short runs are summed in f32, as a Cube unit would, and their totals in double.
static double dot(const float *a, const float *b, int64_t count) {
  enum { LANES = 16, RUN = 4 * LANES };
  double lanes[LANES] = {0};
  int64_t i = 0;
  for (; i + RUN <= count; i += RUN) {
    const float *x = a + i, *y = b + i;
    for (int j = 0; j < LANES; ++j) {
      lanes[j] += (x[j] * y[j] + x[j + LANES] * y[j + LANES]) +
                  (x[j + 2 * LANES] * y[j + 2 * LANES] + x[j + 3 * LANES] * y[j + 3 * LANES]);
    }
  }
  double sum = 0;
  for (int j = 0; i > 0 && j < LANES; ++j) sum += lanes[j];
  for (; i < count; ++i) sum += (double)a[i] * b[i];
  return sum;
}

void multiply(double *sums, const float *x, const float *w, int64_t rows, int64_t columns, int64_t depth) {
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row)
      sums[row * columns + column] = dot(x + row * depth, w + column * depth, depth);
  }
}
