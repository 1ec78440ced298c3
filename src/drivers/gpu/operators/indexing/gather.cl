#include "slices.cl"

// y is [batch, outer, entry, column], x has a place for the entry, and `index` is [batch, entry]. A lane has one run.
DEVICE void gather(Work work, Tensor y, Tensor x, Tensor index, i64 items, i64 outers, i64 entries, i64 columns,
                   i64 places, int run, Check check) {
  const i64 item = item_of(work);
  if (item >= items) return;
  const i64 runs = divide_up(columns, run);
  const i64 column = item % runs * run, entry = item / runs % entries, line = item / runs / entries;
  const i64 batch = line / outers, outer = line % outers;
  const i64 place = place_of(load_integer(index, at2(index, batch, entry)), places, check);
  if (place == places) return;
  move_run(y, at4(y, batch, outer, entry, column), x, at4(x, batch, outer, place, column),
           lesser(run, columns - column));
}
