// Drawing from many candidates without sorting them. They are dealt into bins by depth, so that each cut and the draw
// need only look into the one bin where they fall.
#include "sampling_row.cl"

// A row's bins are [plane, bin].
enum { COUNTS, LOW_MASSES, HIGH_MASSES, DEALT };
#define BINS_IN_LANE (BINS / LANES)

// OpenCL need not have 64-bit atomics.
#define ADD_TO_BIN(bins, bin, count, mass)                                                           \
  do {                                                                                               \
    atomic_add((bins) + COUNTS * BINS + (bin), (u32)(count));                                        \
    const u32 sum = atomic_add((bins) + LOW_MASSES * BINS + (bin), (u32)(mass)) + (u32)(mass);       \
    atomic_add((bins) + HIGH_MASSES * BINS + (bin), (u32)((mass) >> 32) + (u32)(sum < (u32)(mass))); \
  } while (0)
#define MASS_OF_BIN(bins, bin) ((u64)(bins)[HIGH_MASSES * BINS + (bin)] << 32 | (bins)[LOW_MASSES * BINS + (bin)])

DEVICE GLOBAL u32* bins_of(Tensor bins, i64 line) { return (GLOBAL u32*)bins.data + at1(bins, line); }

// Reads a lane's eight elements of a tile. One that cannot be drawn gets the bin -1.
DEVICE void read_candidates(Work work, Tensor x, Row row, i64 count, i64 tiles, u64* keys, int* bins) {
  const i64 first = (work.group % tiles * LANES + work.lane) * 8;
  const Octet octet = fetch8(x, at2(x, work.group / tiles, first), x.stride[1], count - first);
  EACH for (int i = 0; i < 8; ++i) {
    const float value = value_in(&octet, x.dtype, i), depth = depth_of(row, value);
    keys[i] = key_of_float(value, first + i, NAN_LAST);
    const bool may_be_drawn = first + i < count && depth <= row.deepest && (row.top_k > 1 || keys[i] == row.best);
    bins[i] = may_be_drawn ? (int)fmin(depth * row.bins_in_depth, (float)(BINS - 1)) : -1;
  }
}

DEVICE void tally_bins(Work work, Tensor all_bins, Tensor rows, Tensor x, i64 count, i64 tiles) {
  LOCAL u32* const own = (LOCAL u32*)work.shared;
  const Row row = *row_of(rows, work.group / tiles);
  u64 keys[8];
  int bins[8];
  read_candidates(work, x, row, count, tiles, keys, bins);
  for (int i = work.lane; i < DEALT * BINS; i += LANES) own[i] = 0;
  sync();
  EACH for (int i = 0; i < 8; ++i) {
    const u64 mass = mass_of(row, keys[i]);
    if (bins[i] >= 0) ADD_TO_BIN(own, bins[i], 1, mass);
  }
  sync();
  GLOBAL u32* const whole = bins_of(all_bins, work.group / tiles);
  EACH for (int i = 0; i < BINS_IN_LANE; ++i) {
    const int bin = i * LANES + work.lane;
    if (own[bin] > 0) ADD_TO_BIN(whole, bin, own[bin], MASS_OF_BIN(own, bin));
  }
}

// How many candidates there are, and their mass.
typedef struct {
  u64 count;
  u64 mass;
} Tally;

DEVICE Tally tally_of(u64 count, u64 mass) {
  const Tally tally = {count, mass};
  return tally;
}
DEVICE Tally both(Tally a, Tally b) { return tally_of(a.count + b.count, a.mass + b.mass); }

// Where a target falls.
typedef struct {
  Tally before;
  u64 count;
  u64 bin;
} Landing;

// It fits in kBinsSharedBytes of sampling.cpp.
typedef struct {
  u32 bins[DEALT * BINS];
  Tally lanes[LANES];
  Tally sixteens[LANES / 16];
  Landing landing;
} Room;

// The sum over the lanes before this one. The next call must come after another sync().
DEVICE Tally tally_before(Work work, Tally own, Tally* all) {
  LOCAL Room* const room = (LOCAL Room*)work.shared;
  room->lanes[work.lane] = own;
  sync();
  Tally before = {0, 0};
  for (int lane = work.lane / 16 * 16; lane < work.lane; ++lane) before = both(before, room->lanes[lane]);
  if (work.lane % 16 == 15) room->sixteens[work.lane / 16] = both(before, own);
  sync();
  *all = tally_of(0, 0);
  for (int i = 0; i < LANES / 16; ++i) {
    if (i == work.lane / 16) before = both(before, *all);
    *all = both(*all, room->sixteens[i]);
  }
  return before;
}

// Lists a row's candidates bin by bin. Their order within a bin is left to chance, and nothing depends on it.
DEVICE void deal_candidates(Work work, Tensor dealt, Tensor all_bins, Tensor rows, Tensor x, i64 count, i64 tiles) {
  LOCAL u32* const own = (LOCAL u32*)work.shared;
  GLOBAL u32* const whole = bins_of(all_bins, work.group / tiles);
  const int first_bin = work.lane * BINS_IN_LANE;
  u64 keys[8];
  int bins[8];
  read_candidates(work, x, *row_of(rows, work.group / tiles), count, tiles, keys, bins);
  u32 counts[BINS_IN_LANE], in_lane = 0;
  EACH for (int i = 0; i < BINS_IN_LANE; ++i) {
    own[first_bin + i] = 0;
    in_lane += counts[i] = whole[first_bin + i];
  }
  Tally all;
  u32 start = (u32)tally_before(work, tally_of(in_lane, 0), &all).count;
  u32 places[8];
  EACH for (int i = 0; i < 8; ++i) places[i] = bins[i] >= 0 ? atomic_add(own + bins[i], 1u) : 0;
  sync();
  EACH for (int i = 0; i < BINS_IN_LANE; ++i) {
    const int bin = first_bin + i;
    if (own[bin] > 0) own[bin] = start + atomic_add(whole + DEALT * BINS + bin, own[bin]);
    start += counts[i];
  }
  sync();
  EACH for (int i = 0; i < 8; ++i) {
    if (bins[i] >= 0) keys_of(dealt, work.group / tiles)[own[bins[i]] + places[i]] = keys[i];
  }
}

// The first candidate is sought whose running count, or else whose running mass, exceeds `value`.
typedef struct {
  u64 value;
  bool is_count;
} Target;

DEVICE void land_if_within(Work work, Target target, int bin, Tally before, Tally own) {
  const u64 beyond = target.value - (target.is_count ? before.count : before.mass);
  const Landing landing = {before, own.count, (u64)bin};
  if (beyond < (target.is_count ? own.count : own.mass)) ((LOCAL Room*)work.shared)->landing = landing;
}

// Narrows a bin's keys down to the target's, by dividing their range among the lanes again and again. It keeps `before`
// as the tally of those above the range.
DEVICE u64 find_in_bin(Work work, Row row, GLOBAL const u64* keys, int count, Target target, Tally* before) {
  LOCAL Room* const room = (LOCAL Room*)work.shared;
  u64 low = 0, high = ~(u64)0;
  for (;;) {
    u64 least = ~(u64)0, most = 0;
    for (i64 i = work.lane; i < count; i += LANES) {
      const u64 key = keys[i];
      if (key >= low && key < least) least = key;
      if (key <= high && key > most) most = key;
    }
    for (int plane = 0; plane < DEALT; ++plane) room->bins[plane * BINS + work.lane] = 0;
    low = ~group_best(work, ~least);
    high = group_best(work, most);
    if (low >= high) return high;

    const int shift = (int)greater((i64)clz((u64)LANES - 1) - (i64)clz(high - low), 0);
    for (i64 i = work.lane; i < count; i += LANES) {
      const u64 key = keys[i];
      if (key < low || key > high) continue;
      const u64 mass = mass_of(row, key);
      ADD_TO_BIN(room->bins, (high - key) >> shift, 1, mass);
    }
    sync();
    const Tally own = tally_of(room->bins[work.lane], MASS_OF_BIN(room->bins, work.lane));
    Tally all;
    land_if_within(work, target, work.lane, both(*before, tally_before(work, own, &all)), own);
    sync();
    *before = room->landing.before;
    high -= room->landing.bin << shift;
    if ((high - low) >> shift != 0) low = high - ((u64)1 << shift) + 1;
  }
}

enum { CUT_TOP_K, CUT_TOP_P, DRAW };

// A group has a row.
DEVICE void draw_from_bins(Work work, Tensor index, Tensor prob, Tensor rows, Tensor dealt, Tensor all_bins) {
  LOCAL Room* const room = (LOCAL Room*)work.shared;
  GLOBAL const u32* const whole = bins_of(all_bins, work.group);
  Row row = *row_of(rows, work.group);
  Tally bins[BINS_IN_LANE], in_lane = {0, 0}, all;
  EACH for (int i = 0; i < BINS_IN_LANE; ++i) {
    const int bin = work.lane * BINS_IN_LANE + i;
    // Field by field, since Mesa's compiler gets whole copies wrong here.
    in_lane.count += bins[i].count = whole[bin];
    in_lane.mass += bins[i].mass = MASS_OF_BIN(whole, bin);
  }
  if (work.lane == 0) room->landing.count = room->landing.before.count = 0;  // A row may have no candidates.
  const Tally before_lane = tally_before(work, in_lane, &all);
  row.total = all.mass;

  u64 key;
  int stage = (u64)row.top_k < all.count ? CUT_TOP_K : CUT_TOP_P;
  do {
    if (stage == CUT_TOP_P && row.top_p == WHOLE) stage = DRAW;
    Target target = {(u64)row.top_k - 1, stage == CUT_TOP_K};
    if (stage != CUT_TOP_K) target.value = stage == DRAW ? part_of(row.total, row.u) : top_p_target(row, row.total);
    Tally before = before_lane;
    EACH for (int i = 0; i < BINS_IN_LANE; ++i) {
      land_if_within(work, target, 0, before, bins[i]);
      before = both(before, bins[i]);
    }
    sync();
    before = room->landing.before;
    key = find_in_bin(work, row, keys_of(dealt, work.group) + before.count, (int)room->landing.count, target, &before);
    if (stage != DRAW && row.total > 0) row.total = before.mass + mass_of(row, key);
    if (stage == CUT_TOP_P) row.last = key;
  } while (++stage <= DRAW);

  if (work.lane != 0) return;
  write_draw(index, prob, work.group, row, key);
  *row_of(rows, work.group) = row;
}
