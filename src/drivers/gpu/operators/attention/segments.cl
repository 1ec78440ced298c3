// A segment is a run of queries that see the same keys. Kernels list them first, since only the device knows the
// lengths.

// The fields of each, in a dense i64 tensor. Segments are in the order of their tokens.
enum {
  FIRST_TOKEN,
  SPAN,    // Tokens to write, of which those past TOKENS are padding.
  TOKENS,  // The last is at the position KEYS - 1.
  KEYS,
  SOURCE,  // Its index on the first axis of dense keys.
  ORIGIN,  // What to add to a key's number to find it there.
  // Razor attention's first BAND_KEYS keys are instead BAND of each tile, from BAND_FIRST on.
  BAND_KEYS,
  BAND,
  BAND_FIRST,
  SEGMENT_FIELDS
};

DEVICE GLOBAL i64* segment_at(Tensor segments, i64 index) {
  return (GLOBAL i64*)segments.data + index * SEGMENT_FIELDS;
}

DEVICE i64 within(i64 value, i64 least, i64 most) { return lesser(greater(value, least), most); }

// A row is one of the `sharing` query heads of a token that read one key head. A segment's tiles of rows start at this
// slot, which needs no sum over the segments before. Some slots stay empty.
DEVICE i64 first_slot(Tensor segments, i64 index, i64 sharing, int tile_rows) {
  return segment_at(segments, index)[FIRST_TOKEN] * sharing / tile_rows + index;
}

DEVICE i64 segment_of(Tensor segments, i64 count, i64 sharing, int tile_rows, i64 slot) {
  i64 low = 0;
  for (i64 high = count; high - low > 1;) {
    const i64 middle = (low + high) / 2;
    if (first_slot(segments, middle, sharing, tile_rows) <= slot) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}
