// What the two kernels of attention on tensor cores share. WIDTH, the size of a head, is 64 or 128.
//
// Keys come in steps, which make up stretches, and both start at multiples of their length. Each step is summed afresh,
// steps are merged in order into their stretch, and stretches in order into the total. Both kernels do just that, with
// the same channels in each product, so a row has the same bits whichever of them computes it, and beside whichever
// rows.
//
// Alignment is known only as a kernel runs. So each has a body for when all is kChunked, and a slow one for any layout.
#include "ptx_matrix.cu"
#include "rotation.cl"
#include "segments.cl"

constexpr int kStep = 64;
constexpr int kStretch = 256;
constexpr int kRun = 16;            // Keys that are in one block of the cache, if it is chunked.
constexpr int kParts = WIDTH / 32;  // Of a head. Four lanes each have eight channels of a part.
constexpr float kLowest = -3.40282347e38f;

// Whether every eighth element of its last axis starts a chunk.
template <int kRank>
DEVICE bool is_chunked(Tensor t) {
  if (!present(t)) return true;
  size_t odd = (size_t)t.data;
  UNROLL for (int axis = 0; axis < kRank - 1; ++axis) odd |= t.stride[axis] * size_of(t.dtype);
  return odd % 16 == 0 && t.stride[kRank - 1] == 1;
}

static __device__ __noinline__ Octet gather(u8* first, int dtype, i64 step) {
  return fetch8({first, dtype, {0}}, 0, step, 8);
}

// Zeros unless it is `wanted`.
template <bool kChunked>
DEVICE Octet fetch(Tensor t, i64 at, i64 step, bool wanted) {
  u8* const first = t.data + at * size_of(t.dtype);
  if (!kChunked) return wanted ? gather(first, t.dtype, step) : Octet{};
  Octet octet = {};
  UNROLL for (int part = 0; part < (t.dtype == F32 ? 2 : 1); ++part) {
    const Chunk chunk = wanted ? ((const Chunk*)first)[part] : Chunk{};
    UNROLL for (int i = 0; i < 4; ++i) octet.word[4 * part + i] = chunk.word[i];
  }
  return octet;
}

DEVICE Chunk narrowed(const float* numbers) {
  Chunk chunk;
  UNROLL for (int i = 0; i < 4; ++i) chunk.word[i] = pack_bf16(numbers[2 * i], numbers[2 * i + 1]);
  return chunk;
}

DEVICE Chunk narrowed(const Octet& octet, int dtype) {
  if (dtype == BF16) return {{octet.word[0], octet.word[1], octet.word[2], octet.word[3]}};
  float numbers[8];
  UNROLL for (int i = 0; i < 8; ++i) numbers[i] = value_in(&octet, dtype, i);
  return narrowed(numbers);
}

// Eight channels of a head and their partners, with the angles to turn them by if there are tables.
struct Pairs {
  Octet halves[2], cosines, sines;
};

struct Angles {
  Tensor cosines, sines;
};

template <bool kChunked>
DEVICE Pairs fetch_pairs(Tensor x, const Angles& by, i64 token, i64 head, int first, bool wanted) {
  const bool turns = wanted && present(by.cosines);
  return {{fetch<kChunked>(x, at3(x, token, head, first), x.stride[2], wanted),
           fetch<kChunked>(x, at3(x, token, head, first + WIDTH / 2), x.stride[2], wanted)},
          fetch<kChunked>(by.cosines, at2(by.cosines, token, first), by.cosines.stride[1], turns),
          fetch<kChunked>(by.sines, at2(by.sines, token, first), by.sines.stride[1], turns)};
}

DEVICE void turn(bool turns, const Pairs& pairs, int dtype, const Angles& by, float turned[2][8]) {
  turn(turns, pairs.halves, dtype, &pairs.cosines, by.cosines.dtype, &pairs.sines, by.sines.dtype, turned);
}

// A team's 16 rows of queries, as the left sides of products.
struct Queries {
  u32 left[2 * kParts][4];

  // `half` says which of the lane's two rows they are of.
  __device__ __forceinline__ void put(int half, int part, const Pairs& pairs, int dtype, const Angles& by) {
    float turned[2][8];
    turn(present(by.cosines), pairs, dtype, by, turned);
    UNROLL for (int side = 0; side < 2; ++side) {
      const Chunk chunk = narrowed(turned[side]);
      UNROLL for (int i = 0; i < 4; ++i) left[side * kParts + 2 * part + i / 2][i % 2 * 2 + half] = chunk.word[i];
    }
  }

  // Adds a part's channels to the scores of eight keys. The lane has the same channels of its key as of its rows.
  __device__ __forceinline__ void score(float scores[4], int part, const Chunk& key) const {
    mma_bf16(scores, left[2 * part], key.word);
    mma_bf16(scores, left[2 * part + 1], key.word + 2);
  }
};

struct Range {
  int first, end;
  __device__ __forceinline__ bool has(int key) const { return key >= first && key < end; }
};

// Sequences are listed in `segments`, unless there is a lone one in a cache, whose lengths are then checked here.
struct Problem {
  Tensor segments, q, k, v, y, lse, table, q_lens, kv_lens;
  Angles angles;
  int segment_count, tokens, kv_heads, sharing;
  i64 blocks;
  u32 block_size, table_width;
  bool causal, windowed;
  int window;
  float scale;
  Check known_block, q_sum, kv_length;
};

// The parameters of both kernels begin with these.
#define PROBLEM_PARAMETERS                                                                                          \
  Tensor segments, Tensor q, Tensor k, Tensor v, Tensor y, Tensor lse, Tensor table, Tensor q_lens, Tensor kv_lens, \
      Tensor cosines, Tensor sines, int segment_count, int tokens, int kv_heads, int sharing, i64 blocks,           \
      u32 block_size, u32 table_width, bool causal, bool windowed, int window, float scale, Check known_block,      \
      Check q_sum, Check kv_length
#define PROBLEM_ARGUMENTS                                                                                        \
  segments, q, k, v, y, lse, table, q_lens, kv_lens, {cosines, sines}, segment_count, tokens, kv_heads, sharing, \
      blocks, block_size, table_width, causal, windowed, window, scale, known_block, q_sum, kv_length

DEVICE bool is_chunked(const Problem& p) {
  return is_chunked<3>(p.q) && is_chunked<4>(p.k) && is_chunked<4>(p.v) && is_chunked<3>(p.y) &&
         is_chunked<2>(p.angles.cosines) && is_chunked<2>(p.angles.sines) && p.block_size % kRun == 0;
}

struct Sequence {
  int index, first_token, span, tokens;
  i64 keys, given_tokens, source, origin;
};

// This only asks for the lengths, so that other loads can follow at once. check() waits for them.
DEVICE Sequence fetch_sequence(const Problem& p, int index) {
  if (!present(p.segments)) {
    return {0, 0, p.tokens, p.tokens, load_integer(p.kv_lens, 0), present(p.q_lens) ? load_integer(p.q_lens, 0) : 1};
  }
  const i64* const s = segment_at(p.segments, index);
  return {index, (int)s[FIRST_TOKEN], (int)s[SPAN], (int)s[TOKENS], s[KEYS], 0, s[SOURCE], s[ORIGIN]};
}

DEVICE void check(const Problem& p, Sequence& sequence) {
  if (present(p.segments)) return;
  const bool fits = (u64)sequence.keys <= (u64)p.table_width * p.block_size;
  if (fits && sequence.given_tokens == p.tokens) return;
  fault(fits ? p.q_sum : p.kv_length, fits ? sequence.given_tokens : sequence.keys, 0);
  sequence.keys = 0;
}

// What one of its own tokens sees.
DEVICE Range seen_by(const Problem& p, const Sequence& sequence, int token) {
  const int position = token + (int)sequence.keys - sequence.tokens;
  const int end = token >= sequence.tokens ? 0 : p.causal ? max(position + 1, 0) : (int)sequence.keys;
  return {p.windowed ? min(max(position - p.window + 1, 0), end) : 0, end};
}

// Where a key is on the first axis of `k`. It is not checked yet, and need not be one that is seen.
DEVICE i64 fetch_block(const Problem& p, const Sequence& sequence, int key) {
  if (!present(p.table)) return sequence.source;
  const u32 entry = (u32)key / p.block_size;
  return entry < p.table_width ? load_integer(p.table, at2(p.table, sequence.index, entry)) : 0;
}

// -1 if it is bad, which fails the command if any of `count` keys from `key` on is seen.
DEVICE int checked_block(const Problem& p, const Sequence& sequence, Range seen, i64 block, int key, int count) {
  if (!present(p.table) || (u64)block < (u64)p.blocks) return block;
  if (max(seen.first, key) < min(seen.end, key + count)) {
    fault(p.known_block, block, (i64)sequence.index * p.table_width + (u32)key / p.block_size);
  }
  return -1;
}

// Up to kRun keys of one head that are evenly spaced in memory. Those to read are `wanted`, counted from the first.
struct Run {
  i64 k_at, v_at;
  Range wanted;
};

DEVICE Run run_at(const Problem& p, const Sequence& sequence, Range seen, int block, int key, int kv_head) {
  const u32 place = present(p.table) ? (u32)key % p.block_size : sequence.origin + key;
  return {at3(p.k, (u32)block, place, (u32)kv_head),
          at3(p.v, (u32)block, place, (u32)kv_head),
          {p.windowed ? seen.first - key : 0, block < 0 ? 0 : seen.end - key}};
}

// Eight channels of a key or its value, wherever it is. Zeros if it is not seen.
static __device__ __noinline__ Chunk gather_key(const Problem& p, const Sequence& sequence, Range seen, int key,
                                                int kv_head, int channel, bool is_value) {
  const int block = checked_block(p, sequence, seen, fetch_block(p, sequence, key), key, 1);
  const Run run = run_at(p, sequence, seen, block, key, kv_head);
  const Tensor x = is_value ? p.v : p.k;
  const i64 at = (is_value ? run.v_at : run.k_at) + channel * x.stride[3];
  return narrowed(fetch<false>(x, at, x.stride[3], run.wanted.has(0)), x.dtype);
}

DEVICE Chunk load_key(Tensor x, i64 run_at, Range wanted, int key, int channel) {
  return narrowed(fetch<true>(x, run_at + (u32)key * x.stride[1] + channel, 1, wanted.has(key)), x.dtype);
}

// The largest q·k, and the sum of e^(scale·(q·k - top)).
struct Softmax {
  float top = kLowest, sum = 0.0f;
};

DEVICE float weight_of(const Problem& p, float score, float top) {
  return exp2_fast((score - top) * (p.scale * 1.44269504f));
}

// How to merge what a part has weighed into what a total has.
struct Blend {
  float fade, weight;
  __device__ __forceinline__ void operator()(float& total, float part) const {
    total = fma(total, fade, part * weight);
  }
};

DEVICE Blend merge(const Problem& p, Softmax& total, Softmax part) {
  const float top = fmaxf(total.top, part.top);
  const Blend blend = {weight_of(p, total.top, top), weight_of(p, part.top, top)};
  total.top = top;
  blend(total.sum, part.sum);
  return blend;
}

// Makes a step's scores into the left sides of products with its values. If it `hides`, each of the lane's rows sees
// only a range, counted from the step's first key. The sums are of the rounded weights.
template <int kHalves>
DEVICE void weigh(const Problem& p, int lane, float scores[8][4], bool hides, const Range* seen, u32 weights[4][4],
                  Softmax* softmax) {
  if (hides) {
    UNROLL for (int half = 0; half < kHalves; ++half) {
      const Range own = {seen[half].first - lane % 4 * 2, seen[half].end - lane % 4 * 2};
      UNROLL for (int i = 0; i < 16; ++i) {
        const int key = i / 2 * 8 + i % 2;
        if (key >= own.end || (p.windowed && key < own.first)) scores[i / 2][2 * half + i % 2] = -INFINITY;
      }
    }
  }
  UNROLL for (int half = 0; half < kHalves; ++half) {
    float tops[2] = {kLowest, kLowest};
    UNROLL for (int i = 0; i < 16; ++i) tops[i % 2] = fmaxf(tops[i % 2], scores[i / 2][2 * half + i % 2]);
    float top = fmaxf(tops[0], tops[1]);
    top = fmaxf(top, __shfl_xor_sync(~0u, top, 1));
    top = fmaxf(top, __shfl_xor_sync(~0u, top, 2));
    softmax[half].top = top;
    UNROLL for (int i = 0; i < 8; ++i) {
      weights[i / 2][i % 2 * 2 + half] =
          pack_bf16(weight_of(p, scores[i][2 * half], top), weight_of(p, scores[i][2 * half + 1], top));
      if (kHalves == 1) weights[i / 2][i % 2 * 2 + 1] = 0;
    }
  }
  const u32 ones[2] = {0x3F803F80, 0x3F803F80};
  float sums[4] = {};
  UNROLL for (int i = 0; i < 4; ++i) mma_bf16(sums, weights[i], ones);
  UNROLL for (int half = 0; half < kHalves; ++half) softmax[half].sum = sums[2 * half];
}

DEVICE float reciprocal_of(Softmax total) { return total.sum == 0.0f ? 0.0f : 1.0f / total.sum; }

// Two neighbouring channels of the result. Adding 0 drops the sign of a zero, which hidden keys could change.
template <bool kChunked>
DEVICE void store_pair(Tensor y, i64 at, const float* weighed, float reciprocal) {
  struct __attribute__((aligned(8))) Two {
    float low, high;
  };
  const float low = fma(weighed[0], reciprocal, 0.0f), high = fma(weighed[1], reciprocal, 0.0f);
  if (y.dtype == F32 && kChunked) {
    *(Two*)((float*)y.data + at) = {low, high};
  } else if (y.dtype == F32) {
    store(y, at, low);
    store(y, at + y.stride[2], high);
  } else {
    const u32 both = y.dtype == BF16 ? pack_bf16(low, high) : pack_f16(low, high);
    if (kChunked) *(u32*)((u16*)y.data + at) = both;
    if (!kChunked) store_bits(y, at, both);
    if (!kChunked) store_bits(y, at + y.stride[2], both >> 16);
  }
}

DEVICE void store_lse(const Problem& p, i64 token, int head, Softmax total) {
  if (!present(p.lse)) return;
  store(p.lse, at2(p.lse, token, head), total.sum == 0.0f ? -INFINITY : fma(total.top, p.scale, logf(total.sum)));
}
