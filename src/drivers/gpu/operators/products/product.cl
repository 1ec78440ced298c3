// linear, matmul and grouped_linear: y = f(x·weightᵀ·x_scale + bias + residual)·up, over a stack of matrices.
#include "activations.cl"
#include "tile_sums.cl"

// The rows of grouped_linear are in bands: those before the first expert's, each expert's, and the rest.
DEVICE i64 band_start(Tensor offsets, i64 experts, i64 rows, i64 band) {
  if (band == 0) return 0;
  return band > experts + 1 ? rows : lesser(greater(load_integer(offsets, at1(offsets, band - 1)), 0), rows);
}

// A band's tiles are numbered from its start divided by a tile's rows, plus its own number, so none needs counting.
DEVICE i64 find_band(Tensor offsets, i64 experts, i64 rows, i64 tile, i64 height) {
  i64 band = 0;
  for (i64 last = experts + 1; band < last;) {
    const i64 middle = (band + last + 1) / 2;
    if (band_start(offsets, experts, rows, middle) / height + middle <= tile) {
      band = middle;
    } else {
      last = middle - 1;
    }
  }
  return band;
}

DEVICE void check_offsets(Work work, Tensor offsets, i64 entries, i64 rows, Check check) {
  const i64 entry = item_of(work);
  if (entry >= entries) return;
  const i64 offset = load_integer(offsets, at1(offsets, entry));
  const i64 least = entry == 0 ? 0 : load_integer(offsets, at1(offsets, entry - 1));
  if (offset < 0 || offset < least || offset > rows) fault(check, entry, offset);
}

// Sums the runs from `first_run` to `end_run`, on top of `earlier`. `kind` is negative for no activation.
DEVICE void product(Work work, Tensor x, Tensor weight, Tensor weight_scale, Tensor weight_zero, Tensor earlier,
                    Tensor x_scale, Tensor bias, Tensor residual, Tensor up, Tensor y, int kind, float beta,
                    Tensor offsets, i64 experts, i64 inner_count, i64 rows, i64 columns, i64 group_depth, i64 first_run,
                    i64 end_run, int lane_shift, int across_shift, int place_shift, i64 row_tiles, i64 column_tiles) {
  Tile tile = {0, rows, 0, columns, lane_shift, across_shift, place_shift};
  // Neighbouring groups share their weights.
  const i64 strip = row_tiles == 1 ? work.group : work.group / row_tiles, row_tile = work.group - strip * row_tiles;
  const i64 matrix = strip < column_tiles ? 0 : strip / column_tiles;
  const i64 outer = matrix < inner_count ? 0 : matrix / inner_count;
  i64 inner = matrix - outer * inner_count;
  tile.row = row_tile * tile_rows(tile);
  tile.column = (strip - matrix * column_tiles) * tile_columns(tile);
  bool is_owned = true;
  if (present(offsets)) {
    const i64 band = find_band(offsets, experts, rows, row_tile, tile_rows(tile));
    const i64 start = band_start(offsets, experts, rows, band);
    tile.row = start + (row_tile - band - start / tile_rows(tile)) * tile_rows(tile);
    tile.row_end = band_start(offsets, experts, rows, band + 1);
    is_owned = band > 0 && band <= experts;
    inner = is_owned ? band - 1 : 0;
    if (!is_owned || tile.row >= tile.row_end) end_run = first_run;
  }

  const Factors factors = {matrix_of(x, outer, inner), matrix_of(weight, outer, inner),
                           matrix_of(weight_scale, outer, inner), matrix_of(weight_zero, outer, inner)};
  const i64 runs_in_group = greater(divide_up(group_depth, RUN), 1);
  start_totals(work, tile, factors, matrix_of(earlier, outer, inner));
  i64 first = first_run;
  do {
    const i64 index = first + slot_of(work, tile);
    const i64 group = !present(weight_scale) ? 0 : runs_in_group == 1 ? index : index / runs_in_group;
    const i64 within = (index - group * runs_in_group) * RUN, start = group * group_depth + within;
    const Run run = {start, start, group, index < end_run ? (int)lesser(group_depth - within, RUN) : 0};
    sum_run(work, tile, factors, run);
    sync();
    add_round(work, tile, factors, first, (int)lesser(end_run - first, runs_in_round(tile)), runs_in_group);
    sync();
    first += runs_in_round(tile);
  } while (first < end_run);

  for (int index = work.lane; index < sum_count(tile); index += LANES) {
    const Element at = element_of(tile, index);
    if (!at.exists) continue;
    float value = 0.0f;
    if (is_owned) {
      value = times(totals(work)[at.total], x_scale, at);
      value = plus(plus(value, matrix_of(bias, outer, inner), at), residual, at);
      if (kind >= 0) value = times(activate(kind, rounded_to(y.dtype, value), beta), up, at);
    }
    store(matrix_of(y, outer, inner), at_cell(y, at.row, at.column), value);
  }
}
