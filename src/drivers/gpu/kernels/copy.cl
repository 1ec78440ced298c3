// Copies between any two layouts. `axes` has each one's size and its two strides in bytes, innermost first.
DEVICE void copy(Work work, Tensor target, Tensor source, i64 count, int width, int rank, const i64* axes) {
  i64 rest = item_of(work);
  if (rest >= count) return;
  GLOBAL u8* to = target.data;
  GLOBAL const u8* from = source.data;
  UNROLL for (int axis = 0; axis < rank; ++axis) {
    const i64 index = axis + 1 < rank ? rest % axes[3 * axis] : rest;
    if (axis + 1 < rank) rest /= axes[3 * axis];
    to += index * axes[3 * axis + 1];
    from += index * axes[3 * axis + 2];
  }
  // Alignment is known only now.
  const size_t odd = ((size_t)to | (size_t)from | width) & 15;
  if (odd == 0) {
    *(GLOBAL Chunk*)to = *(GLOBAL const Chunk*)from;
  } else if (odd % 4 == 0) {
    for (int i = 0; i < width / 4; ++i) ((GLOBAL u32*)to)[i] = ((GLOBAL const u32*)from)[i];
  } else if (odd % 2 == 0) {
    for (int i = 0; i < width / 2; ++i) ((GLOBAL u16*)to)[i] = ((GLOBAL const u16*)from)[i];
  } else {
    for (int i = 0; i < width; ++i) to[i] = from[i];
  }
}

// A transpose, through a tile in the group's memory: neighbouring lanes read down axis 0 and write along axis 1. The
// tile's sides are powers of two, and its rows have one cell more, so that a column lies in different banks.
DEVICE void copy_tiles(Work work, Tensor target, Tensor source, i64 rows, i64 columns, i64 planes, int tile_rows,
                       int tile_columns) {
  const i64 down = divide_up(rows, tile_rows), along = divide_up(columns, tile_columns);
  const i64 top = work.group / along % down * tile_rows, left = work.group % along * tile_columns;
  const i64 plane = work.group / along / down;
  const i64 from = at4(source, top, left, plane % planes, plane / planes);
  const i64 to = at4(target, top, left, plane % planes, plane / planes);
  const int height = (int)lesser(rows - top, tile_rows), width = (int)lesser(columns - left, tile_columns);
  const bool is_wide = size_of(source.dtype) == 8;
  LOCAL u64* const wide = (LOCAL u64*)work.shared;
  LOCAL u32* const narrow = (LOCAL u32*)work.shared;
  for (int first = 0; first < tile_rows * tile_columns; first += 8 * LANES) {
    // All eight are asked for before any is awaited.
    u64 bits[8];
    UNROLL for (int i = 0; i < 8; ++i) {
      const u32 cell = first + i * LANES + work.lane;
      const int row = cell % (u32)tile_rows, column = cell / (u32)tile_rows;
      bits[i] = row < height && column < width ? load_bits(source, from + at2(source, row, column)) : 0;
    }
    UNROLL for (int i = 0; i < 8; ++i) {
      const u32 cell = first + i * LANES + work.lane;
      const int at = cell % (u32)tile_rows * (tile_columns + 1) + cell / (u32)tile_rows;
      if (is_wide) wide[at] = bits[i];
      if (!is_wide) narrow[at] = (u32)bits[i];
    }
  }
  sync();
  for (u32 cell = work.lane; cell < (u32)(tile_rows * tile_columns); cell += LANES) {
    const int row = cell / (u32)tile_columns, column = cell % (u32)tile_columns, at = row * (tile_columns + 1) + column;
    if (row < height && column < width)
      store_bits(target, to + at2(target, row, column), is_wide ? wide[at] : narrow[at]);
  }
}

DEVICE void clear(Work work, Tensor counters) { ((GLOBAL i32*)counters.data)[item_of(work)] = 0; }
