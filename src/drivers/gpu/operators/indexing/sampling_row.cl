// How the sampler weighs a row. Weights are summed as integers, called masses, whose sums do not depend on their order.
#include "exponential.cl"
#include "octets.cl"
#include "rank_keys.cl"
#include "teams.cl"

#define LARGER_KEY(a, b) ((a) > (b) ? (a) : (b))
DEFINE_FOLD(best, u64, LARGER_KEY)

enum { PROPORTIONAL, EXPONENTIAL, ONLY_INFINITE };

#define BINS 1024
#define WHOLE ((u64)1 << 63)  // Fractions are in units of its inverse.

// It takes kRowWords of sampling.cpp.
typedef struct {
  u64 best;   // A key.
  i64 top_k;  // From 1 to the row's length, if it has any.
  u64 top_p;  // These two are fractions.
  u64 u;
  u64 total;  // The mass of what is kept in the end.
  u64 last;   // The key at which top-p cuts, or 0.
  int kind;
  float largest;
  float scale;
  float unit;     // The mass of a weight of 1.
  float deepest;  // Beyond it nothing has any mass.
  float bins_in_depth;
} Row;

DEVICE GLOBAL Row* row_of(Tensor rows, i64 row) { return (GLOBAL Row*)keys_of(rows, row); }

// About how far the logarithm of a weight is below the largest. It never falls as x does, which e^x cannot promise.
// It is infinite or NaN for what weighs nothing.
DEVICE float depth_of(Row row, float x) {
  if (row.kind == EXPONENTIAL) return (row.largest - x) * row.scale;
  if (row.kind == ONLY_INFINITE) return x == INFINITY ? 0.0f : INFINITY;
  return x > 0.0f ? (float)(as_uint(row.largest) - as_uint(x)) * (0.6931472f * 0x1p-23f) : INFINITY;
}

// Less than 4.
DEVICE float weight_of(Row row, float x) {
  const float depth = depth_of(row, x);
  if (!(depth < INFINITY)) return 0.0f;
  return row.kind == PROPORTIONAL ? x * row.scale : exp_of_negative(-depth);
}

DEVICE u64 mass_of(Row row, u64 key) {
  const float x = float_in(key);
  return depth_of(row, x) <= row.deepest ? (u64)rint(weight_of(row, x) * row.unit) : 0;
}

// `count` is the row's length, and `least` is its least value that may weigh anything.
DEVICE Row weighing(u64 best, float least, i64 count, bool logits, float temperature) {
  Row row = {best};
  row.largest = float_in(best);
  if (logits) {
    row.kind = fabs(row.largest) < INFINITY ? EXPONENTIAL : ONLY_INFINITE;
    row.scale = temperature > 0x1p-127f ? 1.0f / temperature : 0x1p127f;
  } else {
    row.kind = row.largest == INFINITY ? ONLY_INFINITE : PROPORTIONAL;
    // A power of two, which changes no draw.
    row.scale = as_float((u32)(254 - lesser(greater(as_uint(row.largest) >> 23, 1), 253)) << 23);
  }
  const int bits = (int)clz((u64)count | 1) - 3;  // So the row's mass is less than WHOLE.
  row.unit = as_float((u32)(127 + bits) << 23);
  row.deepest = 0.6931472f * (float)(bits + 4);
  row.bins_in_depth = (float)(BINS - 1) / fmax(fmin(depth_of(row, least), row.deepest), 0x1p-100f);
  return row;
}

// Rounded down.
DEVICE u64 part_of(u64 mass, u64 fraction) {
  const u64 a = mass >> 31, b = (u32)(mass << 1), c = fraction >> 32, d = (u32)fraction;
  const u64 middle = a * d + (b * d >> 32);
  return a * c + (middle >> 32) + ((b * c + (u32)middle) >> 32);
}

// The running mass that the last token of top-p is the first to exceed. A top_p of 0.9 is a little more than nine
// tenths, so its last bit is forgiven.
DEVICE u64 top_p_target(Row row, u64 total) {
  const u64 needed = part_of(total, row.top_p);
  return needed > 0 ? needed - (needed >> 52) - 1 : 0;
}

DEVICE float share_of_total(Row row, float weight) { return weight / ((float)row.total / row.unit); }

DEVICE void write_draw(Tensor index, Tensor prob, i64 line, Row row, u64 drawn) {
  ((GLOBAL i32*)index.data)[at1(index, line)] = row.total > 0 ? index_in(drawn) : -1;
  if (!present(prob)) return;
  ((GLOBAL float*)prob.data)[at1(prob, line)] =
      row.total > 0 ? share_of_total(row, weight_of(row, float_in(drawn))) : 0.0f;
}
