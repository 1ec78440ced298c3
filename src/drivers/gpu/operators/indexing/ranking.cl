// Sorting lines of keys, or finding their first few. A source is [line, position], of floats or of keys.
#include "octets.cl"
#include "rank_keys.cl"

DEVICE u64 key_at(Tensor source, i64 line, i64 position, i64 count, int order) {
  if (position >= count) return 0;
  const i64 at = at2(source, line, position);
  return source.dtype == I64 ? ((GLOBAL const u64*)source.data)[at] : key_of_float(load(source, at), position, order);
}

// A bitonic network that sorts each segment of the keys. That is a power of two, and at least 2.
DEVICE void sort_segments(Work work, LOCAL u64* keys, int count, int segment) {
  int span = 2, gap = 1;
  sync();
  do {
    for (int pair = work.lane; pair < count / 2; pair += LANES) {
      const int first = 2 * pair - (pair & (gap - 1));
      const int second = first ^ (2 * gap == span ? span - 1 : gap);
      const u64 a = keys[first], b = keys[second];
      if (a < b) {
        keys[first] = b;
        keys[second] = a;
      }
    }
    sync();
    gap = gap > 1 ? gap / 2 : span;
    if (gap == span) span *= 2;
  } while (span <= segment);
}

// Cuts each line into `runs` segments, and leaves the first `kept` of each in order. A group has `in_group` segments.
DEVICE void sort_runs(Work work, Tensor sorted, Tensor source, i64 lines, i64 count, i64 runs, int segment_bits,
                      int in_group, int kept, int order) {
  LOCAL u64* const keys = (LOCAL u64*)work.shared;
  const int segment = 1 << segment_bits, held = in_group << segment_bits;
  for (int i = work.lane; i < held; i += LANES) {
    const i64 run = work.group * in_group + (i >> segment_bits), line = run / runs;
    const i64 position = (run - line * runs) * segment + (i & (segment - 1));
    keys[i] = line < lines ? key_at(source, line, position, count, order) : 0;
  }
  sort_segments(work, keys, held, segment);
  for (int i = work.lane; i < held; i += LANES) {
    const i64 run = work.group * in_group + (i >> segment_bits);
    const int place = i & (segment - 1);
    if (run < lines * runs && place < kept) keys_of(sorted, 0)[run * kept + place] = keys[i];
  }
}

// Merges each line's sorted runs of `count` in pairs, and leaves the first `kept` of a pair. A lane places one key.
DEVICE void merge_runs(Work work, Tensor merged, Tensor sorted, i64 items, i64 runs, i64 count, i64 kept) {
  const i64 item = item_of(work);
  if (item >= items) return;
  const i64 pairs = (runs + 1) / 2, pair = item / count / 2, run = item / count % (2 * pairs);
  GLOBAL const u64* const line = keys_of(sorted, 0) + pair / pairs * runs * count;
  i64 place = item % count;
  const u64 key = run < runs ? line[run * count + place] : 0;
  // Padding is not distinct, so that of the second run goes after all of the first.
  if (key != 0 && (run ^ 1) < runs) place += count_above(line + (run ^ 1) * count, count, key);
  if (key == 0 && run % 2 == 1) place += count;
  if (key == 0 && run % 2 == 0 && run + 1 < runs) place += count_above(line + (run + 1) * count, count, 0);
  if (place < kept) keys_of(merged, 0)[pair * kept + place] = key;
}

#define SIFTED_BY_LANE 16

// Leaves the first `kept` of each tile in order. At least that many keys reach the kept-th best of the lanes' bests,
// and usually few more, so only those are sorted.
DEVICE void sift_tiles(Work work, Tensor best, Tensor source, i64 count, i64 tiles, int kept, int order) {
  LOCAL u64* const keys = (LOCAL u64*)work.shared;
  LOCAL u32* const passed = (LOCAL u32*)work.exchange;
  const i64 line = work.group / tiles, first = work.group % tiles * (SIFTED_BY_LANE * LANES) + work.lane;
  u64 own[SIFTED_BY_LANE];
  u64 own_best = 0;
  EACH for (int i = 0; i < SIFTED_BY_LANE; ++i) {
    own[i] = key_at(source, line, first + i * LANES, count, order);
    own_best = own[i] > own_best ? own[i] : own_best;
  }
  keys[work.lane] = own_best;
  if (work.lane == 0) *passed = 0;
  sort_segments(work, keys, LANES, LANES);
  const u64 bound = keys[kept - 1] != 0 ? keys[kept - 1] : 1;
  sync();
  EACH for (int i = 0; i < SIFTED_BY_LANE; ++i) {
    if (own[i] >= bound) keys[atomic_add(passed, 1u)] = own[i];
  }
  sync();
  const int found = (int)*passed;
  const int padded = 1 << (32 - clz((u32)greater(greater(found, kept), 2) - 1));
  for (int i = found + work.lane; i < padded; i += LANES) keys[i] = 0;
  sort_segments(work, keys, padded, padded);
  if (work.lane < kept) keys_of(best, 0)[work.group * kept + work.lane] = keys[work.lane];
}
