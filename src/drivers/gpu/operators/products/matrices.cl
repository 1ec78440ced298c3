// Reading stacks of matrices, of floats or codes. Axes 2 and 3 are a matrix's, and u8 is pairs of 4-bit codes.

// One matrix of the stack that axes 0 and 1 make.
DEVICE Tensor matrix_of(Tensor t, i64 outer, i64 inner) {
  t.data += at2(t, outer, inner) * size_of(t.dtype);
  return t;
}
DEVICE i64 at_cell(Tensor t, i64 row, i64 column) { return row * t.stride[2] + column * t.stride[3]; }

// A code with its sign flipped goes into the last bits of 2^23, since converting an integer is slow on a GPU. This is
// what to take away again.
DEVICE float code_origin(int dtype, float zero) { return (dtype == U8 ? 8388616.0f : 8388736.0f) + zero; }
DEVICE float code_value(u32 flipped, float origin) { return as_float(0x4B000000u | flipped) - origin; }

DEVICE int bytes_in_step(int dtype) { return dtype == U8 ? 4 : 8 * size_of(dtype); }

// Eight neighbouring values, which are aligned.
DEVICE void read_step(int dtype, GLOBAL const u8* from, float origin, float* values) {
  if (dtype == F32) {
    const Chunk low = ((GLOBAL const Chunk*)from)[0], high = ((GLOBAL const Chunk*)from)[1];
    UNROLL for (int i = 0; i < 4; ++i) {
      values[i] = as_float(low.word[i]);
      values[i + 4] = as_float(high.word[i]);
    }
  } else if (dtype == BF16) {
    const Chunk chunk = *(GLOBAL const Chunk*)from;
    UNROLL for (int i = 0; i < 8; ++i) values[i] = half_of(BF16, chunk.word[i / 2], i % 2);
  } else if (dtype == F16) {
    const Chunk chunk = *(GLOBAL const Chunk*)from;
    UNROLL for (int i = 0; i < 8; ++i) values[i] = half_of(F16, chunk.word[i / 2], i % 2);
  } else if (dtype == I8) {
    const u64 codes = *(GLOBAL const u64*)from ^ 0x8080808080808080UL;
    UNROLL for (int i = 0; i < 8; ++i) values[i] = code_value((u32)(codes >> (8 * i)) & 255, origin);
  } else {
    const u32 codes = *(GLOBAL const u32*)from ^ 0x88888888u;
    UNROLL for (int i = 0; i < 8; ++i) values[i] = code_value((codes >> (4 * i)) & 15, origin);
  }
}

// `line` is where a row of the matrix starts.
DEVICE float read_one(Tensor t, GLOBAL const u8* line, i64 k, float origin) {
  if (t.dtype == U8) return code_value(((line[(k >> 1) * t.stride[3]] >> (4 * (k & 1))) & 15) ^ 8, origin);
  const i64 at = k * t.stride[3];
  if (t.dtype == I8) return code_value(line[at] ^ 128, origin);
  if (t.dtype == F32) return ((GLOBAL const float*)line)[at];
  return half_of(t.dtype, ((GLOBAL const u16*)line)[at], 0);
}

// Whether read_step() suits every row from `start` on.
DEVICE bool has_steps(Tensor t, i64 start) {
  const int step = bytes_in_step(t.dtype);
  const size_t addresses = (size_t)t.data | (size_t)(t.stride[2] * size_of(t.dtype));
  return t.stride[3] == 1 && (start & 7) == 0 && (addresses & (step - 1) & 15) == 0;
}
