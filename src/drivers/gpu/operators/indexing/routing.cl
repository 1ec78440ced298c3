#include "rank_keys.cl"

// A word of the table stands for 32 experts: a bit for each that is local, under the number of local ones before them.
DEVICE void write_local_experts(Work work, Tensor table, int count, const i64* words) {
  if (work.lane < count) keys_of(table, 0)[work.lane] = (u64)words[work.lane];
}

// A choice's bucket is its expert's place among the local ones, or `dropped`.
DEVICE void key_choices(Work work, Tensor keys, Tensor ids, Tensor table, i64 choices, i64 per_token, i64 experts,
                        i64 dropped, int bits, Check check) {
  const i64 choice = item_of(work);
  if (choice >= choices) return;
  const i64 id = load_integer(ids, at2(ids, choice / per_token, choice % per_token));
  if (id < -1 || id >= experts) fault(check, id, choice / per_token);
  i64 bucket = id >= 0 && id < experts ? id : dropped;
  if (id >= 0 && id < experts && present(table)) {
    const u64 word = keys_of(table, 0)[id / 32];
    const u32 bit = 1u << (id % 32);
    bucket = ((u32)word & bit) != 0 ? (i64)(word >> 32) + popcount((u32)word & (bit - 1)) : dropped;
  }
  keys_of(keys, 0)[choice] = key_of_entry(bucket, choice, bits);
}

// A lane has a sorted row and an offset.
DEVICE void write_routes(Work work, Tensor token_index, Tensor offsets, Tensor source_index, Tensor inverse,
                         Tensor sorted, i64 choices, i64 per_token, i64 dropped, int bits) {
  const i64 item = item_of(work);
  GLOBAL const u64* const keys = keys_of(sorted, 0);
  if (item <= dropped)
    store_integer(offsets, at1(offsets, item), count_above(keys, choices, key_of_entry(item, 0, bits)));
  if (item >= choices) return;
  const bool is_kept = bucket_in(keys[item], bits) != dropped;
  const i64 choice = entry_in(keys[item], bits), token = choice / per_token;
  store_integer(token_index, at1(token_index, item), is_kept ? token : -1);
  store_integer(source_index, at1(source_index, item), is_kept ? choice : -1);
  if (present(inverse)) store_integer(inverse, at2(inverse, token, choice % per_token), is_kept ? item : -1);
}

// A lane has eight columns of a token.
DEVICE void moe_combine(Work work, Tensor y, Tensor x, Tensor inverse, Tensor weights, i64 tokens, i64 per_token,
                        i64 columns, Check check) {
  const i64 runs = divide_up(columns, 8), token = item_of(work) / runs, column = item_of(work) % runs * 8;
  if (token >= tokens) return;
  float sums[8] = {0}, terms[8];
  for (i64 choice = 0; choice < per_token; ++choice) {
    const i64 row = load_integer(inverse, at2(inverse, token, choice));
    if (row < -1 || row >= tokens * per_token) {
      fault(check, row, token);
    } else if (row >= 0) {
      const float weight = load(weights, at2(weights, token, choice));
      load8(x, at2(x, row, column), x.stride[1], columns - column, terms);
      UNROLL for (int i = 0; i < 8; ++i) sums[i] = fma(terms[i], weight, sums[i]);
    }
  }
  store8(y, at2(y, token, column), y.stride[1], columns - column, sums);
}
