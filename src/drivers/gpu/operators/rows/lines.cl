// reduce and cumsum, along the last axis of tensors that are [outer, inner, length].
//
// A line is cut into stretches, and `width` lanes take the octets of each in turn, for `rounds` rounds. Those lanes are
// neighbours unless lines lie `across` memory; then neighbours have neighbouring lines. The order of a sum is the same.
#include "octets.cl"
#include "wide.cl"

typedef struct {
  i64 outer;
  i64 inner;
  i64 index;  // In its line.
  i64 first;  // The column of this lane's first octet.
  int left;   // Columns from there to the end of the stretch.
  int lane;   // Among those that share it, which in the group are `leader`, `leader + gap` and so on.
  int leader;
  int gap;
  bool exists;
} Stretch;

DEVICE Stretch stretch_of(Work work, i64 count, i64 inners, i64 stretches, i64 length, int width, int rounds,
                          bool across) {
  const int in_group = LANES / width, longest = 8 * width * rounds;
  const i64 slot = work.group * in_group + (across ? work.lane % in_group : work.lane / width);
  const i64 fast = across ? inners : stretches, slow = across ? stretches : inners;
  const i64 rest = fast == 1 ? slot : slot / fast;
  Stretch stretch;
  stretch.outer = slow == 1 ? rest : rest / slow;
  stretch.inner = across ? slot - rest * fast : rest - stretch.outer * slow;
  stretch.index = across ? rest - stretch.outer * slow : slot - rest * fast;
  stretch.lane = across ? work.lane / in_group : work.lane % width;
  stretch.gap = across ? in_group : 1;
  stretch.leader = work.lane - stretch.lane * stretch.gap;
  stretch.exists = slot < count;
  stretch.first = stretch.index * longest + 8 * stretch.lane;
  stretch.left = stretch.exists ? (int)lesser(length - stretch.index * longest, longest) - 8 * stretch.lane : 0;
  return stretch;
}

DEVICE i64 along(Tensor t, Stretch stretch, i64 column) { return at3(t, stretch.outer, stretch.inner, column); }

// In the order of lines.cpp.
enum { LINE_SUM, LINE_MAX, LINE_MIN };

#define FETCHED_AT_ONCE 4

// NaN beats every number.
DEVICE bool beats(float a, float b) { return !(a <= b) && b == b; }

// Gives the bits of a sum, or else an extreme's place in the stretch above its bits.
APART u64 fold_rounds(Stretch stretch, int width, int rounds, Tensor x, int op) {
  Wide sum = 0;
  float best = -INFINITY;  // A minimum is negated.
  int place = 8 * stretch.lane;
  for (int done = 0; done < rounds; done += FETCHED_AT_ONCE) {
    Octet fetched[FETCHED_AT_ONCE];
    EACH for (int k = 0; k < FETCHED_AT_ONCE; ++k) {
      if (k >= rounds) break;
      const int skipped = 8 * width * (done + k);
      fetched[k] = fetch8(x, along(x, stretch, stretch.first + skipped), x.stride[2], stretch.left - skipped);
    }
    EACH for (int k = 0; k < FETCHED_AT_ONCE; ++k) {
      if (k >= rounds) break;
      const int skipped = 8 * width * (done + k);
      float octet[8];
      EACH for (int i = 0; i < 8; ++i) {
        octet[i] = value_in(&fetched[k], x.dtype, i);
        const float value = op == LINE_MIN ? -octet[i] : octet[i];
        if (op == LINE_SUM || skipped + i >= stretch.left || !beats(value, best)) continue;
        best = value;
        place = 8 * stretch.lane + skipped + i;
      }
      if (op == LINE_SUM) sum += (Wide)sum_of_eight(octet);
    }
  }
  return op == LINE_SUM ? bits_of_wide(sum) : (u64)place << 32 | as_uint(best);
}

APART u64 fold_lanes(LOCAL const u64* results, int width, int gap, int op) {
  u64 kept = results[0];
  for (int lane = 1; lane < width; ++lane) {
    const u64 result = results[lane * gap];
    const float value = as_float((u32)result), best = as_float((u32)kept);
    if (op == LINE_SUM) {
      kept = bits_of_wide(as_wide(kept) + as_wide(result));
    } else if (beats(value, best) || (!beats(best, value) && result < kept)) {
      kept = result;
    }
  }
  return kept;
}

// Writes each stretch's sum over `divisor`, or its first extreme, to `values`, and where that is to `places`. Either
// may be absent. If x holds extremes already, `origins` has their places.
DEVICE void reduce_stretches(Work work, i64 count, i64 inners, i64 stretches, i64 length, int width, int rounds,
                             bool across, Tensor values, Tensor places, Tensor x, Tensor origins, int op, i64 divisor) {
  const Stretch stretch = stretch_of(work, count, inners, stretches, length, width, rounds, across);
  LOCAL u64* const results = (LOCAL u64*)work.shared;
  results[work.lane] = fold_rounds(stretch, width, rounds, x, op);
  sync();
  if (stretch.lane != 0 || !stretch.exists) return;
  const u64 result = fold_lanes(results + stretch.leader, width, stretch.gap, op);
  float best = as_float((u32)result);
  if (op == LINE_SUM) best = (float)(divisor == 1 ? as_wide(result) : as_wide(result) / (Wide)divisor);
  if (present(values)) store(values, along(values, stretch, stretch.index), op == LINE_MIN ? -best : best);
  if (!present(places)) return;
  const i64 column = stretch.first + (i64)(result >> 32);
  store_integer(places, along(places, stretch, stretch.index),
                present(origins) ? load_integer(origins, along(origins, stretch, column)) : column);
}

// Sums are the bits of a Wide or of an i64, and a tensor of f64 holds those of a Wide.
DEVICE u64 plus(bool real, u64 a, u64 b) { return real ? bits_of_wide(as_wide(a) + as_wide(b)) : a + b; }

// Fills `sums` with the running sums of an octet, and gives its total.
APART u64 sum_octet(Tensor x, i64 at, int count, bool exclusive, u64* sums) {
  const bool narrow = is_float(x.dtype) && x.dtype != F64;
  const Octet fetched = fetch8(x, at, x.stride[2], narrow ? count : 0);
  EACH for (int i = 0; i < 8; ++i) {
    if (narrow) {
      sums[i] = bits_of_wide((Wide)value_in(&fetched, x.dtype, i));
    } else {
      sums[i] = i < count ? (u64)integer_in(load_bits(x, at + i * x.stride[2]), x.dtype) : 0;
    }
  }
  u64 running = 0;
  EACH for (int i = 0; i < 8; ++i) {
    const u64 next = plus(is_float(x.dtype), running, sums[i]);
    sums[i] = exclusive ? running : next;
    running = next;
  }
  return running;
}

// Adds the lanes' subtotals to `carry`, and gives what that was before this lane's.
APART u64 carry_over(Stretch stretch, int width, bool real, LOCAL const u64* subtotals, u64* carry) {
  u64 before = 0;
  for (int lane = 0; lane < width; ++lane) {
    if (lane == stretch.lane) before = *carry;
    *carry = plus(real, *carry, subtotals[stretch.leader + lane * stretch.gap]);
  }
  return before;
}

APART void store_sums(Tensor y, i64 at, int count, u64 before, const u64* sums) {
  if (!present(y) || count <= 0) return;
  const bool narrow = is_float(y.dtype) && y.dtype != F64;
  float values[8];
  EACH for (int i = 0; i < 8; ++i) {
    const u64 sum = plus(is_float(y.dtype), before, sums[i]);
    values[i] = (float)as_wide(sum);
    if (!narrow && i < count) store_bits(y, at + i * y.stride[2], sum);
  }
  if (narrow) put8(y, at, y.stride[2], count, values);
}

// Writes the running sums of each stretch, from its entry in `starts`, to y; or else its total to `totals`.
DEVICE void sum_stretches(Work work, i64 count, i64 inners, i64 stretches, i64 length, int width, int rounds,
                          bool across, Tensor y, Tensor totals, Tensor x, Tensor starts, bool exclusive) {
  const Stretch stretch = stretch_of(work, count, inners, stretches, length, width, rounds, across);
  LOCAL u64* const subtotals = (LOCAL u64*)work.shared;
  u64 carry = present(starts) && stretch.exists ? load_bits(starts, along(starts, stretch, stretch.index)) : 0;
  for (int skipped = 0; skipped < 8 * width * rounds; skipped += 8 * width) {
    const i64 column = stretch.first + skipped;
    u64 sums[8];
    subtotals[work.lane] = sum_octet(x, along(x, stretch, column), stretch.left - skipped, exclusive, sums);
    sync();
    const u64 before = carry_over(stretch, width, is_float(x.dtype), subtotals, &carry);
    store_sums(y, along(y, stretch, column), stretch.left - skipped, before, sums);
    sync();
  }
  if (present(totals) && stretch.exists && stretch.lane == 0)
    store_bits(totals, along(totals, stretch, stretch.index), carry);
}
