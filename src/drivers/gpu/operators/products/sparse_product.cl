// linear_sparse. A block row's blocks, side by side, are a dense matrix, and a tile lies within one of those.
#include "tile_sums.cl"

// `values` has its blocks on axis 1. Likewise `weight_scale`, `bias` and `y` have their block rows there.
DEVICE void sparse_product(Work work, Tensor x, Tensor values, Tensor block_cols, Tensor row_offsets,
                           Tensor weight_scale, Tensor x_scale, Tensor bias, Tensor y, Check bad_offsets,
                           Check bad_column, i64 rows, i64 blocks, i64 block_columns, i64 block_height, i64 block_depth,
                           int lane_shift, int across_shift, int place_shift, i64 row_tiles, i64 column_tiles) {
  Tile tile = {0, rows, 0, block_height, lane_shift, across_shift, place_shift};
  const i64 strip = work.group / row_tiles, block_row = strip / column_tiles;
  tile.row = work.group % row_tiles * tile_rows(tile);
  tile.column = strip % column_tiles * tile_columns(tile);

  const i64 first_block = load_integer(row_offsets, at1(row_offsets, block_row));
  const i64 end_block = load_integer(row_offsets, at1(row_offsets, block_row + 1));
  const bool is_valid = first_block >= 0 && first_block <= end_block && end_block <= blocks;
  if (!is_valid && work.lane == 0) fault(bad_offsets, first_block, end_block);
  const i64 runs_in_block = divide_up(block_depth, RUN);
  const i64 runs = is_valid ? (end_block - first_block) * runs_in_block : 0;

  const Tensor absent = {0, ABSENT, {0}};
  const Factors factors = {x, values, absent, absent};
  start_totals(work, tile, factors, absent);
  i64 first = 0;
  do {
    const i64 index = first + slot_of(work, tile);
    Run run = {0, 0, 0, 0};
    Factors of_block = factors;
    if (index < runs) {
      const i64 block = first_block + index / runs_in_block, column = load_integer(block_cols, at1(block_cols, block));
      if (column < 0 || column >= block_columns) {
        fault(bad_column, column, 0);
      } else {
        of_block.weight = matrix_of(values, 0, block);
        run.weight_start = index % runs_in_block * RUN;
        run.x_start = column * block_depth + run.weight_start;
        run.length = (int)lesser(block_depth - run.weight_start, RUN);
      }
    }
    sum_run(work, tile, of_block, run);
    sync();
    add_round(work, tile, factors, first, (int)lesser(runs - first, runs_in_round(tile)), greater(runs, 1));
    sync();
    first += runs_in_round(tile);
  } while (first < runs);

  for (int index = work.lane; index < sum_count(tile); index += LANES) {
    const Element at = element_of(tile, index);
    if (!at.exists) continue;
    const float scaled = times(times(totals(work)[at.total], matrix_of(weight_scale, 0, block_row), at), x_scale, at);
    store(matrix_of(y, 0, block_row), at_cell(y, at.row, at.column), plus(scaled, matrix_of(bias, 0, block_row), at));
  }
}
