// Rows that are read once and held in registers. `width` neighbouring lanes share each, and take its octets in turn.
// A row that is too long for a group is cut into parts. held_rows.h makes these choices from its length alone.
#include "octets.cl"

#define MOST_OCTETS 4

// What one lane holds.
typedef struct {
  i64 row;
  i64 part;
  i64 first;  // Column.
  int left;   // Columns from there to the end of the row, or to well past the end of its part.
  int lane;   // Among those that share the row.
  int width;
  bool has_row;
} Share;

DEVICE Share share_of(Work work, i64 rows, i64 length, i64 parts, int width) {
  const i64 slot = work.group * (LANES / width) + work.lane / width;
  Share share;
  share.row = parts == 1 ? slot : slot / parts;
  share.part = slot - share.row * parts;
  share.lane = work.lane & (width - 1);
  share.width = width;
  share.has_row = share.row < rows;
  share.first = 8 * (share.part * width * MOST_OCTETS + share.lane);
  share.left = share.has_row ? (int)lesser(length - share.first, 8 * LANES * MOST_OCTETS) : 0;
  return share;
}

DEVICE i64 column_of(Share share, int octet) { return share.first + 8 * share.width * octet; }
DEVICE int count_of(Share share, int octet) { return share.left - 8 * share.width * octet; }
DEVICE bool leads(Share share) { return share.has_row && share.lane == 0; }

// `start` is where the row is in `t`, and `step` the stride along it.
APART void fetch_share(Share share, int octets, Tensor t, i64 start, i64 step, Octet* fetched) {
  EACH for (int k = 0; k < MOST_OCTETS; ++k) {
    if (k < octets) fetched[k] = fetch8(t, start + column_of(share, k) * step, step, count_of(share, k));
  }
}

enum { ROW_SUM, ROW_MAX };

DEVICE float joined(int fold, float a, float b) { return fold == ROW_SUM ? a + b : larger(a, b); }

// In the order of a warp's shuffles.
APART void fold_in_place(int fold, LOCAL float* values, int count) {
  for (int gap = count / 2; gap > 0; gap /= 2) {
    for (int i = 0; i < gap; ++i) values[i] = joined(fold, values[i], values[i + gap]);
  }
}

APART float fold_in_order(int fold, LOCAL const float* values, int count, int step) {
  float value = values[0];
  for (int i = 1; i < count; ++i) value = joined(fold, value, values[i * step]);
  return value;
}

// Gives each of `width` lanes the fold of their values. The whole group calls it, so one that is not needed gets a
// width of 1: PoCL copies all the code after a barrier that is under a condition.
DEVICE float over_row(Work work, int fold, int width, float value) {
  const int first = work.lane & ~(width - 1);
  LOCAL float* const all = (LOCAL float*)work.exchange;
#ifdef __OPENCL_VERSION__
  const int team = width < TEAM ? width : TEAM;
  all[work.lane] = value;
  sync();
  fold_in_place(fold, all + work.lane, (work.lane & (team - 1)) == 0 ? team : 0);
  sync();
  value = fold_in_order(fold, all + first, width / TEAM, TEAM);
#else
  UNROLL for (int gap = TEAM / 2; gap > 0; gap /= 2) {
    if (gap < width) value = joined(fold, value, __shfl_xor_sync(~0u, value, gap));
  }
  if (width <= TEAM) return value;
  if (work.lane % TEAM == 0) all[work.lane / TEAM] = value;
  sync();
  value = fold_in_order(fold, all + first / TEAM, width / TEAM, 1);
#endif
  sync();
  return value;
}
