// Functions of single elements. Every tensor has the same four axes, of which only the last `rank` may be longer
// than 1. The last of `sizes` counts items, each of which is some neighbouring elements, and `length` counts those.
#include "activations.cl"
#include "octets.cl"
#include "wide.cl"

// In the order of maps.cpp.
enum { CAST, NEG, ABS, EXP, LOG, SQRT, RSQRT, TANH, ADD, SUB, MUL, DIV, MIN, MAX, ACTIVATE };
enum { SIN = ACTIVATE + 1, COS, POW, EQUAL, LESS, GREATER, AND, OR, NOT, WHERE };

typedef struct {
  i64 index[4];
} Spot;

DEVICE Spot spot_of(i64 item, int elements, int rank, const i64* sizes) {
  Spot spot;
  UNROLL for (int axis = 3; axis >= 0; --axis) {
    const i64 rest = axis > 4 - rank ? item / sizes[axis] : 0;
    spot.index[axis] = item - rest * sizes[axis];
    item = rest;
  }
  spot.index[3] *= elements;
  return spot;
}

DEVICE i64 at_spot(Tensor t, Spot spot) { return at4(t, spot.index[0], spot.index[1], spot.index[2], spot.index[3]); }

// An item is a chunk.
DEVICE void fill(Work work, i64 items, i64 length, int rank, const i64* sizes, Tensor y, u64 value) {
  if (item_of(work) >= items) return;
  const int size = size_of(y.dtype), elements = 16 / size;
  const Spot spot = spot_of(item_of(work), elements, rank, sizes);
  const i64 at = at_spot(y, spot), count = lesser(length - spot.index[3], elements);
  u64 bits = cast_bits(value, F64, y.dtype) & (~(u64)0 >> (64 - 8 * size));
  if (y.stride[3] != 1 || count < elements || !is_chunk(y.data + at * size)) {
    for (int i = 0; i < count; ++i) store_bits(y, at + i * y.stride[3], bits);
    return;
  }
  for (int filled = 8 * size; filled < 64; filled *= 2) bits |= bits << filled;
  const Chunk chunk = {{(u32)bits, (u32)(bits >> 32), (u32)bits, (u32)(bits >> 32)}};
  *(GLOBAL Chunk*)(y.data + at * size) = chunk;
}

DEVICE void widen(const Octet* octet, int dtype, float* values) {
  if (dtype == F32) {
    UNROLL for (int i = 0; i < 8; ++i) values[i] = value_in(octet, F32, i);
  } else {
    EACH for (int i = 0; i < 8; ++i) values[i] = value_in(octet, dtype, i);
  }
}

DEVICE float of_floats(int op, float a, float b, int kind, float beta) {
  if (op == NEG) return -a;
  if (op == ABS) return fabs(a);
  if (op == EXP) return exp(a);
  if (op == LOG) return log(a);
  if (op == SQRT) return sqrt(a);
  if (op == RSQRT) return 1.0f / sqrt(a);
  if (op == TANH) return tanh_of(a);
  if (op == DIV) return a / b;
  if (op == MIN) return -larger(-a, -b);
  if (op == MAX) return larger(a, b);
  return activate(kind, a, beta) * b;
}

// The functions up to ACTIVATE, from floats to floats. An item is an octet.
DEVICE void map_floats(Work work, i64 items, i64 length, int rank, const i64* sizes, Tensor y, Tensor a, Tensor b,
                       int op, float scalar, int kind, float beta) {
  if (item_of(work) >= items) return;
  const Spot spot = spot_of(item_of(work), 8, rank, sizes);
  const int count = (int)lesser(length - spot.index[3], 8);
  const Octet firsts = fetch8(a, at_spot(a, spot), a.stride[3], count);
  const Octet seconds = fetch8(b, at_spot(b, spot), b.stride[3], count);
  float x[8], z[8];
  widen(&firsts, a.dtype, x);
  UNROLL for (int i = 0; i < 8; ++i) z[i] = scalar;
  if (present(b)) widen(&seconds, b.dtype, z);
  // For the cheapest functions, a general kernel would spend most of its time on choosing one for each element.
  if (op >= ADD && op <= MUL) {
    UNROLL for (int i = 0; i < 8; ++i) x[i] = op == ADD ? x[i] + z[i] : op == SUB ? x[i] - z[i] : x[i] * z[i];
  } else if (op != CAST) {
    EACH for (int i = 0; i < 8; ++i) x[i] = of_floats(op, x[i], z[i], kind, beta);
  }
  put8(y, at_spot(y, spot), y.stride[3], count, x);
}

DEVICE u64 integer_power(i64 base, i64 exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  if (exponent < 0) return exponent % 2 == 0 ? 1 : (u64)base;
  u64 result = 1;
  for (u64 square = (u64)base; exponent > 0; exponent /= 2, square *= square) {
    if (exponent % 2 != 0) result *= square;
  }
  return result;
}

DEVICE u64 of_integers(int op, i64 a, i64 b) {
  if (op == NEG) return 0 - (u64)a;
  if (op == ABS) return without_sign(a);
  if (op == ADD) return (u64)a + (u64)b;
  if (op == SUB) return (u64)a - (u64)b;
  if (op == MUL) return (u64)a * (u64)b;
  if (op == MIN) return (u64)lesser(a, b);
  if (op == MAX) return (u64)greater(a, b);
  if (op == POW) return integer_power(a, b);
  if (op == EQUAL) return a == b;
  if (op == LESS) return a < b;
  if (op == GREATER) return a > b;
  if (op == AND) return a != 0 && b != 0;
  if (op == OR) return a != 0 || b != 0;
  return a == 0;
}

// The functions of floats that map_floats() lacks.
DEVICE u64 of_reals(int op, float a, float b, int dtype) {
  if (op == EQUAL) return a == b;
  if (op == LESS) return a < b;
  if (op == GREATER) return a > b;
  if (op > GREATER) return of_integers(op, a != 0.0f, b != 0.0f);
  // OpenCL allows pow() in f32 to be 16 units out.
  const float result = op == POW ? (float)pow((Wide)a, (Wide)b) : op == SIN ? sin(a) : cos(a);
  if (dtype == F32) return as_uint(result);
  return dtype == F16 ? to_f16(result) : to_bf16(result);
}

DEVICE float real_in(u64 bits, int dtype) { return dtype == F32 ? as_float((u32)bits) : half_of(dtype, (u32)bits, 0); }

#define MAPPED 4

// Everything else. An item is one element, and each lane has MAPPED of them. The f64 `scalar` is cast to
// `scalar_dtype`.
DEVICE void map_any(Work work, i64 items, i64 length, int rank, const i64* sizes, Tensor y, Tensor a, Tensor b,
                    Tensor c, int op, u64 scalar, int scalar_dtype) {
  const i64 first = work.group * (MAPPED * LANES) + work.lane;
  const int second_dtype = present(b) ? b.dtype : scalar_dtype;
  scalar = cast_bits(scalar, F64, scalar_dtype);
  i64 targets[MAPPED];
  u64 firsts[MAPPED], seconds[MAPPED], thirds[MAPPED];
  EACH for (int i = 0; i < MAPPED; ++i) {
    if (first + i * LANES >= items) break;
    const Spot spot = spot_of(first + i * LANES, 1, rank, sizes);
    targets[i] = at_spot(y, spot);
    firsts[i] = load_bits(a, at_spot(a, spot));
    seconds[i] = present(b) ? load_bits(b, at_spot(b, spot)) : scalar;
    thirds[i] = present(c) ? load_bits(c, at_spot(c, spot)) : 0;
  }
  EACH for (int i = 0; i < MAPPED; ++i) {
    if (first + i * LANES >= items) break;
    u64 result;
    if (op == WHERE) {
      result = firsts[i] != 0 ? seconds[i] : thirds[i];
    } else if (op == CAST) {
      result = cast_bits(firsts[i], a.dtype, y.dtype);
    } else if (is_float(a.dtype)) {
      result = of_reals(op, real_in(firsts[i], a.dtype), real_in(seconds[i], second_dtype), y.dtype);
    } else {
      result = of_integers(op, integer_in(firsts[i], a.dtype), integer_in(seconds[i], second_dtype));
    }
    store_bits(y, targets[i], result);
  }
}
