// The index's entries are sorted by place, so that one lane applies all the updates of an element, in their order.
#include "rank_keys.cl"
#include "slices.cl"

DEVICE void key_places(Work work, Tensor keys, Tensor index, i64 entries, i64 places, int bits, Check check) {
  const i64 entry = item_of(work);
  if (entry >= entries) return;
  keys_of(keys, 0)[entry] = key_of_entry(place_of(load_integer(index, at1(index, entry)), places, check), entry, bits);
}

DEVICE u64 sum_of_bits(int dtype, u64 a, u64 b) {
#if HAS_F64
  if (dtype == F64) return as_ulong(as_double(a) + as_double(b));
#endif
  return a + b;
}

// x is [outer, place, column] and `updates` is [outer, entry, column]. A lane has a run of one sorted entry.
DEVICE void scatter(Work work, Tensor x, Tensor updates, Tensor sorted, i64 items, i64 entries, i64 columns, i64 places,
                    int bits, int run, bool adds) {
  const i64 item = item_of(work);
  if (item >= items) return;
  GLOBAL const u64* const keys = keys_of(sorted, 0);
  const i64 runs = divide_up(columns, run);
  const i64 column = item % runs * run, outer = item / runs / entries, count = lesser(run, columns - column);
  i64 next = item / runs % entries;
  const i64 place = bucket_in(keys[next], bits);
  // Of duplicates, the first adds them all, and the last sets.
  const i64 rival = adds ? next - 1 : next + 1;
  if (place == places || (rival >= 0 && rival < entries && bucket_in(keys[rival], bits) == place)) return;
  const i64 to = at3(x, outer, place, column);
  if (!adds) {
    move_run(x, to, updates, at3(updates, outer, entry_in(keys[next], bits), column), count);
  } else if (is_float(x.dtype) && x.dtype != F64) {
    float sums[8], terms[8];
    load8(x, to, 1, count, sums);
    for (; next < entries && bucket_in(keys[next], bits) == place; ++next) {
      load8(updates, at3(updates, outer, entry_in(keys[next], bits), column), 1, count, terms);
      UNROLL for (int i = 0; i < 8; ++i) sums[i] += terms[i];
    }
    store8(x, to, 1, count, sums);
  } else {
    u64 sum = load_bits(x, to);
    for (; next < entries && bucket_in(keys[next], bits) == place; ++next) {
      sum = sum_of_bits(x.dtype, sum, load_bits(updates, at3(updates, outer, entry_in(keys[next], bits), column)));
    }
    store_bits(x, to, sum);
  }
}
