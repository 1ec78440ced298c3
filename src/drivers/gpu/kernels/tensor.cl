// Tensors in kernels. Their types are known only at run time, unless the kernel is specialised.

enum { ABSENT, F32, F16, BF16, F64, I8, U8, I32, I64, BOOL };

typedef struct {
  GLOBAL u8* data;
  int dtype;
  i64 stride[4];  // In elements. Axes that it lacks have 0.
} Tensor;

DEVICE bool present(Tensor t) { return t.dtype != ABSENT; }
DEVICE bool is_float(int dtype) { return dtype >= F32 && dtype <= F64; }
DEVICE int size_of(int dtype) {
  if (dtype == F32 || dtype == I32) return 4;
  if (dtype == F16 || dtype == BF16) return 2;
  return dtype == F64 || dtype == I64 ? 8 : 1;
}

// An element's distance from the first, which is what the functions below take as `at`.
DEVICE i64 at1(Tensor t, i64 i) { return i * t.stride[0]; }
DEVICE i64 at2(Tensor t, i64 i, i64 j) { return at1(t, i) + j * t.stride[1]; }
DEVICE i64 at3(Tensor t, i64 i, i64 j, i64 k) { return at2(t, i, j) + k * t.stride[2]; }
DEVICE i64 at4(Tensor t, i64 i, i64 j, i64 k, i64 l) { return at3(t, i, j, k) + l * t.stride[3]; }

DEVICE float from_bf16(u16 bits) { return as_float((u32)bits << 16); }
DEVICE u16 to_bf16(float value) {
  const u32 bits = as_uint(value);
  return (u16)(value != value ? (bits >> 16) | 0x40 : (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
}
// As it would be after being stored in f32, f16 or bf16.
DEVICE float rounded_to(int dtype, float value) {
  if (dtype == F16) return from_f16(to_f16(value));
  return dtype == BF16 ? from_bf16(to_bf16(value)) : value;
}

// f32, f16, bf16 or i8.
DEVICE float load(Tensor t, i64 at) {
  if (t.dtype == F32) return ((GLOBAL const float*)t.data)[at];
  if (t.dtype == I8) return (float)((GLOBAL const i8*)t.data)[at];
  const u16 bits = ((GLOBAL const u16*)t.data)[at];
  return t.dtype == BF16 ? from_bf16(bits) : from_f16(bits);
}
DEVICE float load_or(Tensor t, i64 at, float if_absent) { return present(t) ? load(t, at) : if_absent; }

// f32, f16 or bf16. It rounds to nearest even.
DEVICE void store(Tensor t, i64 at, float value) {
  if (t.dtype == F32) {
    ((GLOBAL float*)t.data)[at] = value;
  } else {
    ((GLOBAL u16*)t.data)[at] = t.dtype == BF16 ? to_bf16(value) : to_f16(value);
  }
}

// Any type, as its bits.
DEVICE u64 load_bits(Tensor t, i64 at) {
  const int size = size_of(t.dtype);
  if (size == 4) return ((GLOBAL const u32*)t.data)[at];
  if (size == 2) return ((GLOBAL const u16*)t.data)[at];
  return size == 8 ? ((GLOBAL const u64*)t.data)[at] : t.data[at];
}
DEVICE void store_bits(Tensor t, i64 at, u64 bits) {
  const int size = size_of(t.dtype);
  if (size == 1) t.data[at] = (u8)bits;
  if (size == 2) ((GLOBAL u16*)t.data)[at] = (u16)bits;
  if (size == 4) ((GLOBAL u32*)t.data)[at] = (u32)bits;
  if (size == 8) ((GLOBAL u64*)t.data)[at] = bits;
}

// Any integer type or bool. Storing wraps.
DEVICE i64 load_integer(Tensor t, i64 at) {
  if (t.dtype == I32) return ((GLOBAL const i32*)t.data)[at];
  if (t.dtype == I64) return ((GLOBAL const i64*)t.data)[at];
  return t.dtype == I8 ? (i64)(i8)t.data[at] : (i64)t.data[at];
}
DEVICE void store_integer(Tensor t, i64 at, i64 value) { store_bits(t, at, (u64)value); }

// What a lane moves in one instruction.
typedef struct __attribute__((aligned(16))) {
  u32 word[4];
} Chunk;

DEVICE bool is_chunk(GLOBAL const u8* address) { return ((size_t)address & 15) == 0; }
DEVICE float half_of(int dtype, u32 word, int which) {
  const u16 bits = (u16)(word >> (16 * which));
  return dtype == BF16 ? from_bf16(bits) : from_f16(bits);
}

// Like load() of elements `step` apart, but in chunks where it can. Values from `count` on are 0.
DEVICE void load8(Tensor t, i64 at, i64 step, i64 count, float* values) {
  GLOBAL const u8* const first = t.data + at * size_of(t.dtype);
  if (step != 1 || count < 8 || t.dtype == I8 || !is_chunk(first)) {
    UNROLL for (int i = 0; i < 8; ++i) values[i] = i < count ? load(t, at + i * step) : 0.0f;
    return;
  }
  const Chunk low = *(GLOBAL const Chunk*)first;
  if (t.dtype == F32) {
    const Chunk high = ((GLOBAL const Chunk*)first)[1];
    UNROLL for (int i = 0; i < 4; ++i) {
      values[i] = as_float(low.word[i]);
      values[i + 4] = as_float(high.word[i]);
    }
  } else {
    UNROLL for (int i = 0; i < 8; ++i) values[i] = half_of(t.dtype, low.word[i / 2], i % 2);
  }
}

// Likewise for store(). It writes at most `count`.
DEVICE void store8(Tensor t, i64 at, i64 step, i64 count, const float* values) {
  GLOBAL u8* const first = t.data + at * size_of(t.dtype);
  if (step != 1 || count < 8 || !is_chunk(first)) {
    UNROLL for (int i = 0; i < 8; ++i) {
      if (i < count) store(t, at + i * step, values[i]);
    }
    return;
  }
  if (t.dtype == F32) {
    Chunk chunks[2];  // Mesa's compiler would lose the first store if both were of one variable.
    UNROLL for (int part = 0; part < 2; ++part) {
      UNROLL for (int i = 0; i < 4; ++i) chunks[part].word[i] = as_uint(values[4 * part + i]);
      ((GLOBAL Chunk*)first)[part] = chunks[part];
    }
    return;
  }
  Chunk chunk;
  UNROLL for (int i = 0; i < 4; ++i) {
    const float a = values[2 * i], b = values[2 * i + 1];
    chunk.word[i] = t.dtype == BF16 ? to_bf16(a) | (u32)to_bf16(b) << 16 : to_f16(a) | (u32)to_f16(b) << 16;
  }
  *(GLOBAL Chunk*)first = chunk;
}
