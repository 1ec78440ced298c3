// Eight neighbouring floats, which is what a lane works on at once.

// EACH is for a short loop with a long body, and APART for a long function with no sync(). A GPU keeps arrays in
// registers only if those are unrolled and inlined, which would make PoCL take a minute to build one kernel.
#if IS_CPU
#define EACH _Pragma("nounroll")
#define APART static __attribute__((noinline))
#else
#define EACH UNROLL
#define APART DEVICE
#endif

// For a function that is long until types are known, and that a kernel calls in many places. It takes no arrays.
#if IS_CPU || !defined(UNSPECIALISED)
#define BULKY APART
#elif defined(__OPENCL_VERSION__)
#define BULKY static __attribute__((noinline))
#else
#define BULKY static __device__ __attribute__((noinline))
#endif

// As they are stored. Unlike load8(), fetching does not use them, so that a lane's fetches all wait together.
typedef struct {
  u32 word[8];
} Octet;

BULKY Octet gather8(GLOBAL const u8* first, int dtype, i64 step, int count) {
  Octet octet = {{0, 0, 0, 0, 0, 0, 0, 0}};
  EACH for (int i = 0; i < 8; ++i) {
    if (i >= count) break;
    if (dtype == F32) {
      octet.word[i] = ((GLOBAL const u32*)first)[i * step];
    } else {
      octet.word[i / 2] |= (u32)((GLOBAL const u16*)first)[i * step] << (i % 2 * 16);
    }
  }
  return octet;
}

APART Octet fetch_octet(GLOBAL const u8* data, int dtype, i64 at, i64 step, i64 count) {
  Octet octet = {{0, 0, 0, 0, 0, 0, 0, 0}};
  if (dtype == ABSENT || count <= 0) return octet;
  GLOBAL const u8* const first = data + at * (dtype == F32 ? 4 : 2);
  if (step == 1 && count >= 8 && is_chunk(first)) {
    const Chunk low = *(GLOBAL const Chunk*)first;
    UNROLL for (int i = 0; i < 4; ++i) octet.word[i] = low.word[i];
    if (dtype == F32) {
      const Chunk high = ((GLOBAL const Chunk*)first)[1];
      UNROLL for (int i = 0; i < 4; ++i) octet.word[i + 4] = high.word[i];
    }
    return octet;
  }
  return gather8(first, dtype, step, (int)lesser(count, 8));
}

// f32, f16 or bf16. Those from `count` on are 0, as are all of an absent tensor.
// A Tensor that went to a function APART would be copied to memory by every lane, even one with no work.
DEVICE Octet fetch8(Tensor t, i64 at, i64 step, i64 count) { return fetch_octet(t.data, t.dtype, at, step, count); }

DEVICE float value_in(const Octet* octet, int dtype, int i) {
  return dtype == F32 ? as_float(octet->word[i]) : half_of(dtype, octet->word[i / 2], i % 2);
}

DEVICE float sum_of_eight(const float* v) { return ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7])); }

// NaN if either is.
DEVICE float larger(float a, float b) { return a != a || a > b ? a : b; }

typedef struct {
  float at[8];
} Floats;

BULKY void store_floats(GLOBAL u8* data, int dtype, i64 at, i64 step, int count, Floats floats) {
  const Tensor t = {data, dtype, {0, 0, 0, 0}};
  store8(t, at, step, count, floats.at);
}

// store8(), but quicker to build.
DEVICE void put8(Tensor t, i64 at, i64 step, int count, const float* values) {
  Floats floats;
  UNROLL for (int i = 0; i < 8; ++i) floats.at[i] = values[i];
  store_floats(t.data, t.dtype, at, step, count, floats);
}
