// Attention for few queries, whose time is that of its trips to memory. A group has up to eight query heads of one
// token, and every `ways`th stretch of its keys. Each team has a step of a stretch, which goes straight into registers.
// If several groups had stretches, the last of them to finish merges all.
//
// It can also do the rope and reshape_and_cache before it. Then every group writes its head of all the new tokens
// itself, so that it need not wait for another. They all write the same.
#include "flash.cu"
#include "slots.cl"

constexpr int kRows = 8;
constexpr int kSlabs = WIDTH / 64;
constexpr int kOwnChunks = WIDTH / 64;  // In a merge, 16 lanes have a row.
static_assert(LANES == kStretch / kStep * TEAM && LANES == 16 * kRows, "the merges suppose this");

// A row's result over some keys.
struct Partial {
  Chunk weighed[WIDTH / 4];
  __attribute__((aligned(16))) Softmax softmax;
};

// A lane's share of one.
struct Share {
  Softmax softmax;
  float weighed[4 * kOwnChunks] = {};

  __device__ __forceinline__ void add(const Problem& p, const Share& part) {
    const Blend blend = merge(p, softmax, part.softmax);
    UNROLL for (int i = 0; i < 4 * kOwnChunks; ++i) blend(weighed[i], part.weighed[i]);
  }
};

DEVICE Share share_of(const Partial& partial, int lane) {
  Share share = {partial.softmax};
  UNROLL for (int part = 0; part < kOwnChunks; ++part) {
    const Chunk chunk = partial.weighed[16 * part + lane % 16];
    UNROLL for (int i = 0; i < 4; ++i) share.weighed[4 * part + i] = as_float(chunk.word[i]);
  }
  return share;
}

DEVICE Chunk chunk_of(float a, float b, float c, float d) { return {{as_uint(a), as_uint(b), as_uint(c), as_uint(d)}}; }

struct Fresh {
  Tensor k, v, slots;
  Check known_slot;
};

struct Place {
  int way, token, kv_head, first_row;
  u32 index;  // The same for all ways.
};

// Before the earlier kernels end, what is read may be stale. That does for a guess at which keys to bring near.
DEVICE void prefetch_stretch(const Problem& p, const Place& place, int lane) {
  const auto peek = [](Tensor t, i64 at) -> i64 {
    return t.dtype == I32 ? ((volatile const i32*)t.data)[at] : ((volatile const i64*)t.data)[at];
  };
  if (!present(p.table) || p.k.stride[3] != 1 || p.v.stride[3] != 1) return;
  const int sequence = min(place.token, p.segment_count - 1);
  const int keys = within(peek(p.kv_lens, at1(p.kv_lens, sequence)), 0, p.table_width * p.block_size);
  const int first = ((p.windowed ? max(keys - p.window, 0) / kStretch : 0) + place.way) * kStretch;
  _Pragma("unroll 1") for (int key = first + lane; key < min(first + kStretch, keys); key += LANES) {
    const i64 block = peek(p.table, at2(p.table, sequence, (u32)key / p.block_size));
    if ((u64)block >= (u64)p.blocks) return;
    const auto prefetch = [&](Tensor x) {
      const u8* const row = x.data + at3(x, block, (u32)key % p.block_size, place.kv_head) * size_of(x.dtype);
      UNROLL for (int i = 0; i < WIDTH * size_of(x.dtype); i += 64) prefetch_l2(row + i);
    };
    prefetch(p.k);
    prefetch(p.v);
  }
}

template <bool kChunked>
DEVICE void write_fresh(const Problem& p, const Fresh& fresh, int kv_head, int lane) {
  constexpr int kRuns = WIDTH / 16;
  _Pragma("unroll 1") for (u32 item = lane; item < p.tokens * 2 * kRuns; item += LANES) {
    const int token = item / kRuns / 2, first = item % kRuns * 8;
    const bool is_value = item / kRuns % 2;
    const Tensor x = is_value ? fresh.v : fresh.k, cache = is_value ? p.v : p.k;
    const Pairs pairs = fetch_pairs<kChunked>(x, p.angles, token, kv_head, first, true);
    const i64 slot = checked_slot(fresh.slots, token, p.blocks * p.block_size, fresh.known_slot);
    float turned[2][8];
    turn(!is_value, pairs, x.dtype, p.angles, turned);
    if (slot < 0) continue;
    UNROLL for (int side = 0; side < 2; ++side) {
      const i64 at = at_slot(cache, slot, p.block_size, kv_head, first + side * WIDTH / 2);
      if (kChunked && cache.dtype == BF16) {
        const Chunk chunk = narrowed(turned[side]);  // The test double cannot see a call's result being stored.
        *(Chunk*)((u16*)cache.data + at) = chunk;
      } else {
        store8(cache, at, cache.stride[3], 8, turned[side]);
      }
    }
  }
}

// Usually each sequence has one token.
DEVICE Sequence sequence_of(const Problem& p, int token) {
  const Sequence guess = fetch_sequence(p, min(token, p.segment_count - 1));
  if (!present(p.segments) || (token >= guess.first_token && token < guess.first_token + guess.span)) return guess;
  int low = 0;
  for (int high = p.segment_count; high - low > 1;) {
    const int middle = (low + high) / 2;
    (segment_at(p.segments, middle)[FIRST_TOKEN] <= token ? low : high) = middle;
  }
  return fetch_sequence(p, low);
}

// A lane has two keys of each run for the scores, and eight channels of four values of each for the other product.
template <bool kChunked>
DEVICE void attend_step(const Problem& p, const Sequence& sequence, Range seen, int kv_head, int lane, int step,
                        i64 block, const Queries& queries, Partial* partials) {
  const Problem copied = p;  // Only the copies need an address.
  const Sequence same = sequence;
  const int known = checked_block(p, sequence, seen, block, step + lane % 4 * kRun, kRun);
  Run runs[4];
  UNROLL for (int i = 0; i < 4; ++i) {
    runs[i] = run_at(p, sequence, seen, __shfl_sync(~0u, known, i), step + kRun * i, kv_head);
  }
  const auto load = [&](int run, int key, int channel, bool is_value) {
    if (!kChunked) return gather_key(copied, same, seen, step + kRun * run + key, kv_head, channel, is_value);
    return load_key(is_value ? p.v : p.k, is_value ? runs[run].v_at : runs[run].k_at, runs[run].wanted, key, channel);
  };
  Chunk keys[8][kParts], values[4][4];
  const auto load_values = [&](int slab) {
    UNROLL for (int i = 0; i < 16; ++i) {
      values[i / 4][i % 4] = load(i / 4, lane % 4 * 2 + i % 2 + i % 4 / 2 * 8, 64 * slab + lane / 4 * 8, true);
    }
  };
  UNROLL for (int i = 0; i < 8; ++i) {
    UNROLL for (int part = 0; part < kParts; ++part) {
      keys[i][part] = load(i / 2, i % 2 * 8 + lane / 4, 32 * part + lane % 4 * 8, false);
    }
  }
  load_values(0);
  sync();  // Or the compiler puts off the loads of values until they are needed.

  float scores[8][4] = {};
  UNROLL for (int i = 0; i < 8; ++i) {
    UNROLL for (int part = 0; part < kParts; ++part) queries.score(scores[i], part, keys[i][part]);
  }
  const Range here = {seen.first - step, seen.end - step};
  Partial& partial = partials[lane / 4];
  u32 weights[4][4];
  Softmax softmax;
  weigh<1>(p, lane, scores, true, &here, weights, &softmax);
  if (lane % 4 == 0) partial.softmax = softmax;

  // Column c of product i is the channel 8c + i.
  UNROLL for (int slab = 0; slab < kSlabs; ++slab) {
    if (slab > 0) load_values(slab);
    float weighed[8][4] = {};
    UNROLL for (int run = 0; run < 4; ++run) {
      UNROLL for (int i = 0; i < 8; ++i) {
        const Chunk* const four = values[run];
        const u32 picks = i % 2 == 0 ? 0x5410 : 0x7632;
        const u32 right[2] = {__byte_perm(four[0].word[i / 2], four[1].word[i / 2], picks),
                              __byte_perm(four[2].word[i / 2], four[3].word[i / 2], picks)};
        mma_bf16(weighed[i], weights[run], right);
      }
    }
    UNROLL for (int i = 0; i < 4; ++i) {
      const float(*const four)[4] = weighed + i % 2 * 4;
      partial.weighed[16 * slab + lane % 4 * 4 + i] =
          chunk_of(four[0][i / 2], four[1][i / 2], four[2][i / 2], four[3][i / 2]);
    }
  }
}

// Whether this group is the last of `groups` to come. If so, it can read what the others wrote.
DEVICE bool comes_last(Work work, int* counter, int groups) {
  sync();
  if (work.lane == 0) {
    __threadfence();
    const bool last = atomicAdd(counter, 1) == groups - 1;
    if (last) {
      *counter = 0;
      __threadfence();
    }
    work.exchange[0] = last;
  }
  sync();
  return work.exchange[0] != 0;
}

DEVICE Share merge_stretches(const Problem& p, const Partial* partials, int count, int lane) {
  constexpr int kAtOnce = 8;
  Share total;
  for (int first = 0; first < count; first += kAtOnce) {
    Share parts[kAtOnce];
    UNROLL for (int i = 0; i < kAtOnce; ++i) {
      if (first + i < count) parts[i] = share_of(partials[first + i], lane);
    }
    UNROLL for (int i = 0; i < kAtOnce; ++i) total.add(p, parts[i]);
  }
  return total;
}

template <bool kChunked>
DEVICE void attend_token(Work work, const Problem& p, const Fresh& fresh, const Place& place, int ways, Tensor kept,
                         Tensor counters) {
  const int lane = (u32)work.lane % TEAM, team = (u32)work.lane / TEAM;
  const int first_head = place.kv_head * p.sharing + place.first_row, rows = p.sharing - place.first_row;
  Pairs pairs[kParts / 2];
  UNROLL for (int part = 0; part < kParts / 2; ++part) {
    pairs[part] = fetch_pairs<kChunked>(p.q, p.angles, place.token, first_head + lane / 4, 32 * part + lane % 4 * 8,
                                        lane / 4 < rows);
  }
  Sequence sequence = sequence_of(p, place.token);
  const int own_run = team * kStep + lane % 4 * kRun;
  i64 block = p.windowed ? 0 : fetch_block(p, sequence, place.way * kStretch + own_run);
  if (present(fresh.k)) write_fresh<kChunked>(p, fresh, place.kv_head, work.lane);

  check(p, sequence);
  const Range seen = seen_by(p, sequence, place.token - sequence.first_token);
  const Range stretches = {(int)((u32)seen.first / kStretch), (int)((u32)(seen.end + kStretch - 1) / kStretch)};
  const int sharers = min(stretches.end - stretches.first, ways);
  if (place.way > 0 && place.way >= sharers) return;
  if (p.windowed) block = fetch_block(p, sequence, (stretches.first + place.way) * kStretch + own_run);
  Queries queries = {};
  UNROLL for (int part = 0; part < kParts / 2; ++part) queries.put(0, part, pairs[part], p.q.dtype, p.angles);

  const int row = (u32)work.lane / 16;
  Partial* const steps = (Partial*)work.shared;
  Partial* const own_kept = (Partial*)((float*)kept.data + at2(kept, place.token, first_head + row));
  Share total;
  for (int stretch = stretches.first + place.way; stretch < stretches.end; stretch += ways) {
    sync();
    attend_step<kChunked>(p, sequence, seen, place.kv_head, lane, stretch * kStretch + team * kStep, block, queries,
                          steps + team * kRows);
    if (stretch + ways < stretches.end) block = fetch_block(p, sequence, (stretch + ways) * kStretch + own_run);
    sync();
    Share share;
    UNROLL for (int i = 0; i < kStretch / kStep; ++i) share.add(p, share_of(steps[i * kRows + row], lane));
    if (sharers == 1) {
      total.add(p, share);
    } else if (row < rows) {
      if (lane % 16 == 0) own_kept[stretch].softmax = share.softmax;
      UNROLL for (int part = 0; part < kOwnChunks; ++part) {
        const float* const four = share.weighed + 4 * part;
        own_kept[stretch].weighed[16 * part + lane % 16] = chunk_of(four[0], four[1], four[2], four[3]);
      }
    }
  }
  if (sharers > 1 && !comes_last(work, (int*)counters.data + place.index, sharers)) return;
  if (row >= rows) return;
  if (sharers > 1) total = merge_stretches(p, own_kept + stretches.first, stretches.end - stretches.first, lane);

  const float reciprocal = reciprocal_of(total.softmax);
  UNROLL for (int i = 0; i < 4 * kOwnChunks; i += 2) {
    const i64 at = at3(p.y, place.token, first_head + row, i / 4 * 64 + lane % 16 * 4 + i % 4);
    store_pair<kChunked>(p.y, at, total.weighed + i, reciprocal);
  }
  if (lane % 16 == 0) store_lse(p, place.token, first_head + row, total.softmax);
}

// `kept` has a Partial for each token, head and stretch.
DEVICE void flash_decode(Work work, PROBLEM_PARAMETERS, Tensor fresh_k, Tensor fresh_v, Tensor slots, Check known_slot,
                         int ways, Tensor kept, Tensor counters) {
  const Problem p = {PROBLEM_ARGUMENTS};
  const Fresh fresh = {fresh_k, fresh_v, slots, known_slot};
  const u32 tiles = (sharing + kRows - 1) / kRows, places = tokens * kv_heads * tiles;
  const u32 index = (u32)work.group % places;
  const Place place = {(int)((u32)work.group / places), (int)(index / tiles / kv_heads),
                       (int)(index / tiles % kv_heads), (int)(index % tiles * kRows), index};
  const bool chunked = is_chunked(p) && is_chunked<3>(fresh_k) && is_chunked<3>(fresh_v);
  prefetch_stretch(p, place, work.lane);
  await_earlier();
  chunked ? attend_token<true>(work, p, fresh, place, ways, kept, counters)
          : attend_token<false>(work, p, fresh, place, ways, kept, counters);
}
