// The sums of one tile of a product, in the order that every product has.
//
// A sum is cut into runs of up to 32 terms. One lane sums a run, term by term, and then the runs are added one by one.
// So it changes no bit whether a group's lanes take many runs of a few sums, as one row needs, or one run of many sums.
#include "matrices.cl"

#define RUN 32
#define SIDE 4  // A lane has this many columns, and at most as many rows.
#define CELLS (SIDE * SIDE)
#define PITCH (LANES + 8)  // The gap spreads a place's cells over the banks.

// Lanes that work on the same run differ in their place. A round is as many runs as the group has lanes for.
typedef struct {
  i64 row, row_end, column, column_end;
  int lane_shift;    // These are logarithms: of a lane's rows,
  int across_shift;  // of the places side by side,
  int place_shift;   // and of all places.
} Tile;

// Both matrices have their rows on axis 2 and their depth on axis 3.
typedef struct {
  Tensor x, weight;
  Tensor scale, zero;  // Of each row and group of the weights. They may be absent.
} Factors;

typedef struct {
  i64 x_start, weight_start, group;
  int length;
} Run;

DEVICE int runs_in_round(Tile tile) { return LANES >> tile.place_shift; }
// A GPU's neighbouring lanes should read the same x at once. A CPU's take turns, and should go along the weights' rows.
#ifdef LANES_TAKE_TURNS
DEVICE int slot_of(Work work, Tile tile) { return work.lane & (runs_in_round(tile) - 1); }
DEVICE int place_of(Work work, Tile tile) { return (work.lane << tile.place_shift) / LANES; }
#else
DEVICE int slot_of(Work work, Tile tile) { return work.lane >> tile.place_shift; }
DEVICE int place_of(Work work, Tile tile) { return work.lane & ((1 << tile.place_shift) - 1); }
#endif
DEVICE int sum_count(Tile tile) { return SIDE << (tile.lane_shift + tile.place_shift); }
DEVICE i64 tile_rows(Tile tile) { return 1 << (tile.lane_shift + tile.place_shift - tile.across_shift); }
DEVICE i64 tile_columns(Tile tile) { return SIDE << tile.across_shift; }
DEVICE i64 column_of_place(Tile tile, int place) {
  return tile.column + (place & ((1 << tile.across_shift) - 1)) * SIDE;
}

DEVICE LOCAL float* run_sums(Work work) { return (LOCAL float*)work.shared; }
DEVICE LOCAL float* totals(Work work) { return run_sums(work) + CELLS * PITCH; }
// For i8 x, whose rounds have at least four runs, and so at most a quarter of the totals.
DEVICE LOCAL i64* exact_totals(Work work) { return (LOCAL i64*)(totals(work) + CELLS * LANES / 2); }

// The tile's elements are numbered row by row, so that neighbouring lanes store neighbours.
typedef struct {
  i64 row, column;
  int total;  // Its index among the totals.
  bool exists;
} Element;

DEVICE Element element_of(Tile tile, int index) {
  const int row = index >> (tile.across_shift + 2), column = index & ((SIDE << tile.across_shift) - 1);
  const int cell = (row & ((1 << tile.lane_shift) - 1)) * SIDE + column % SIDE;
  const int place = (row >> tile.lane_shift << tile.across_shift) + column / SIDE;
  const Element element = {tile.row + row, tile.column + column, (cell << tile.place_shift) + place,
                           tile.row + row < tile.row_end && tile.column + column < tile.column_end};
  return element;
}

// Multiplies or adds by the tensor's element, if there is a tensor.
DEVICE float times(float value, Tensor t, Element at) {
  return present(t) ? value * load(t, at_cell(t, at.row, at.column)) : value;
}
DEVICE float plus(float value, Tensor t, Element at) {
  return present(t) ? value + load(t, at_cell(t, at.row, at.column)) : value;
}

// Sums one run for each cell of the lane's place. Cells beyond the tile repeat its last row or column.
DEVICE void sum_run(Work work, Tile tile, Factors factors, Run run) {
  const Tensor x = factors.x, weight = factors.weight;
  const int place = place_of(work, tile), rows = 1 << tile.lane_shift;
  const i64 row = tile.row + (place >> tile.across_shift << tile.lane_shift), column = column_of_place(tile, place);
  float sums[SIDE][SIDE];
  UNROLL for (int cell = 0; cell < CELLS; ++cell) sums[cell / SIDE][cell % SIDE] = 0.0f;

  if (run.length > 0 && row < tile.row_end && column < tile.column_end) {
    GLOBAL const u8 *x_lines[SIDE], *weight_lines[SIDE];
    float origins[SIDE], scales[SIDE];
    UNROLL for (int i = 0; i < SIDE; ++i) {
      const i64 output = lesser(column + i, tile.column_end - 1);
      x_lines[i] = x.data + lesser(row + i, tile.row_end - 1) * x.stride[2] * size_of(x.dtype);
      weight_lines[i] = weight.data + output * weight.stride[2] * size_of(weight.dtype);
      const int zero = present(factors.zero) ? (i8)factors.zero.data[at_cell(factors.zero, output, run.group)] : 0;
      origins[i] = code_origin(weight.dtype, (float)zero);
      scales[i] = x.dtype == I8 ? 1.0f : load_or(factors.scale, at_cell(factors.scale, output, run.group), 1.0f);
    }

    const int steps = has_steps(x, run.x_start) && has_steps(weight, run.weight_start) ? run.length / 8 : 0;
    for (int step = 0; step < steps; ++step) {
      float weights[SIDE][8], inputs[8];
      const i64 x_skip = ((run.x_start >> 3) + step) * bytes_in_step(x.dtype);
      const i64 weight_skip = ((run.weight_start >> 3) + step) * bytes_in_step(weight.dtype);
      UNROLL for (int c = 0; c < SIDE; ++c)
          read_step(weight.dtype, weight_lines[c] + weight_skip, origins[c], weights[c]);
      UNROLL for (int r = 0; r < SIDE; ++r) {
        if (r >= rows) continue;
        read_step(x.dtype, x_lines[r] + x_skip, code_origin(I8, 0.0f), inputs);
        UNROLL for (int i = 0; i < 8; ++i) {
          UNROLL for (int c = 0; c < SIDE; ++c) sums[r][c] = fma(inputs[i], weights[c][i], sums[r][c]);
        }
      }
    }
    for (int k = 8 * steps; k < run.length; ++k) {
      float weights[SIDE];
      UNROLL for (int c = 0; c < SIDE; ++c) weights[c] =
          read_one(weight, weight_lines[c], run.weight_start + k, origins[c]);
      UNROLL for (int r = 0; r < SIDE; ++r) {
        if (r >= rows) continue;
        const float input = read_one(x, x_lines[r], run.x_start + k, code_origin(I8, 0.0f));
        UNROLL for (int c = 0; c < SIDE; ++c) sums[r][c] = fma(input, weights[c], sums[r][c]);
      }
    }
    if (present(factors.scale)) {
      UNROLL for (int cell = 0; cell < CELLS; ++cell) sums[cell / SIDE][cell % SIDE] *= scales[cell % SIDE];
    }
  }
  LOCAL float* const own = run_sums(work) + (slot_of(work, tile) << tile.place_shift) + place;
  UNROLL for (int cell = 0; cell < CELLS; ++cell) {
    if (cell / SIDE < rows) own[cell * PITCH] = sums[cell / SIDE][cell % SIDE];
  }
}

// The totals start from `earlier`, or from zero if that is absent.
DEVICE void start_totals(Work work, Tile tile, Factors factors, Tensor earlier) {
  for (int index = work.lane; index < sum_count(tile); index += LANES) {
    const Element at = element_of(tile, index);
    totals(work)[at.total] = at.exists ? plus(0.0f, earlier, at) : 0.0f;
    if (factors.x.dtype == I8) exact_totals(work)[at.total] = 0;
  }
}

// Adds `count` runs, from `first` on, to the totals. With i8 x they are integers until their group ends.
DEVICE void add_round(Work work, Tile tile, Factors factors, i64 first, int count, i64 runs_in_group) {
  for (int index = work.lane; index < sum_count(tile); index += LANES) {
    const int cell = index >> tile.place_shift, place = index & ((1 << tile.place_shift) - 1);
    LOCAL const float* const runs = run_sums(work) + cell * PITCH + place;
    float total = totals(work)[index];
    if (factors.x.dtype != I8) {
      for (int slot = 0; slot < count; ++slot) total += runs[slot << tile.place_shift];
    } else {
      const i64 output = lesser(column_of_place(tile, place) + cell % SIDE, tile.column_end - 1);
      i64 exact = exact_totals(work)[index], group = first / runs_in_group, done = first % runs_in_group;
      for (int slot = 0; slot < count; ++slot) {
        exact += (int)runs[slot << tile.place_shift];
        if (++done < runs_in_group) continue;
        total += (float)exact * load_or(factors.scale, at_cell(factors.scale, output, group++), 1.0f);
        exact = done = 0;
      }
      exact_totals(work)[index] = exact;
    }
    totals(work)[index] = total;
  }
}
