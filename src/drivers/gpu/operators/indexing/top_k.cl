#include "rank_keys.cl"

// Values come from x, since a key has lost the sign of a zero and the bits of a NaN.
DEVICE void write_top_k(Work work, Tensor values, Tensor index, Tensor x, Tensor keys, i64 items, i64 k) {
  const i64 item = item_of(work);
  if (item >= items) return;
  const i64 line = item / k, place = item % k;
  const int position = index_in(keys_of(keys, line)[place]);
  store_bits(values, at2(values, line, place), load_bits(x, at2(x, line, position)));
  ((GLOBAL i32*)index.data)[at2(index, line, place)] = position;
}
