// Attention for many queries. A group has a tile of rows, of which each team has 16, and they share each step's keys
// and values through a ring of STAGES in the group's memory.
#include "flash.cu"
#include "teams.cl"

constexpr int kTeams = LANES / TEAM;
constexpr int kTileRows = 16 * kTeams;
constexpr int kRowChunks = WIDTH / 8;
constexpr int kTeamKeys = kStep / kTeams;  // What each team brings of a step.

struct Stage {
  Chunk keys[kStep][kRowChunks];
  Chunk values[kStep][kRowChunks];

  // Chunks are shuffled so that those which are read together lie in different banks.
  __device__ __forceinline__ Chunk& key(int row, int chunk) { return keys[row][chunk ^ (row & 1) << 2]; }
  __device__ __forceinline__ Chunk& value(int row, int chunk) { return values[row][chunk ^ (row & 7)]; }
};

DEVICE void bring(Chunk& target, Tensor x, i64 run_at, Range wanted, int key, int channel) {
  if (x.dtype != BF16) {
    target = load_key(x, run_at, wanted, key, channel);
    return;
  }
  copy_async(&target, (const u16*)x.data + run_at + key * x.stride[1] + channel, !wanted.has(key));
}

template <bool kChunked>
DEVICE void bring_step(const Problem& p, const Sequence& sequence, Range seen, int kv_head, int lane, int step,
                       i64 block, Stage& stage) {
  const int first = lane / TEAM * kTeamKeys, chunk = (u32)lane % kRowChunks, own = (u32)lane % TEAM / kRowChunks;
  if (kChunked) {
    const int known = checked_block(p, sequence, seen, block, step + first, kTeamKeys);
    const Run run = run_at(p, sequence, seen, known, step + first, kv_head);
    UNROLL for (int i = 0; i < kTeamKeys; i += TEAM / kRowChunks) {
      bring(stage.key(first + own + i, chunk), p.k, run.k_at, run.wanted, own + i, 8 * chunk);
      bring(stage.value(first + own + i, chunk), p.v, run.v_at, run.wanted, own + i, 8 * chunk);
    }
    return;
  }
  const Problem copied = p;  // Only the copies need an address.
  const Sequence same = sequence;
  _Pragma("unroll 1") for (int key = first + own; key < first + kTeamKeys; key += TEAM / kRowChunks) {
    stage.key(key, chunk) = gather_key(copied, same, seen, step + key, kv_head, 8 * chunk, false);
    stage.value(key, chunk) = gather_key(copied, same, seen, step + key, kv_head, 8 * chunk, true);
  }
}

// What a lane's two rows have weighed so far.
struct Sums {
  Softmax softmax[2];
  float weighed[kRowChunks][4] = {};
};

DEVICE void add_step(const Problem& p, int lane, const Queries& queries, Stage& stage, bool hides, const Range* seen,
                     Sums& stretch) {
  float scores[8][4] = {};
  UNROLL for (int part = 0; part < kParts; ++part) {
    UNROLL for (int i = 0; i < 8; ++i) {
      const Chunk key = stage.key(8 * i + lane / 4, 4 * part + lane % 4);
      queries.score(scores[i], part, key);
    }
  }
  u32 weights[4][4];
  Softmax softmax[2];
  weigh<2>(p, lane, scores, hides, seen, weights, softmax);
  const Blend blends[2] = {merge(p, stretch.softmax[0], softmax[0]), merge(p, stretch.softmax[1], softmax[1])};
  UNROLL for (int first = 0; first < kRowChunks; first += 4) {
    float weighed[4][4] = {};
    UNROLL for (int run = 0; run < 4; ++run) {
      UNROLL for (int i = 0; i < 4; i += 2) {
        u32 values[4];
        load_matrices_transposed(values, &stage.value(16 * run + lane % 16, first + i + lane / 16));
        mma_bf16(weighed[i], weights[run], values);
        mma_bf16(weighed[i + 1], weights[run], values + 2);
      }
    }
    UNROLL for (int i = 0; i < 16; ++i) blends[i % 4 / 2](stretch.weighed[first + i / 4][i % 4], weighed[i / 4][i % 4]);
  }
}

DEVICE void add_stretch(const Problem& p, const Sums& stretch, Sums& total) {
  UNROLL for (int half = 0; half < 2; ++half) {
    const Blend blend = merge(p, total.softmax[half], stretch.softmax[half]);
    UNROLL for (int i = 0; i < 2 * kRowChunks; ++i) {
      blend(total.weighed[i / 2][2 * half + i % 2], stretch.weighed[i / 2][2 * half + i % 2]);
    }
  }
}

// Attends for the tokens from `low` to `high` of a tile. Rows of other tokens get sums of no use.
template <bool kChunked>
DEVICE Sums attend_tokens(Work work, const Problem& p, const Sequence& sequence, int kv_head, const Queries& queries,
                          const int* own_tokens, int low, int high, i64 first_block) {
  const int lane = (u32)work.lane % TEAM, team_key = work.lane / TEAM * kTeamKeys;
  const Range earliest = seen_by(p, sequence, low),
              latest = seen_by(p, sequence, max(min(high, sequence.tokens - 1), low));
  const Range seen = {earliest.first, latest.end};
  const Range own[2] = {seen_by(p, sequence, own_tokens[0]), seen_by(p, sequence, own_tokens[1])};
  const bool has_padding = high >= sequence.tokens;
  Stage* const ring = (Stage*)work.shared;
  const int first_step = seen.first / kStep * kStep;

  i64 block = p.windowed ? fetch_block(p, sequence, first_step + team_key) : first_block;
  int brought = first_step;
  const auto bring_next = [&] {
    const i64 known = block;
    block = fetch_block(p, sequence, brought + kStep + team_key);
    if (brought < seen.end) {
      bring_step<kChunked>(p, sequence, seen, kv_head, work.lane, brought, known, ring[(u32)brought / kStep % STAGES]);
    }
    commit_copies();
    brought += kStep;
  };
  UNROLL for (int i = 1; i < STAGES; ++i) bring_next();

  Sums total;
  for (int step = first_step; step < seen.end;) {
    Sums stretch;
    do {
      await_copies<STAGES - 2>();
      sync();
      bring_next();
      const bool hides = step < latest.first || step + kStep > earliest.end || has_padding;
      const Range here[2] = {{own[0].first - step, own[0].end - step}, {own[1].first - step, own[1].end - step}};
      add_step(p, lane, queries, ring[(u32)step / kStep % STAGES], hides, here, stretch);
      step += kStep;
    } while (step % kStretch != 0 && step < seen.end);
    add_stretch(p, stretch, total);
  }
  return total;
}

template <bool kChunked>
DEVICE void attend_tile(Work work, const Problem& p, int slots) {
  const int lane = (u32)work.lane % TEAM;
  const int kv_head = (u32)work.group % p.kv_heads;
  const int slot = slots - 1 - (u32)work.group / p.kv_heads;  // The last rows may see the most.
  const bool listed = present(p.segments);
  const int index = listed ? segment_of(p.segments, p.segment_count, p.sharing, kTileRows, slot) : 0;
  Sequence sequence = fetch_sequence(p, index);
  const int first_row = (slot - (listed ? (int)first_slot(p.segments, index, p.sharing, kTileRows) : 0)) * kTileRows;
  const int end_row = min(first_row + kTileRows, sequence.span * p.sharing);
  if (first_row < 0 || first_row >= end_row) return;
  const i64 first_block = fetch_block(p, sequence, work.lane / TEAM * kTeamKeys);

  int own_tokens[2], heads[2];
  Queries queries;
  UNROLL for (int half = 0; half < 2; ++half) {
    const u32 row = first_row + work.lane / TEAM * 16 + half * 8 + lane / 4;
    own_tokens[half] = row / p.sharing;
    heads[half] = kv_head * p.sharing + row % p.sharing;
    UNROLL for (int part = 0; part < kParts / 2; ++part) {
      const Pairs pairs = fetch_pairs<kChunked>(p.q, p.angles, sequence.first_token + own_tokens[half], heads[half],
                                                32 * part + lane % 4 * 8, own_tokens[half] < sequence.tokens);
      queries.put(half, part, pairs, p.q.dtype, p.angles);
    }
  }
  check(p, sequence);

  // A value that is not finite spoils even the rows that give it no weight. So if NaN comes out, each token is done
  // again by itself, when the keys that it does not see are zeros.
  const int first_token = (u32)first_row / p.sharing, last_token = (u32)(end_row - 1) / p.sharing;
  for (int alone = first_token - 1; alone <= last_token; ++alone) {
    const int low = max(alone, first_token), high = alone < first_token ? last_token : alone;
    const Sums total = attend_tokens<kChunked>(work, p, sequence, kv_head, queries, own_tokens, low, high, first_block);
    bool spoilt = false;
    UNROLL for (int half = 0; half < 2; ++half) {
      if (own_tokens[half] < low || own_tokens[half] > high) continue;
      const i64 token = sequence.first_token + own_tokens[half];
      const float reciprocal = reciprocal_of(total.softmax[half]);
      UNROLL for (int i = 0; i < kRowChunks; ++i) {
        const float* const pair = total.weighed[i] + 2 * half;
        spoilt |= pair[0] != pair[0] || pair[1] != pair[1];
        store_pair<kChunked>(p.y, at3(p.y, token, heads[half], 8 * i + lane % 4 * 2), pair, reciprocal);
      }
      if (lane % 4 == 0) store_lse(p, token, heads[half], total.softmax[half]);
    }
    if (group_max(work, spoilt ? 1.0f : 0.0f) == 0.0f && alone < first_token) return;
  }
}

DEVICE void flash_prompt(Work work, PROBLEM_PARAMETERS, int slots) {
  const Problem p = {PROBLEM_ARGUMENTS};
  is_chunked(p) ? attend_tile<true>(work, p, slots) : attend_tile<false>(work, p, slots);
}
