// Attention in f32, with every option.
//
// A group takes TILE_ROWS rows of one segment and key head, where a row is a token's query head. It goes through keys
// in steps, which make up stretches, and both start at multiples of their length. Each stretch is summed afresh and
// then merged in order, by this group or by merge_stretches(). So a row's bits depend on nothing but its own keys.
#include "exponential.cl"
#include "octets.cl"
#include "segments.cl"

#define STEP 64  // Keys, and also the channels in a slab.
#define PITCH (STEP + 4)
#define LOWEST (-3.40282347e38f)  // The largest score of a row that has seen nothing.

enum { KEY_SCALES, KEY_ZEROS, VALUE_SCALES, VALUE_ZEROS };

typedef struct {
  i64 token;
  i64 first_key, end_key;
  int head;
  float scale;
} Row;

typedef struct __attribute__((aligned(16))) {
  float left[TILE_ROWS][PITCH];  // Queries, then scores, then weights.
  float right[STEP][STEP];       // Keys by channel, then values by key.
  Row rows[TILE_ROWS];
  i64 key_at[STEP], value_at[STEP];
  u8 has_key[STEP];
  float quarter_tops[TILE_ROWS][4], quarter_sums[TILE_ROWS][4];
  float fades[TILE_ROWS], tops[TILE_ROWS];
} Tile;

// A softmax's largest score, and the sum of e^(score - top).
typedef struct {
  float top, sum;
} Softmax;

// Merges a stretch into a total, and gives the factors for what each of them has weighed.
DEVICE void merge(Softmax* total, Softmax part, float* fade, float* weight) {
  const float top = fmax(total->top, part.top);
  *fade = exp_of_negative(total->top - top);
  *weight = exp_of_negative(part.top - top);
  total->top = top;
  total->sum = fma(total->sum, *fade, part.sum * *weight);
}

// Adding 0 drops the sign of a zero, which hidden keys could change.
DEVICE float normalised(Softmax total, float weighed) { return total.sum == 0.0f ? 0.0f : weighed / total.sum + 0.0f; }
DEVICE float lse_of(Softmax total) { return total.sum == 0.0f ? -INFINITY : total.top + log(total.sum); }

// Eight channels from `first` on. Those from `count` on are 0. If they are i8, `scales` says which of `codes` are
// theirs.
DEVICE void load_channels(Tensor x, i64 at, i64 step, Tensor codes, int scales, i64 head, i64 first, i64 count,
                          float* numbers) {
  if (x.dtype != I8) {
    const Octet octet = fetch8(x, at + first * step, step, count);
    UNROLL for (int i = 0; i < 8; ++i) numbers[i] = value_in(&octet, x.dtype, i);
    return;
  }
  GLOBAL const float* const scale = (GLOBAL const float*)codes.data + at3(codes, scales, head, first);
  EACH for (int i = 0; i < 8; ++i) {
    numbers[i] = i < count ? ((i8)x.data[at + (first + i) * step] - scale[codes.stride[0] + i]) * scale[i] : 0.0f;
  }
}

// A lane has four rows and four columns of left × right. What has no weight may hold anything.
DEVICE void multiply(LOCAL const Tile* tile, int lane, int depth, bool weighs, float* sums) {
  for (int i = 0; i < (depth + 3) / 4; ++i) {
    UNROLL for (int j = 0; j < 4; ++j) {
      float right[4];
      UNROLL for (int c = 0; c < 4; ++c) right[c] = tile->right[4 * i + j][lane % 16 * 4 + c];
      UNROLL for (int r = 0; r < 4; ++r) {
        const float left = tile->left[lane / 16 * 4 + r][4 * i + j];
        UNROLL for (int c = 0; c < 4; ++c) {
          const float sum = fma(left, right[c], sums[4 * r + c]);
          sums[4 * r + c] = weighs && left == 0.0f ? sums[4 * r + c] : sum;
        }
      }
    }
  }
}

DEVICE i64 position_of(GLOBAL const i64* segment, i64 token) { return token + segment[KEYS] - segment[TOKENS]; }

DEVICE i64 first_seen(GLOBAL const i64* segment, i64 token, i64 window) {
  const i64 position = position_of(segment, token);
  return window > 0 && position >= window ? position - window + 1 : 0;
}

DEVICE i64 end_seen(GLOBAL const i64* segment, i64 token, bool causal) {
  return causal ? greater(position_of(segment, token) + 1, 0) : segment[KEYS];
}

// What a group does between one barrier and the next.
enum { LIST_ROWS, FIND_KEYS, BRING_KEYS, SCORE, KEEP_SCORES, CHANGE_SCORES, BRING_VALUES, WEIGH, END_STRETCH, DONE };

// `sharing` query heads read each key head. A group has `slabs` of a row's channels, and `parts` groups have them all.
// With several `ways`, that many groups share a tile's stretches. Then `y` is [T, Hq, stretches, Dv + 2], for what each
// has weighed and its Softmax, and `lse` is [T, Hq, 2], for each row's range of stretches.
//
// It is one loop over phases with one barrier, since PoCL miscompiles nested loops with barriers in them.
DEVICE void attend(Work work, Tensor segments, Tensor members, Tensor q, Tensor k, Tensor v, Tensor y, Tensor lse,
                   Tensor table, Tensor mask, Tensor slopes, Tensor q_scale, Tensor codes, i64 segment_count, i64 slots,
                   i64 kv_heads, i64 sharing, i64 width, i64 value_width, int slabs, i64 parts, i64 ways, i64 blocks,
                   i64 block_size, i64 table_width, i64 tile_len, bool causal, i64 window, float scale, float softcap,
                   float least, float greatest, bool sqrt_distance, Check known_block) {
  LOCAL Tile* const tile = (LOCAL Tile*)work.shared;
  const int lane = work.lane;
  const i64 kv_head = work.group % kv_heads;
  const i64 first_channel = work.group / kv_heads % parts * slabs * STEP;
  const i64 way = work.group / kv_heads / parts % ways;
  const i64 slot = slots - 1 - work.group / kv_heads / parts / ways;  // The last rows may see the most.
  const i64 index = segment_of(segments, segment_count, sharing, TILE_ROWS, slot);
  GLOBAL const i64* const segment = segment_at(segments, index);
  const i64 first_row = (slot - first_slot(segments, index, sharing, TILE_ROWS)) * TILE_ROWS;
  const int rows = (int)within(segment[SPAN] * sharing - first_row, 0, TILE_ROWS);
  const int real_rows = (int)within(segment[TOKENS] * sharing - first_row, 0, TILE_ROWS);
  const i64 first_key = first_seen(segment, first_row / sharing, window);
  const i64 end_key = real_rows > 0 ? end_seen(segment, (first_row + real_rows - 1) / sharing, causal) : 0;

  // A lane has a block of each product, and also a quarter of one row's scores.
  const int block_row = lane / 16 * 4, score_row = lane / 4;
  const i64 score_token = (first_row + score_row) / sharing;
  float sums[16], weighed[MOST_SLABS][16], all_weighed[MOST_SLABS][16];
  Softmax totals[4];
  for (int slab = 0; slab < slabs; ++slab) {
    UNROLL for (int i = 0; i < 16; ++i) weighed[slab][i] = all_weighed[slab][i] = 0.0f;
  }
  UNROLL for (int r = 0; r < 4; ++r) {
    totals[r].top = LOWEST;
    totals[r].sum = 0.0f;
  }
  float top = LOWEST, quarter_sum = 0.0f;
  i64 step = way == 0 ? first_key / STEP * STEP : (first_key / STRETCH + way) * STRETCH;
  i64 slab = 0;

  int phase = LIST_ROWS;
  do {
    if (phase == LIST_ROWS) {
      if (lane < rows) {
        const i64 own_token = (first_row + lane) / sharing;
        Row row = {segment[FIRST_TOKEN] + own_token, 0, 0, (int)(kv_head * sharing + (first_row + lane) % sharing),
                   scale};
        if (present(members)) row.token = load_integer(members, row.token);
        if (lane < real_rows) {
          row.first_key = first_seen(segment, own_token, window);
          row.end_key = end_seen(segment, own_token, causal);
          if (present(q_scale)) row.scale *= load(q_scale, at1(q_scale, row.token));
        }
        if (ways > 1) {
          GLOBAL i64* const range = (GLOBAL i64*)lse.data + at2(lse, row.token, row.head);
          range[0] = row.first_key / STRETCH;
          range[1] = divide_up(row.end_key, STRETCH);
        }
        tile->rows[lane] = row;
      }
      phase = step < end_key ? FIND_KEYS : DONE;
    } else if (phase == FIND_KEYS) {
      if (lane < STEP) {
        const i64 key = step + lane;
        bool has_key = key >= first_key && key < end_key;
        i64 source = segment[SOURCE], place = key + segment[ORIGIN];
        if (has_key && present(table)) {
          const u32 entry = (u32)key / (u32)block_size;
          source = load_integer(table, at2(table, index, entry));
          place = key - entry * block_size;
          has_key = source >= 0 && source < blocks;
          if (!has_key) fault(known_block, source, index * table_width + entry);
        } else if (tile_len > 0 && key < segment[BAND_KEYS]) {
          place = key / segment[BAND] * tile_len + key % segment[BAND] + segment[BAND_FIRST];
        }
        tile->has_key[lane] = has_key;
        tile->key_at[lane] = has_key ? at3(k, source, place, kv_head) : 0;
        tile->value_at[lane] = has_key ? at3(v, source, place, kv_head) : 0;
      }
      UNROLL for (int i = 0; i < 16; ++i) sums[i] = 0.0f;
      slab = 0;
      phase = BRING_KEYS;
    } else if (phase == BRING_KEYS) {
      const int depth = (int)lesser(width - slab * STEP, STEP);
      float numbers[8];
      // A block's spare rows repeat the last, so that nothing unwritten is read.
      for (int item = lane; item < (real_rows + 3) / 4 * 4 * 8; item += LANES) {
        LOCAL const Row* const row = &tile->rows[lesser(item / 8, real_rows - 1)];
        const int first = item % 8 * 8;
        const Octet octet = fetch8(q, at3(q, row->token, row->head, slab * STEP + first), q.stride[2], depth - first);
        UNROLL for (int i = 0; i < 8; ++i) {
          tile->left[item / 8][first + i] = first + i < depth ? value_in(&octet, q.dtype, i) * row->scale : 0.0f;
        }
      }
      EACH for (int i = 0; i < STEP * 8 / LANES; ++i) {
        const int key = lane % STEP, first = (i * LANES + lane) / STEP * 8;
        load_channels(k, tile->key_at[key], k.stride[3], codes, KEY_SCALES, kv_head, slab * STEP + first,
                      tile->has_key[key] ? depth - first : 0, numbers);
        UNROLL for (int j = 0; j < 8; ++j) tile->right[first + j][key] = numbers[j];
      }
      phase = SCORE;
    } else if (phase == SCORE) {
      if (block_row < real_rows) multiply(tile, lane, (int)lesser(width - slab * STEP, STEP), false, sums);
      phase = ++slab * STEP < width ? BRING_KEYS : KEEP_SCORES;
    } else if (phase == KEEP_SCORES) {
      UNROLL for (int i = 0; i < 16; ++i) tile->left[block_row + i / 4][lane % 16 * 4 + i % 4] = sums[i];
      phase = CHANGE_SCORES;
    } else if (phase == CHANGE_SCORES) {
      if (score_row < real_rows) {
        const Row row = tile->rows[score_row];
        const i64 position = position_of(segment, score_token);
        const i64 mask_at = at3(mask, index, row.head, present(table) ? row.token : score_token);
        const float slope = load_or(slopes, at1(slopes, row.head), 0.0f);
        const int first = (int)within(row.first_key - step, 0, STEP), end = (int)within(row.end_key - step, 0, STEP);
        float largest = top;
        for (int i = lane % 4; i < STEP; i += 4) {
          float score = -INFINITY;
          if (i >= first && i < end) {
            score = tile->left[score_row][i];
            if (softcap > 0.0f) score = softcap * tanh_of(score / softcap);
            score = score < least ? least : score > greatest ? greatest : score;
            if (present(slopes)) {
              const float distance = fabs((float)(position - step - i));
              score = fma(-slope, sqrt_distance ? sqrt(distance) : distance, score);
            }
            if (present(mask)) {
              const i64 at = mask_at + (step + i) * mask.stride[3];
              const float term = mask.dtype != BOOL ? load(mask, at) : mask.data[at] ? 0.0f : -INFINITY;
              score = term == -INFINITY ? term : score + term;
            }
          }
          tile->left[score_row][i] = score;
          largest = fmax(largest, score);
        }
        tile->quarter_tops[score_row][lane % 4] = largest;
      }
      slab = 0;
      phase = BRING_VALUES;
    } else if (phase == BRING_VALUES) {
      EACH for (int i = 0; i < STEP * 8 / LANES; ++i) {
        const int key = (i * LANES + lane) / 8;
        const i64 channel = first_channel + slab * STEP + lane % 8 * 8;
        float numbers[8];
        load_channels(v, tile->value_at[key], v.stride[3], codes, VALUE_SCALES, kv_head, channel,
                      tile->has_key[key] ? value_width - channel : 0, numbers);
        UNROLL for (int j = 0; j < 8; ++j) tile->right[key][lane % 8 * 8 + j] = numbers[j];
      }
      if (slab == 0 && score_row < real_rows) {
        const float earlier = top;
        UNROLL for (int i = 0; i < 4; ++i) top = fmax(top, tile->quarter_tops[score_row][i]);
        float sum = 0.0f;
        for (int i = lane % 4; i < STEP; i += 4) {
          sum += tile->left[score_row][i] = exp_of_negative(tile->left[score_row][i] - top);
        }
        const float fade = exp_of_negative(earlier - top);
        tile->quarter_sums[score_row][lane % 4] = quarter_sum = fma(quarter_sum, fade, sum);
        if (lane % 4 == 0) tile->fades[score_row] = fade;
        if (lane % 4 == 0) tile->tops[score_row] = top;
      }
      phase = WEIGH;
    } else if (phase == WEIGH) {
      if (block_row < real_rows) {
        UNROLL for (int i = 0; i < 16; ++i) sums[i] = 0.0f;
        multiply(tile, lane, (int)lesser(end_key - step, STEP), true, sums);
        float* const own = weighed[slabs > 1 ? slab : 0];
        UNROLL for (int i = 0; i < 16; ++i) {
          own[i] = fma(own[i], tile->fades[lesser(block_row + i / 4, real_rows - 1)], sums[i]);
        }
      }
      phase = BRING_VALUES;
      if (++slab == slabs) {
        step += STEP;
        phase = step % STRETCH == 0 || step >= end_key ? END_STRETCH : FIND_KEYS;
      }
    } else {
      EACH for (int r = 0; r < 4; ++r) {
        if (block_row + r >= real_rows) continue;
        LOCAL const float* const quarters = tile->quarter_sums[block_row + r];
        const Softmax part = {tile->tops[block_row + r], (quarters[0] + quarters[1]) + (quarters[2] + quarters[3])};
        LOCAL const Row* const row = &tile->rows[block_row + r];
        GLOBAL float* const kept = (GLOBAL float*)y.data + at3(y, row->token, row->head, (step - 1) / STRETCH);
        if (ways > 1 && lane % 16 == 0) {
          kept[value_width] = part.top;
          kept[value_width + 1] = part.sum;
        }
        float fade, weight;
        merge(&totals[r], part, &fade, &weight);
        for (int s = 0; s < slabs; ++s) {
          EACH for (int c = 0; c < 4; ++c) {
            const i64 channel = first_channel + s * STEP + lane % 16 * 4 + c;
            if (ways > 1 && channel < value_width) kept[channel] = weighed[s][4 * r + c];
            all_weighed[s][4 * r + c] = fma(all_weighed[s][4 * r + c], fade, weighed[s][4 * r + c] * weight);
            weighed[s][4 * r + c] = 0.0f;
          }
        }
      }
      top = LOWEST;
      quarter_sum = 0.0f;
      step += (ways - 1) * STRETCH;
      phase = step < end_key ? FIND_KEYS : DONE;
    }
    sync();
  } while (phase != DONE);

  EACH for (int r = 0; r < 4; ++r) {
    if (ways > 1 || block_row + r >= rows) continue;
    LOCAL const Row* const row = &tile->rows[block_row + r];
    if (present(lse) && lane % 16 == 0 && first_channel == 0) {
      ((GLOBAL float*)lse.data)[at2(lse, row->token, row->head)] = lse_of(totals[r]);
    }
    for (int s = 0; s < slabs; ++s) {
      EACH for (int c = 0; c < 4; ++c) {
        const i64 channel = first_channel + s * STEP + lane % 16 * 4 + c;
        if (channel >= value_width) continue;
        store(y, at3(y, row->token, row->head, channel), normalised(totals[r], all_weighed[s][4 * r + c]));
      }
    }
  }
}

// Finishes what attend() left when it had several ways. A lane has one channel of a row, or only its `lse` if Dv is 0.
DEVICE void merge_stretches(Work work, Tensor y, Tensor lse, Tensor kept, Tensor ranges, i64 count, i64 heads,
                            i64 value_width, i64 stretches) {
  const i64 item = item_of(work);
  if (item >= count) return;
  const i64 row = item / greater(value_width, 1), channel = item % greater(value_width, 1);
  const i64 token = row / heads, head = row % heads;
  // After a fault, a range may not have been written.
  const i64 first = greater(load_integer(ranges, 2 * row), 0);
  const i64 end = lesser(load_integer(ranges, 2 * row + 1), stretches);
  Softmax total = {LOWEST, 0.0f};
  float weighed = 0.0f;
  for (i64 stretch = first; stretch < end; ++stretch) {
    GLOBAL const float* const own = (GLOBAL const float*)kept.data + at3(kept, token, head, stretch);
    const Softmax part = {own[value_width], own[value_width + 1]};
    float fade, weight;
    merge(&total, part, &fade, &weight);
    weighed = fma(weighed, fade, own[channel] * weight);
  }
  if (value_width > 0) store(y, at3(y, token, head, channel), normalised(total, weighed));
  if (present(lse) && channel == 0) store(lse, at2(lse, token, head), lse_of(total));
}

// Lays out the scales and zeros of i8 keys or values as f32 [2, Hkv, channels].
DEVICE void widen_codes(Work work, Tensor codes, Tensor scales, Tensor zeros, i64 count, i64 width) {
  const i64 item = item_of(work);
  if (item >= count) return;
  const i64 head = item / width, channel = item % width;
  store(codes, at3(codes, 0, head, channel), load(scales, at2(scales, head, channel)));
  store(codes, at3(codes, 1, head, channel), load_or(zeros, at2(zeros, head, channel), 0.0f));
}
